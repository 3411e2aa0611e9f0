import { expect, inject, onTestFinished, test } from "vitest";
import { clusters, machinePools, machines } from "../../src/capi/core.ts";
import { toCrd } from "../../src/kube/kind.ts";
import { peerCrds, startPeer } from "../sandbox/aws/peer.ts";
import { controlPlanes } from "../sandbox/capi/crds.ts";
import { StandIn } from "../sandbox/capi/stand-in.ts";
import { replaceCrds } from "../sandbox/crds.ts";
import { capaAccount } from "../support/aws-takeover.ts";
import {
  awsCluster,
  awsMachine,
  awsMachinePool,
  POOL,
  SMALL_CLUSTER,
  WORKER,
} from "../support/aws-world.ts";
import { expectHandBack, takeOverAgain } from "../support/takeover.ts";
import { MINUTE } from "../support/world.ts";

const REPLACING =
  /^(RunInstances|Terminate|StartInstanceRefresh|Create(?!Tags|OrUpdateTags|LaunchTemplateVersion))/;

test("a cluster goes from CAPA to Keelson, back, and to Keelson again, and no instance is replaced", async () => {
  const { world, gateway, aws, record } = await capaAccount();
  const { client } = world;
  const standIn = new StandIn(client, world.namespace);
  const statusOf = async (kind: any, name: string) => (await world.get(kind, name)).status ?? {};
  const objects = [
    [awsCluster, "demo"],
    [awsMachine, "first"],
    [awsMachinePool, "pool"],
  ] as const;

  const startCapa = async () => {
    await world.stop();
    await replaceCrds(client, peerCrds());
    // It counts a group's new instances only at a resync.
    const flags = ["--sync-period=10s"];
    const { admin } = inject("sandbox");
    const peer = await startPeer(process.env.PEER_BIN!, admin, gateway.url, flags);
    onTestFinished(async ({ task }) => {
      if (task.result?.state === "fail") console.error(peer.output.slice(-6000));
      await peer.stop();
    });
    const until = (probe: () => Promise<unknown>) =>
      peer.until(async () => {
        world.clock.advanceTo(world.clock.now() + 10_000);
        await standIn.step();
        return probe();
      });
    return { peer, until };
  };
  const startKeelson = async () => {
    await replaceCrds(client, world.provider.kinds.map(toCrd));
    await (await world.start()).advance(MINUTE);
    for (const [kind, name] of objects) await world.untilReady(kind, name);
  };

  let capa = await startCapa();
  await world.create(controlPlanes, "demo", { spec: {} });
  await world.addCluster({
    ...SMALL_CLUSTER,
    additionalTags: { team: "a" },
    controlPlaneLoadBalancer: { loadBalancerType: "nlb", dnsResolutionCheck: "None" },
  });
  await capa.until(async () => (await statusOf(awsCluster, "demo")).ready);
  const initialization = { infrastructureProvisioned: true };
  await world.patch(clusters, "demo", { status: { initialization } }, "status");
  await world.addMachine("first", WORKER, { controlPlane: "init" });
  await world.addPool("pool", POOL);
  // CAPA finds a Cluster by this label, which Cluster API would have set.
  const metadata = { labels: { "cluster.x-k8s.io/cluster-name": "demo" } };
  await world.patch(machines, "first", { metadata });
  await world.patch(machinePools, "pool", { metadata });
  await capa.until(async () => {
    const { InstanceRefreshes = [] } = await aws.autoScaling.describeInstanceRefreshes({
      AutoScalingGroupName: "pool",
    });
    const tagged =
      "sigs.k8s.io/cluster-api-provider-aws-last-applied-tags" in
      (await world.get(awsMachinePool, "pool")).metadata.annotations;
    return (
      tagged &&
      (await statusOf(awsMachine, "first")).ready &&
      InstanceRefreshes.every(({ EndTime }) => EndTime)
    );
  });
  await capa.peer.stop();

  const instances = async () => (await aws.instances()).map(({ InstanceId }) => InstanceId!);
  const originals = await instances();
  expect(originals).toHaveLength(3);
  const { writes } = record();
  await startKeelson();
  await expectHandBack(world);

  capa = await startCapa();
  // These show that CAPA has gone through each of the objects.
  await world.patch(machinePools, "pool", { spec: { replicas: 3 } });
  await capa.until(async () => (await statusOf(awsMachinePool, "pool")).replicas === 3);
  await capa.until(
    async () => (await world.condition(awsMachine, "first", "Paused")).status === "False",
  );
  await capa.until(async () => writes().includes("RemoveTags"));
  await capa.peer.stop();

  await takeOverAgain(world);
  await startKeelson();
  expect(writes().filter((action) => REPLACING.test(action))).toEqual([]);
  expect(await instances()).toEqual(expect.arrayContaining(originals));
  expect(await instances()).toHaveLength(4);
});
