import { expect, test } from "vitest";
import { machinePools } from "../../../src/capi/core.ts";
import { POLL_MS } from "../../../src/controllers/shared/scope.ts";
import { joinData, newToken } from "../../sandbox/capi/bootstrap-data.ts";
import type { PoolOptions } from "../../sandbox/capi/tenant.ts";
import { addImage } from "../../sandbox/gcp/catalog.ts";
import { IMAGE, PROJECT } from "../../sandbox/gcp/emulator.ts";
import { groupOf, poolMembers, templateData } from "../../sandbox/gcp/views.ts";
import { gcpClusterWorld, gcpMachinePool, VM, ZONE } from "../../support/gcp-world.ts";
import { MINUTE } from "../../support/world.ts";

async function poolWorld(spec: object = {}, options: PoolOptions = {}) {
  const setting = await gcpClusterWorld();
  const { world, gce } = setting;
  await world.addPool("pool", { ...VM, ...spec }, options);
  await world.untilReady(gcpMachinePool, "pool");
  const rotate = async () => {
    const token = newToken();
    await world.setData("pool", joinData(token));
    await world.until(() => templateData(gce, "pool")[0]!.includes(token));
    return token;
  };
  return { ...setting, ...setting.record(), rotate, members: () => poolMembers(gce, "pool") };
}

test("promise 7: tokens make templates and replace nobody, a repair boots with the newest, and the unused are pruned", async () => {
  const tags = [{ parentID: "123", key: "env", value: "prod" }];
  const { world, gce, rotate, members, calls } = await poolWorld({
    resourceManagerTags: tags,
    rootDeviceSize: 40,
    additionalDisks: [{ deviceType: "local-ssd" }],
  });
  gce.state.pageSize = 1;
  const originals = members();
  const settings = ({ properties: { metadata: _, ...rest } }: any) => JSON.stringify(rest);
  const [first] = gce.all("instanceTemplates").map(settings);
  await rotate();
  await rotate();
  const token = await rotate();
  await world.advance(30_000);
  expect([members(), gce.state.boots.length]).toEqual([originals, 2]);
  expect(
    gce
      .all("instanceTemplates")
      .map(settings)
      .map((each) => JSON.parse(each)),
    "the instances' own, and the newest",
  ).toEqual([first, first].map((each) => JSON.parse(each!)));
  expect(calls("instanceTemplates.create").at(-1)!.body.properties.resourceManagerTags).toEqual({
    "123/env": "prod",
  });

  for (const name of originals) gce.preempt(name);
  await world.until(
    () => gce.state.boots.length === 4 && gce.all("instanceTemplates").length === 1,
  );
  expect(gce.state.boots.slice(2).map(({ userData }) => userData!.includes(token))).toEqual([
    true,
    true,
  ]);
  await world.untilReady(gcpMachinePool, "pool");
  expect((await world.get(gcpMachinePool, "pool")).spec.providerIDList).toEqual(
    gce
      .vms()
      .map(({ providerID }) => providerID)
      .toSorted(),
  );
});

test("a new token lists no VM, and what follows its template is looked at once", async () => {
  const { world, gce, rotate, record } = await poolWorld();
  await rotate();
  // To just after a poll, so that none falls into the next rotation.
  await world.advance(POLL_MS + world.msToNextPollOf(PROJECT));
  const { calls, writes } = record();
  gce.state.delays.operation = 3000;
  await rotate();
  await world.advance(20_000);
  expect(writes()).toEqual([
    "instanceTemplates.create",
    "instanceGroupManagers.update",
    "instanceTemplates.delete",
  ]);
  expect(calls("instances.list")).toEqual([]);
  expect(calls("regionOperations.get"), "three are about the new template").toHaveLength(3 + 2);
});

test("a new token waits for no write to Kubernetes", async () => {
  const { world, gce, rotate } = await poolWorld();
  await world.advance(MINUTE);
  const writes: string[] = [];
  world.interceptKube(({ method, path }, send) => {
    if (method !== "GET") writes.push(path);
    return send();
  });
  gce.observe(({ action, write }) => write && writes.push(action));
  await rotate();
  expect(writes[0]).toBe("compute.instanceTemplates.create");
});

test("a pool that is deleted just after a crash lost its token's template leaves none behind", async () => {
  const { world, gce, calls } = await poolWorld();
  gce.state.delays.operation = 30_000;
  const stop = gce.intercept(({ action }) => {
    if (action !== "compute.instanceTemplates.create") return undefined;
    void world.crash();
    return "lose reply";
  });
  await world.setData("pool", joinData(newToken()));
  await world.until(() => gce.all("instanceTemplates").length === 2);
  stop();
  gce.state.delays.operation = 1000;
  await world.delete(machinePools, "pool");
  await world.start();
  await world.untilGone(gcpMachinePool, "pool");
  expect([calls("instanceTemplates.create").length, gce.all("instanceTemplates")]).toEqual([1, []]);
});

