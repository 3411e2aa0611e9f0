apiVersion: apps/v1
kind: Deployment
metadata:
  name: keelson
  namespace: keelson-system
  labels: { app.kubernetes.io/name: keelson }
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: keelson }
  template:
    metadata:
      labels: { app.kubernetes.io/name: keelson }
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: manager
          image: keelson
          args: [manager, --leader-elect]
          env: []
          ports:
            - { name: health, containerPort: 9440 }
            - { name: metrics, containerPort: 8080 }
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            initialDelaySeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 192Mi }
            limits: { cpu: "1", memory: 640Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          terminationMessagePolicy: FallbackToLogsOnError
      # A standby is of little use on the leader's node.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: keelson }
      # A management cluster may have no workers.
      tolerations:
        - { key: node-role.kubernetes.io/control-plane, effect: NoSchedule }
