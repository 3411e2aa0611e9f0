import type { Resource } from "../../../src/kube/objects.ts";

const capi = (prefix: string, kind: string): Resource<any> => ({
  group: `${prefix}cluster.x-k8s.io`,
  version: "v1beta2",
  kind,
  plural: `${kind.toLowerCase()}s`,
});

export const machineDeployments = capi("", "MachineDeployment");
export const controlPlanes = capi("controlplane.", "KubeadmControlPlane");

export function conditionOn(object: any, type: string) {
  return object?.status?.conditions?.find((condition: any) => condition.type === type);
}

/** True, and not said of an earlier generation. Only CAPA's conditions name none. */
export function holds(object: any, type: string) {
  const generation = object?.metadata.generation;
  const { status, observedGeneration = generation } = conditionOn(object, type) ?? {};
  return status === "True" && observedGeneration === generation;
}
