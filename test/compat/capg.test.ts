import { expect, test } from "vitest";
import { gcpProvider } from "../../providers/gcp/provider.ts";
import { clusters } from "../../src/capi/core.ts";
import { toCrd } from "../../src/kube/kind.ts";
import { IMAGE, PROJECT, REGION } from "../sandbox/gcp/emulator.ts";
import { apply } from "../sandbox/kubernetes.ts";
import { gcpCluster, gcpMachine, gcpWorld } from "../support/gcp-world.ts";
import { MINUTE } from "../support/world.ts";
import { specFieldsOf } from "./crd-fields.ts";
import { upstreamObjects } from "./upstream.ts";

test.each(gcpProvider().kinds)(
  "$kind has every spec field of CAPG's, with its type, default and choices",
  (kind) => {
    const [theirs] = upstreamObjects(`capg/crds/${kind.plural}.yaml`);
    const ours: any = toCrd(kind);
    // A pool's own providerID is Keelson's one addition.
    const added = (line: string) =>
      kind.kind === "GCPMachinePool" && line.startsWith("spec.providerID ");
    expect(specFieldsOf(ours).filter((line) => !added(line))).toEqual(specFieldsOf(theirs));
    expect(ours.spec).toMatchObject({ names: theirs.spec.names, scope: theirs.spec.scope });
  },
);

const VARIABLES = {
  CLUSTER_NAME: "demo",
  CLUSTER_CLASS_NAME: "class",
  KUBERNETES_VERSION: "v1.34.3",
  CONTROL_PLANE_MACHINE_COUNT: "1",
  WORKER_MACHINE_COUNT: "1",
  CNI_RESOURCES: "{}",
  GCP_PROJECT: PROJECT,
  GCP_REGION: REGION,
  GCP_NETWORK_NAME: "default",
  GCP_CONTROL_PLANE_MACHINE_TYPE: "n1-standard-2",
  GCP_NODE_MACHINE_TYPE: "e2-medium",
  IMAGE_ID: IMAGE,
};

/** The spec of a template once the ClusterClass, if there is one, has patched it. */
function patched(objects: any[], template: any, controlPlane: boolean) {
  const find = (kind: string) => objects.find((object) => object.kind === kind);
  const { variables = [] } = find("Cluster").spec.topology ?? {};
  const patches = (find("ClusterClass")?.spec.patches ?? [])
    .flatMap(({ definitions }: any) => definitions)
    .filter(({ selector }: any) => selector.kind === template.kind)
    .filter(({ selector }: any) => Boolean(selector.matchResources.controlPlane) === controlPlane)
    .flatMap(({ jsonPatches }: any) => jsonPatches)
    .map(({ path, valueFrom }: any) => [
      path.replace("/spec/template/spec/", ""),
      variables.find(({ name }: any) => name === valueFrom.variable).value,
    ]);
  return { ...template.spec.template.spec, ...Object.fromEntries(patches) };
}

test.each([
  [["cluster-template.yaml"]],
  [["cluster-template-clusterclass.yaml", "cluster-template-topology.yaml"]],
])("CAPG's %j converges and deletes cleanly", async (files) => {
  const { world, gce, record } = await gcpWorld();
  const objects = files.flatMap((file) => upstreamObjects(`capg/templates/${file}`, VARIABLES));
  const machines: string[] = [];
  for (const object of objects.filter(({ apiVersion }) =>
    apiVersion.startsWith(gcpCluster.group),
  )) {
    const metadata = { ...object.metadata, namespace: world.namespace };
    const stored = await apply(world.client, { ...object, metadata });
    if (object.kind === "GCPCluster") await world.addCluster();
    if (object.kind === "GCPClusterTemplate")
      await world.addCluster(patched(objects, stored, false));
    if (object.kind !== "GCPMachineTemplate") continue;
    const first = metadata.name.endsWith("control-plane");
    const controlPlane = first ? "init" : undefined;
    await world.addMachine(metadata.name, patched(objects, stored, first), { controlPlane });
    machines.push(metadata.name);
  }
  for (const name of machines) await world.untilReady(gcpMachine, name);
  await world.until(() => gce.balancers()[0]!.serving.length === 1);
  const types = gce
    .all("instances")
    .map(({ machineType }): string => machineType.split("/").at(-1));
  expect(types.toSorted()).toEqual(["e2-medium", "n1-standard-2"]);

  const { writes } = record();
  await (await world.start()).advance(2 * MINUTE);
  expect(writes()).toEqual([]);

  await world.delete(clusters, "demo");
  await world.untilGone(clusters, "demo");
  expect([gce.everything(), await world.infraObjects()]).toEqual([[], []]);
});
