# All that a manager with only the PullSecretRollout feature gate may do.
apiVersion: v1
kind: Namespace
metadata:
  name: keelson-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: keelson-pull-secret
  namespace: keelson-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelson-pull-secret
rules:
  - { apiGroups: [keelson.dev], resources: [pullsecretrollouts], verbs: [list, watch, patch] }
  - { apiGroups: [keelson.dev], resources: [pullsecretrollouts/status], verbs: [update] }
  - { apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [list, watch] }
  - { apiGroups: [cluster.x-k8s.io], resources: [clusters/status], verbs: [patch] }
  - { apiGroups: [""], resources: [secrets], verbs: [get, list, watch] }
  - { apiGroups: [""], resources: [events], verbs: [create] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: keelson-pull-secret
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keelson-pull-secret }
subjects:
  - { kind: ServiceAccount, name: keelson-pull-secret, namespace: keelson-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: keelson-pull-secret
  namespace: keelson-system
rules:
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: keelson-pull-secret
  namespace: keelson-system
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: keelson-pull-secret }
subjects:
  - { kind: ServiceAccount, name: keelson-pull-secret, namespace: keelson-system }
