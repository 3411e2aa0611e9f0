import type { Resource } from "../../../src/kube/objects.ts";

export const machineDeployments: Resource<any> = {
  group: "cluster.x-k8s.io",
  version: "v1beta2",
  kind: "MachineDeployment",
  plural: "machinedeployments",
};

export function conditionOn(object: any, type: string) {
  return object?.status?.conditions?.find((condition: any) => condition.type === type);
}

/** True, and not said of an earlier generation. Only CAPA's conditions name none. */
export function holds(object: any, type: string) {
  const generation = object?.metadata.generation;
  const { status, observedGeneration = generation } = conditionOn(object, type) ?? {};
  return status === "True" && observedGeneration === generation;
}
