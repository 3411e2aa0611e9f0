import { expect } from "vitest";
import { clusters, isControlPlane, machines } from "../../src/capi/core.ts";
import { onEachCloud } from "./rig/clouds.ts";
import { eventually } from "./rig/commands.ts";
import { holds } from "./rig/kinds.ts";
import { CLUSTER } from "./rig/project.ts";
import { Scene } from "./rig/scene.ts";

const SHAPE = { controlPlane: 1, workers: 1 };

onEachCloud("a cluster from our ClusterClass", (kind) => {
  const scene = new Scene(kind);
  const topology = () => scene.manifest("Cluster").spec.topology;

  scene.step("a first machine that never boots is remediated", async () => {
    const { project, simulation } = scene;
    simulation.boots = ({ providerID }) => providerID !== [...simulation.nodes.keys()][0];
    await scene.generate([`--infrastructure=keelson-${kind.name}`, "--flavor=topology"], SHAPE);
    const checks = { nodeStartupTimeoutSeconds: 3600 };
    topology().controlPlane.healthCheck = { enabled: true, checks };
    await scene.apply();

    await eventually("it is a member", async () => (await scene.cloud.members()).length === 1);
    const { metadata } = (await project.list(machines)).find(isControlPlane);
    const annotations = { "cluster.x-k8s.io/remediate-machine": "" };
    await project.patch(machines, metadata.name, { metadata: { annotations } });
    await scene.untilShaped(SHAPE);
    expect(await project.get(machines, metadata.name)).toBeUndefined();
    expect(await scene.cloud.launches()).toBe(3);
  });

  scene.step("the topology controller and Keelson leave each other's fields alone", async () => {
    const { project, cloud } = scene;
    const generations = async () =>
      (await scene.infraObjects()).map(({ metadata }) => metadata.generation);
    await eventually("the boot is tidied up", async () =>
      (await project.list(cloud.kinds.machine)).every((each) => holds(each, "NodeJoined")),
    );
    const [before, writes] = [await generations(), cloud.writes().length];
    for (const round of ["1", "2", "3"]) {
      topology().controlPlane.deletion = { nodeDeletionTimeoutSeconds: Number(round) };
      await scene.apply();
      await eventually("the topology is reconciled", async () =>
        holds(await project.get(clusters, CLUSTER), "TopologyReconciled"),
      );
    }
    await scene.untilShaped(SHAPE);
    expect([await generations(), cloud.writes().slice(writes)]).toEqual([before, []]);
  });

  scene.step("its only control-plane machine is replaced, and a member always serves", async () => {
    const old = scene.simulation.living.find(({ runsApiServer }) => runsApiServer)!;
    const variable = topology().variables.find(
      ({ name }: any) => name === "controlPlaneMachineType",
    );
    variable.value = kind.otherMachineType;
    await scene.apply();
    await eventually("the old machine is gone", () => !old.alive);
    await scene.untilShaped(SHAPE);
    expect([scene.simulation.outages, await scene.cloud.launches()]).toEqual([0, 4]);
  });

  scene.step("is deleted, and nothing is left", () => scene.deleteCluster());
});
