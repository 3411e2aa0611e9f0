import { expect, test } from "vitest";
import { gcpMachineTemplate } from "../../../providers/gcp/api/machine.ts";
import { clusters, machines } from "../../../src/capi/core.ts";
import { buildAsCapg } from "../../sandbox/gcp/capg.ts";
import type { GceEmulator } from "../../sandbox/gcp/emulator.ts";
import { addServices } from "../../sandbox/gcp/services.ts";
import { lastOf } from "../../sandbox/gcp/state.ts";
import {
  CLUSTER,
  gcpCluster,
  gcpClusterWorld,
  gcpMachine,
  gcpMachinePool,
  gcpWorld,
  VM,
} from "../../support/gcp-world.ts";
import { MINUTE, type World } from "../../support/world.ts";

const [A, B, C] = ["us-east4-a", "us-east4-b", "us-east4-c"] as const;

const domainsOf = async (world: World) =>
  (await world.get(gcpCluster, "demo")).status.failureDomains.map(({ name }: any) => name);

const namesIn = (gce: GceEmulator) => gce.everything().map(lastOf);

async function untilOnlyZoneIsAwaited(world: World, zone: string) {
  await world.until(async () =>
    (await world.condition(gcpCluster, "demo")).message?.startsWith(`zone ${zone}: `),
  );
}

async function addMember(world: World, name: string, failureDomain: string) {
  const controlPlane = name === "first" ? "init" : "join";
  await world.addMachine(name, VM, { controlPlane, machine: { failureDomain } });
  await world.untilReady(gcpMachine, name);
  await world.join(name);
  await world.setApiServerHealth(name, "True");
  await world.untilReason(gcpMachine, name, "Ready", "BalancerMember");
}

test("while a zone is down the control plane is replaced in the others, by a manager that starts meanwhile", async () => {
  const { world, gce } = await gcpClusterWorld();
  await addMember(world, "first", A);
  await addMember(world, "stranded", C);
  const recover = gce.takeDown(C);
  await (await world.start()).quiet();
  expect(await domainsOf(world)).toEqual([A, B]);
  expect((await world.condition(gcpCluster, "demo")).status).toBe("True");
  expect(await world.condition(gcpCluster, "demo", "ZonesReachable")).toMatchObject({
    status: "False",
    message: expect.stringContaining(C),
  });

  await world.delete(machines, "first");
  await world.advance(MINUTE);
  expect(gce.balancers()[0]!.serving, "the stranded member is no successor").toEqual(["first"]);
  await addMember(world, "second", B);
  await world.untilGone(machines, "first");
  expect(gce.balancers()[0]).toMatchObject({
    members: ["second", "stranded"],
    serving: ["second"],
  });
  expect((await world.condition(gcpMachine, "stranded")).reason).toBe("CloudUnavailable");

  recover();
  await world.untilReady(gcpMachine, "stranded");
  await world.untilReason(gcpCluster, "demo", "Ready", "ZonesReachable");
  expect([await domainsOf(world), gce.state.boots.length]).toEqual([[A, B, C], 3]);
});

test("a cluster comes up without a zone that hangs, takes it in later, and is deleted but for what that zone holds", async () => {
  const { world, gce, record } = await gcpWorld({}, { timeoutMs: 4000 });
  const { calls } = record();
  let recover = gce.takeDown(A, "hang");
  await world.addCluster(CLUSTER);
  await world.untilReady(gcpCluster, "demo");
  const asked = calls().filter(({ url }) => url.includes(`/zones/${A}/`));
  expect(asked.length, "a zone that hangs is left alone for a while").toBeLessThanOrEqual(4);
  await addMember(world, "first", B);
  expect(await domainsOf(world)).toEqual([B, C]);

  recover();
  await world.until(() => gce.all("backendServices")[0].backends.length === 3);
  recover = gce.takeDown(A);
  await world.delete(clusters, "demo");
  await untilOnlyZoneIsAwaited(world, A);
  expect(namesIn(gce).filter((name) => name !== "net")).toEqual([`demo-apiserver-${A}`]);
  recover();
  await world.untilGone(clusters, "demo");
  expect(gce.everything()).toEqual([]);
});

test("no second control plane is started while a zone that could hold the first is down", async () => {
  const { world, gce } = await gcpClusterWorld();
  const recover = gce.takeDown(C);
  await world.start();
  await world.addMachine("first", VM, { controlPlane: "init", machine: { failureDomain: A } });
  await world.addMachine("worker", VM, { machine: { failureDomain: A } });
  await world.advance(5 * MINUTE);
  expect(await world.condition(gcpMachine, "first")).toMatchObject({
    reason: "CloudUnavailable",
    message: expect.stringContaining(C),
  });
  expect(gce.vms().map(({ name }) => name)).toEqual(["worker"]);
  recover();
  await world.untilReason(gcpMachine, "first", "Ready", "BalancerMember");
});

