# The AWS manager with IAM Roles for Service Accounts in place of stored keys.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../aws]
patches:
  - patch: |
      apiVersion: v1
      kind: ServiceAccount
      metadata:
        name: keelson-aws
        namespace: keelson-system
        annotations:
          eks.amazonaws.com/role-arn: ${AWS_CONTROLLER_IAM_ROLE}
  - patch: |
      apiVersion: v1
      kind: Secret
      metadata: { name: keelson-aws-credentials, namespace: keelson-system }
      $patch: delete
  - target: { kind: Deployment }
    patch: |
      - { op: remove, path: /spec/template/spec/volumes }
      - { op: remove, path: /spec/template/spec/containers/0/volumeMounts }
      - { op: remove, path: /spec/template/spec/containers/0/env/0 }
