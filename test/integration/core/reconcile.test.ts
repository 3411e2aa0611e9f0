import { expect, test } from "vitest";
import { machines } from "../../../src/capi/core.ts";
import { fakeWorld } from "../../support/fake-world.ts";
import { MINUTE, type World } from "../../support/world.ts";

const linesOf = (world: World, name: string, from = 0) =>
  world.logs
    .slice(from)
    .map((line) => JSON.parse(line))
    .filter((line) => line.name === name);

test("promise 6: a reconcile of a stale copy launches nothing", async () => {
  const { world, cloud, fakeMachine } = await fakeWorld();
  // As if another manager had launched it between this one's read of the object and of the cloud.
  cloud.onRead = async () => {
    cloud.onRead = () => {};
    await world.patch(fakeMachine, "m", { spec: { providerID: "fake://elsewhere" } });
  };
  await world.addMachine("m", {});
  await world.advance(MINUTE);
  expect(cloud.instances.size).toBe(0);
  expect((await world.get(fakeMachine, "m")).spec.providerID).toBe("fake://elsewhere");
});

test("each reconcile ends with a debug line, whose id is on its other lines too", async () => {
  const { world } = await fakeWorld();
  await world.addMachine("m", {});
  await world.quiet();
  const lines = linesOf(world, "m");
  const ends = lines.filter(({ msg }) => msg === "reconciled");
  expect(new Set(ends.map(({ reconcileID }) => reconcileID)).size).toBe(ends.length);
  const launch = lines.find(({ msg }) => msg.startsWith("launch m"));
  expect(ends.find(({ reconcileID }) => reconcileID === launch.reconcileID)).toMatchObject({
    level: "debug",
    kind: "FakeMachine",
    namespace: world.namespace,
    outcome: "progressed",
    requeueAfterMs: 0,
  });
});

test("a reconcile that outlives its deadline is reported, runs no further step, and has no twin", async () => {
  const { world, cloud, fakeMachine } = await fakeWorld();
  await world.start({ reconcileTimeoutMs: 1000 });
  let wake = () => {};
  let reads = 0;
  cloud.onRead = (subject) =>
    subject === "m" && ++reads === 1 && new Promise<void>((resolve) => (wake = resolve));
  await world.addMachine("m", {});
  const quiet = world.quiet();
  await expect
    .poll(async () => (await world.condition(fakeMachine, "m"))?.message, { timeout: MINUTE })
    .toContain("--reconcile-timeout");
  world.clock.advanceTo(world.clock.now() + MINUTE);
  expect(reads).toBe(1);
  const { reconcileID: overdue } = linesOf(world, "m").find(({ level }) => level === "error");

  wake();
  await quiet;
  await world.untilReady(fakeMachine, "m");
  const launches = linesOf(world, "m").filter(({ msg }) => msg.startsWith("launch m"));
  expect(launches.map(({ reconcileID }) => reconcileID === overdue)).toEqual([false]);
});

test("after a broken watch, a reconcile that hangs holds up no other, and writes nothing when it wakes", async () => {
  const { world, cloud, fakeMachine } = await fakeWorld();
  let wake: (() => void) | undefined;
  cloud.onRead = (subject) =>
    subject === "hangs" && !wake && new Promise<void>((resolve) => (wake = resolve));
  await world.addMachine("hangs", {});
  const quiet = world.quiet();
  await expect.poll(() => wake, { timeout: MINUTE }).toBeDefined();

  world.manager.runtime.cache.invalidate();
  await world.addMachine("healthy", {});
  // The stand-in for Cluster API acts only while the manager rests.
  const { apiVersion, kind, metadata } = await world.get(machines, "healthy");
  const ownerReferences = [{ apiVersion, kind, name: "healthy", uid: metadata.uid }];
  await world.patch(fakeMachine, "healthy", { metadata: { ownerReferences } });
  await expect.poll(() => [...cloud.instances.keys()], { timeout: MINUTE }).toEqual(["healthy"]);

  const from = world.logs.length;
  wake!();
  await quiet;
  const [first] = linesOf(world, "hangs", from);
  expect(first).toMatchObject({ msg: "reconciled", outcome: "failed" });
  await world.untilReady(fakeMachine, "hangs");
});