test("promise 5: a rollout survives restarts, and stops at a replacement that does not become a Node", async () => {
  const { world, gce, members, calls } = await poolWorld({}, { replicas: 3 });
  const reportNodes = (names: string[]) =>
    world.patch(
      machinePools,
      "pool",
      { status: { nodeRefs: names.map((name) => ({ name })) } },
      "status",
    );
  const originals = members();
  const survivors = () => members().filter((name) => originals.includes(name));
  await reportNodes(originals);
  await world.patch(gcpMachinePool, "pool", { spec: { instanceType: "e2-medium" } });
  await world.until(async () => (await world.start(), await world.quiet(), members().length > 3));
  await world.advance(MINUTE);
  expect([survivors().length, members().length]).toEqual([3, 4]);
  expect((await world.condition(gcpMachinePool, "pool", "RolledOut")).message).toBe(
    "3 to replace because instanceType changed; waiting for new Nodes to be ready",
  );

  // The fixed spec replaces the one that never joined before it touches a Node.
  await world.patch(gcpMachinePool, "pool", { spec: { instanceType: "n2-standard-4" } });
  await world.advance(20_000);
  const replacements = calls().filter(({ method }) => method === "applyUpdatesToInstances");
  const replaced = new Set(replacements.flatMap(({ body }) => body.instances));
  expect([survivors().length, replaced.size]).toEqual([3, 1]);
  await world.until(async () => {
    await reportNodes(members());
    return (await world.condition(gcpMachinePool, "pool")).status === "True";
  });
  expect(gce.all("instances").map(({ machineType }) => machineType.split("/").at(-1))).toEqual(
    Array(3).fill("n2-standard-4"),
  );
  expect(gce.state.boots).toHaveLength(3 + 1 + 3);
  expect(new Set(gce.all("instances").map(({ zone }) => zone)).size, "one in each zone").toBe(3);
});

test("a group is zonal or regional by its failure domains, and stays where it is", async () => {
  const { world, gce } = await gcpClusterWorld();
  const domains = { one: [ZONE], two: [ZONE, "us-east4-c"], all: [] };
  await world.stop();
  for (const [name, failureDomains] of Object.entries(domains)) {
    await world.addPool(name, VM);
    await world.patch(machinePools, name, { spec: { failureDomains } });
  }
  await world.start();
  for (const name of Object.keys(domains)) await world.untilReady(gcpMachinePool, name);
  expect(groupOf(gce, "one").zone).toContain(ZONE);
  expect(groupOf(gce, "two")).toMatchObject({
    name: "demo-two",
    distributionPolicy: { zones: { length: 2 } },
    updatePolicy: { type: "OPPORTUNISTIC", instanceRedistributionType: "NONE" },
  });
  expect(groupOf(gce, "all").distributionPolicy.zones).toHaveLength(3);

  await world.patch(machinePools, "one", { spec: { failureDomains: domains.two, replicas: 0 } });
  await world.until(() => poolMembers(gce, "one").length === 0);
  expect((await world.condition(gcpMachinePool, "one")).message).toContain(
    `the group is in ${ZONE}`,
  );
  expect(gce.all("instanceGroupManagers")).toHaveLength(3);
});

test("tokens flow while the spec is refused, a proactive policy is undone first, and an autoscaler keeps its size", async () => {
  const annotations = { "cluster.x-k8s.io/replicas-managed-by": "autoscaler" };
  const { world, gce, rotate, members } = await poolWorld({}, { annotations });
  const originals = members();
  const { selfLink } = groupOf(gce, "pool");
  gce.perform("PATCH", selfLink, { updatePolicy: { type: "PROACTIVE" } });
  await world.patch(gcpMachinePool, "pool", { spec: { image: "missing" } });
  const { message } = await world.untilReason(gcpMachinePool, "pool", "CloudRejected");
  expect(message).toContain("spec.image");
  const token = await rotate();
  expect(members()).toEqual(originals);

  gce.perform("POST", `${selfLink}/resize?size=3`);
  await world.until(async () => (await world.get(machinePools, "pool")).spec.replicas === 3);
  expect(gce.state.boots.at(-1)!.userData).toContain(token);

  await world.patch(gcpMachinePool, "pool", { spec: { additionalNetworkTags: ["No Name"] } });
  await world.untilReason(gcpMachinePool, "pool", "InvalidSpec");
  await rotate();
});

test("a pool whose image has been deleted takes a new one, though a token is due", async () => {
  const { world, gce } = await poolWorld();
  const image = addImage(gce.state, PROJECT, "successor").selfLink;
  gce.state.remove(IMAGE);
  const token = newToken();
  await world.setData("pool", joinData(token));
  await world.untilReason(gcpMachinePool, "pool", "CloudRejected");

  await world.patch(gcpMachinePool, "pool", { spec: { image } });
  await world.until(() => templateData(gce, "pool")[0]!.includes(token));
});

test("bad pools are named before a template is made, and failed launches are reported", async () => {
  const { world, gce } = await gcpClusterWorld();
  const suppliedKey = { keyType: "Supplied", suppliedKey: { rawKey: "AAAA" } };
  const cases: [name: string, spec: object, says: string][] = [
    ["dotted.name", {}, "cannot name the pool's group demo-dotted.name"],
    ["no-type", { instanceType: "z9-huge" }, "has no machine type z9-huge"],
    ["no-image", { image: "missing" }, "spec.image"],
    ["no-subnet", { subnet: "missing" }, "spec.subnet"],
    ["key", { rootDiskEncryptionKey: suppliedKey }, "cannot be stored in an instance template"],
    ["far", {}, "failureDomains names us-central1-a"],
  ];
  await world.stop();
  for (const [name, spec] of cases) await world.addPool(name, { ...VM, ...spec });
  await world.patch(machinePools, "far", { spec: { failureDomains: ["us-central1-a"] } });
  await (await world.start()).quiet();
  for (const [name, , says] of cases)
    expect((await world.condition(gcpMachinePool, name)).message).toContain(says);
  expect(gce.all("instanceTemplates")).toEqual([]);
  for (const [name] of cases) await world.delete(machinePools, name);
  await world.quiet();
  expect(await world.list(gcpMachinePool)).toEqual([]);

  gce.state.quotas.CPUS = 2;
  await world.addPool("pool", VM);
  const { message } = await world.untilReason(gcpMachinePool, "pool", "LaunchFailed");
  expect(message).toContain("Quota 'CPUS' exceeded");
  delete gce.state.quotas.CPUS;
  await world.untilReady(gcpMachinePool, "pool");
});
