import { clusters, machinePools, machines } from "../../../src/capi/core.ts";
import type { Resource } from "../../../src/kube/objects.ts";

export const kubeadmConfigs: Resource<any> = {
  group: "bootstrap.cluster.x-k8s.io",
  version: "v1beta2",
  kind: "KubeadmConfig",
  plural: "kubeadmconfigs",
};

export const controlPlanes: Resource<any> = {
  group: "controlplane.cluster.x-k8s.io",
  version: "v1beta2",
  kind: "KubeadmControlPlane",
  plural: "kubeadmcontrolplanes",
};

export function schemalessCrd({ group, version, kind, plural, clusterScoped }: Resource) {
  const openAPIV3Schema = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: clusterScoped ? "Cluster" : "Namespaced",
      names: { kind, plural },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          subresources: { status: {} },
          schema: { openAPIV3Schema },
        },
      ],
    },
  };
}

/** Stand-ins for the kinds of Cluster API that a provider reads. */
export const CAPI_CRDS = [clusters, machines, machinePools, kubeadmConfigs].map(schemalessCrd);