test("a pool is made, and a template learns its capacity, while the first zone is down", async () => {
  const { world, gce } = await gcpClusterWorld();
  gce.takeDown(A);
  const labels = { "cluster.x-k8s.io/cluster-name": "demo" };
  await world.create(
    gcpMachineTemplate,
    "workers",
    { spec: { template: { spec: VM } } },
    { labels },
  );
  await world.addPool("pool", VM);
  await world.until(async () => (await world.get(gcpMachinePool, "pool")).status?.ready);
  expect((await world.get(gcpMachineTemplate, "workers")).status.capacity.cpu).toBe("2");
});

test("a zone that the cluster never used holds up only its finalizer", async () => {
  const { world, gce } = await gcpClusterWorld({ failureDomains: [A] });
  await world.addMachine("one", VM);
  await world.untilReady(gcpMachine, "one");
  addServices(gce, "demo", { nodes: ["one"] });
  const recover = gce.takeDown(C);
  await (await world.start()).quiet();
  await world.delete(clusters, "demo");
  await untilOnlyZoneIsAwaited(world, C);
  expect(gce.everything()).toEqual([]);
  recover();
  await world.untilGone(clusters, "demo");
});

test("a cluster is taken over from CAPG and deleted during one outage, and the rest goes after it", async () => {
  const { world, gce } = await gcpWorld();
  const { cluster, machine, pool } = buildAsCapg(gce);
  const recover = gce.takeDown(C);
  await world.addCluster({ ...CLUSTER, ...cluster });
  await world.addMachine("first", { ...VM, ...machine }, { controlPlane: "init" });
  await world.addPool("pool", { ...VM, ...pool });
  await world.untilReason(gcpMachine, "first", "Ready", "BalancerMember");
  await world.untilReady(gcpMachinePool, "pool");

  await world.delete(clusters, "demo");
  await world.until(() => gce.all("forwardingRules").length === 0);
  expect(gce.all("backendServices"), "what is left has no mark of Keelson's").toHaveLength(1);
  await world.start();
  await untilOnlyZoneIsAwaited(world, C);
  expect(namesIn(gce).filter((name) => name !== "net")).toEqual([`demo-apiserver-${C}`]);
  recover();
  await world.untilGone(clusters, "demo");
  expect([gce.everything(), gce.state.boots.length]).toEqual([[], 3]);
});

test("a zone that was down at the takeover is taken in later, and no outage makes Keelson forget it", async () => {
  const { world, gce } = await gcpWorld();
  const { cluster } = buildAsCapg(gce);
  let recover = gce.takeDown(C);
  await world.addCluster({ ...CLUSTER, ...cluster });
  await world.untilReady(gcpCluster, "demo");
  expect(await domainsOf(world)).toEqual([A, B]);
  recover();
  await world.untilReason(gcpCluster, "demo", "Ready", "ZonesReachable");

  recover = gce.takeDown(C);
  await (await world.start()).quiet();
  expect(await domainsOf(world)).toEqual([A, B]);
  recover();
  await world.untilReason(gcpCluster, "demo", "Ready", "ZonesReachable");
  expect(await domainsOf(world)).toEqual([A, B, C]);
});

test("an AI zone is a failure domain only when it is asked for", async () => {
  const { world, gce } = await gcpWorld();
  const region = gce.state.get("projects/sandbox/regions/us-east4");
  const fields = { status: "UP", region: region.selfLink };
  region.zones.push(gce.state.add("projects/sandbox/zones/us-east4-ai1a", "zone", fields).selfLink);
  await world.addCluster(CLUSTER);
  await world.untilReady(gcpCluster, "demo");
  expect(await domainsOf(world)).toEqual([A, B, C]);
  await world.patch(gcpCluster, "demo", { spec: { failureDomains: [A, "us-east4-ai1a"] } });
  await world.untilReady(gcpCluster, "demo");
  expect(await domainsOf(world)).toEqual([A, "us-east4-ai1a"]);
});

test("an empty zone outside the failure domains is asked for its members every ten minutes", async () => {
  const { world, record } = await gcpClusterWorld({ failureDomains: [A] });
  await addMember(world, "first", A);
  const zonesAskedWhileAdding = async (name: string) => {
    const { calls } = record();
    await addMember(world, name, A);
    const paths = calls("instanceGroups.list").map(({ path }) => path);
    return [A, B, C].filter((zone) => paths.some((path) => path.includes(zone)));
  };
  expect(await zonesAskedWhileAdding("second")).toEqual([A]);
  await world.advance(10 * MINUTE);
  expect(await zonesAskedWhileAdding("third")).toEqual([A, B, C]);
});
