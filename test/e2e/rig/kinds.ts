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

/** True, and said of the object as it is now. */
export function holds(object: any, type: string) {
  const { status, observedGeneration } = conditionOn(object, type) ?? {};
  return status === "True" && observedGeneration === object.metadata.generation;
}
