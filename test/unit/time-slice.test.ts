import { setImmediate as turn } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { currentFlow, FairLine } from "../../src/kube/flow.ts";
import { timeSlice } from "../../src/kube/time-slice.ts";
import { SharedRead } from "../../src/runtime/read-cache.ts";
import { ManualClock } from "../sandbox/manual-clock.ts";

test("the readers that one answer wakes let the event loop turn, and keep their order", async () => {
  const read = new SharedRead(new ManualClock(), async () => "answer");
  void read.get(1000);
  let turn = 0;
  const turns: [reader: number, turn: number][] = [];
  const readers = Array.from({ length: 40 }, async (_, reader) => {
    await read.get(1000);
    // Five milliseconds of work, so that no slice holds more than three readers.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    turns.push([reader, turn]);
  });
  const count = () => turns.length < 40 && setImmediate(() => (turn++, count()));
  count();
  await Promise.all(readers);
  expect(turns.map(([reader]) => reader)).toEqual([...readers.keys()]);
  expect(new Set(turns.map(([, each]) => each)).size).toBeGreaterThanOrEqual(14);
});

test("urgent work goes first, but for the start of each slice, and the other lanes take turns", async () => {
  const served: string[] = [];
  const wait = (lane: string) =>
    currentFlow
      .run(
        { priority: "change", peers: Symbol.for(lane) as any, isUrgent: () => lane === "x" },
        timeSlice,
      )
      .then(() => served.push(lane));
  const now = vi.spyOn(performance, "now").mockReturnValue(0);
  onTestFinished(() => now.mockRestore());
  await turn();
  await Promise.all("aaabbbxx".split("").map(wait));
  expect(served.join("")).toBe("axxbabab");
});

test("a turn in a long line asks few of the waiters, and still finds one that has become urgent", async () => {
  const line = new FairLine();
  const [peers, woken] = [{}, [] as number[]];
  let [asked, urgent] = [0, -1];
  for (let waiter = 0; waiter < 1000; waiter++) {
    const isUrgent = () => (asked++, waiter === urgent);
    void line.join({ priority: "change", peers, isUrgent }).then(() => woken.push(waiter));
  }
  for (let wakes = 0; wakes < 100; wakes++) line.wakeNext();
  expect(asked).toBeLessThanOrEqual(100 * 32);
  urgent = 999;
  for (let wakes = 0; wakes < 32; wakes++) line.wakeNext();
  await turn();
  expect(woken).toContain(999);
});

test("a slice counts what a waiter goes on to do over many ticks, as when it reads a stream", async () => {
  const done: number[] = [];
  const waiters = Array.from({ length: 20 }, async (_, waiter) => {
    await timeSlice();
    for (let tick = 0; tick < 30; tick++) await new Promise((next) => process.nextTick(next));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    done.push(waiter);
  });
  await turn();
  expect(done.length).toBeLessThanOrEqual(3);
  await Promise.all(waiters);
});
