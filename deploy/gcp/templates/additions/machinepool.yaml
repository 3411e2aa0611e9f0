apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: "${CLUSTER_NAME}-pool"
spec:
  clusterName: "${CLUSTER_NAME}"
  replicas: ${POOL_MACHINE_COUNT:=2}
  template:
    spec:
      clusterName: "${CLUSTER_NAME}"
      version: "${KUBERNETES_VERSION}"
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfig
          name: "${CLUSTER_NAME}-pool"
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: GCPMachinePool
        name: "${CLUSTER_NAME}-pool"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: GCPMachinePool
metadata:
  name: "${CLUSTER_NAME}-pool"
spec:
  instanceType: "${GCP_NODE_MACHINE_TYPE:=n2-standard-2}"
  image: "${IMAGE_ID}"
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfig
metadata:
  name: "${CLUSTER_NAME}-pool"
spec:
  joinConfiguration:
    nodeRegistration:
      name: '{{ ds.meta_data.local_hostname.split(".")[0] }}'
      kubeletExtraArgs:
        - { name: cloud-provider, value: external }
