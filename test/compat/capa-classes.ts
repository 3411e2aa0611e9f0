/**
 * The spec of a stored template once a ClusterClass's inline patches have been applied to it. As in
 * Cluster API, `replace` fails where there is nothing to replace.
 */
export function patchedSpec(template: any, objects: any[]) {
  const { spec } = structuredClone(template);
  const clusterClass = objects.find(({ kind }) => kind === "ClusterClass");
  if (!clusterClass) return spec.template.spec;
  const { variables } = objects.find(({ kind }) => kind === "Cluster").spec.topology;
  const controlPlane =
    template.metadata.name === clusterClass.spec.controlPlane.machineInfrastructure.ref.name;
  const definitions = clusterClass.spec.patches
    .flatMap((patch: any) => patch.definitions)
    .filter(({ selector }: any) => selector.kind === template.kind)
    .filter(({ selector }: any) => Boolean(selector.matchResources.controlPlane) === controlPlane);
  for (const { op, path, valueFrom } of definitions.flatMap((each: any) => each.jsonPatches)) {
    const steps = path.split("/").slice(1);
    const field = steps.pop();
    const parent = steps.reduce((object: any, step: string) => object?.[step], { spec });
    if (!parent || (op === "replace" && !(field in parent)))
      throw new Error(`cannot ${op} ${path}`);
    parent[field] = variables.find(({ name }: any) => name === valueFrom.variable).value;
  }
  return spec.template.spec;
}
