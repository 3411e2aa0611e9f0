import { expect, test } from "vitest";
import { currentFlow, type Flow } from "../../src/kube/flow.ts";
import { SharedRead } from "../../src/runtime/read-cache.ts";
import { ManualClock } from "../sandbox/manual-clock.ts";

test("a shared read serves many, but never someone whose write it may have missed", async () => {
  const clock = new ManualClock();
  let loads = 0;
  const read = new SharedRead(clock, async () => ++loads);
  expect(await Promise.all([read.get(1000, "a"), read.get(1000, "b")])).toEqual([1, 1]);
  await expect(read.writing("a", Promise.reject(new Error("lost")))).rejects.toThrow("lost");
  expect([await read.get(1000, "b"), await read.get(1000, "a")]).toEqual([1, 2]);
  clock.advanceTo(clock.now() + 1000);
  expect(await read.get(1000, "b")).toBe(3);
});

test("a shared read is as urgent as any who waits for it", () => {
  let loading!: Flow;
  const load = () => new Promise(() => (loading = currentFlow.getStore()!));
  const read = new SharedRead(new ManualClock(), load);
  const urgencies = [false, false, true].map((urgent) => {
    const flow = { priority: "change", peers: {}, isUrgent: () => urgent } as const;
    void currentFlow.run(flow, () => read.get(1000));
    return loading.isUrgent();
  });
  expect(urgencies).toEqual([false, false, true]);
});

test("a failed read is an error for all who share it, and is soon tried again", async () => {
  const clock = new ManualClock();
  const results = [Promise.reject(new Error("down")), Promise.resolve("up")];
  const read = new SharedRead(clock, () => results.shift()!);
  await expect(read.get(60_000)).rejects.toThrow("down");
  await expect(read.get(60_000)).rejects.toThrow("down");
  clock.advanceTo(clock.now() + 1000);
  expect(await read.get(60_000)).toBe("up");
});

test("after a read has hung, one caller waits for the next and the others fail at once", async () => {
  const clock = new ManualClock();
  const loads: { resolve(value: string): void; reject(error: Error): void }[] = [];
  const read = new SharedRead<string>(
    clock,
    () => new Promise((resolve, reject) => loads.push({ resolve, reject })),
  );
  const first = read.get(4000);
  clock.advanceTo(clock.now() + 30_000);
  loads[0]!.reject(new Error("timed out"));
  await expect(first).rejects.toThrow("timed out");
  const queued = read.get(4000);
  expect(loads, "those who were queued behind it share its failure").toHaveLength(1);
  await expect(queued).rejects.toThrow("timed out");

  clock.advanceTo(clock.now() + 1000);
  const probe = read.get(4000);
  await expect(read.get(4000)).rejects.toThrow("timed out");
  loads[1]!.resolve("up");
  expect([await probe, await read.get(4000), loads.length]).toEqual(["up", "up", 2]);
});
