# The GCP manager with Workload Identity Federation for GKE in place of a stored key.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../gcp]
patches:
  - patch: |
      apiVersion: v1
      kind: ServiceAccount
      metadata:
        name: keelson-gcp
        namespace: keelson-system
        annotations:
          iam.gke.io/gcp-service-account: ${GCP_SERVICE_ACCOUNT}
  - patch: |
      apiVersion: v1
      kind: Secret
      metadata: { name: keelson-gcp-credentials, namespace: keelson-system }
      $patch: delete
  - target: { kind: Deployment }
    patch: |
      - { op: remove, path: /spec/template/spec/volumes }
      - { op: remove, path: /spec/template/spec/containers/0/volumeMounts }
      - { op: remove, path: /spec/template/spec/containers/0/env/0 }
