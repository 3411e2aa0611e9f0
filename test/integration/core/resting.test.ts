import { expect, test } from "vitest";
import { machines } from "../../../src/capi/core.ts";
import { POLL_MS } from "../../../src/controllers/shared/scope.ts";
import { fakeWorld } from "../../support/fake-world.ts";
import { MINUTE } from "../../support/world.ts";

const SYNC_PERIOD_MS = 10 * MINUTE;

/** Machines "a" and "b" have joined, and the manager has just checked them in full. */
async function restingWorld() {
  const setting = await fakeWorld();
  const { world, fakeMachine } = setting;
  for (const name of ["a", "b"]) {
    await world.addMachine(name, {});
    await world.untilReady(fakeMachine, name);
    await world.join(name);
  }
  await (await world.start({ syncPeriodMs: SYNC_PERIOD_MS })).quiet();
  const reconciledWithin = async (ms: number) => {
    const from = world.logs.length;
    await world.advance(ms);
    const lines = world.logs.slice(from).map((line) => JSON.parse(line));
    return lines
      .filter(({ msg, kind }) => msg === "reconciled" && kind === fakeMachine.kind)
      .map(({ name }): string => name)
      .toSorted();
  };
  return { ...setting, reconciledWithin };
}

test("machines at rest are read at each poll, and reconciled only at the resync", async () => {
  const { world, cloud, reconciledWithin } = await restingWorld();
  const counted = async () =>
    Number(
      /"FakeMachine",outcome="settled"\} (\d+)/.exec(
        await world.manager.runtime.metrics.render(),
      )![1],
    );
  const before = await counted();
  const reads: string[] = [];
  cloud.onRead = (subject) => reads.push(subject);
  expect(await reconciledWithin(2 * POLL_MS)).toEqual([]);
  expect(reads.toSorted()).toEqual(["a", "a", "b", "b"]);
  expect(await counted()).toBe(before + 4);
  expect(await reconciledWithin(SYNC_PERIOD_MS)).toEqual(["a", "b"]);
});

test("the next poll reconciles the one whose instance has changed, and it rests again", async () => {
  const { world, cloud, fakeMachine, reconciledWithin } = await restingWorld();
  const addresses = [{ type: "InternalIP" as const, address: "10.0.0.9" }];
  cloud.instances.get("a")!.addresses = addresses;
  expect(await reconciledWithin(POLL_MS)).toEqual(["a"]);
  expect((await world.get(fakeMachine, "a")).status.addresses).toEqual(addresses);
  expect(await reconciledWithin(2 * POLL_MS)).toEqual([]);

  cloud.instances.get("b")!.state = "stopped";
  await world.advance(POLL_MS);
  expect((await world.condition(fakeMachine, "b")).reason).toBe("InstanceStopped");
});

test("a machine reports a poll that fails, also after the first of its cluster has gone", async () => {
  const { world, cloud, fakeMachine } = await restingWorld();
  await world.delete(machines, "a");
  await world.untilGone(fakeMachine, "a");
  cloud.onRead = () => Promise.reject(new Error("no answer"));
  await world.advance(POLL_MS + 10_000);
  expect(await world.condition(fakeMachine, "b")).toMatchObject({
    status: "Unknown",
    message: "no answer",
  });
});
