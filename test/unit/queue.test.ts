import { setImmediate as turn } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { currentFlow, type Flow } from "../../src/kube/flow.ts";
import { WorkQueue } from "../../src/runtime/queue.ts";
import { ManualClock } from "../sandbox/manual-clock.ts";

function queueOf(workers: number) {
  const clock = new ManualClock();
  const started: string[] = [];
  const running: (() => void)[] = [];
  const work = (key: string) =>
    new Promise<void>((done) => void (started.push(key), running.push(done)));
  const finishAll = async () => {
    for (await turn(); running.length > 0; await turn()) running.shift()!();
  };
  const laneOf = (key: string) => /^(.*)\//.exec(key)?.[1] ?? "";
  return { queue: new WorkQueue(work, workers, clock, laneOf), clock, started, finishAll };
}

test("a key that is added many times runs once", async () => {
  const { queue, started, finishAll } = queueOf(4);
  queue.start();
  for (const priority of ["resync", "change", "change", "resync"] as const)
    queue.add("a", priority);
  await finishAll();
  expect(started).toEqual(["a"]);
});

test("a key that is added while it runs waits for that run, though workers are free", async () => {
  const { queue, started, finishAll } = queueOf(4);
  queue.start();
  queue.add("a");
  await turn();
  queue.add("a");
  queue.add("a");
  await turn();
  expect(started).toEqual(["a"]);
  await finishAll();
  expect(started).toEqual(["a", "a"]);
});

test("changes are served before resyncs, and a change promotes a queued resync", async () => {
  const { queue, started, finishAll } = queueOf(1);
  for (const key of ["r1", "r2", "r3"]) queue.add(key, "resync");
  queue.add("c");
  queue.add("r3");
  queue.start();
  await finishAll();
  expect(started).toEqual(["c", "r3", "r1", "r2"]);
});

test("each lane has workers of its own", async () => {
  const { queue, started } = queueOf(2);
  for (const key of ["x/1", "x/2", "x/3", "y/1"]) queue.add(key);
  queue.start();
  await turn();
  expect([started, queue.depth]).toEqual([["x/1", "y/1", "x/2"], 1]);
});

test("a key whose lane becomes known while it waits does not take a worker of the lane it waited in", async () => {
  const lanes = new Map<string, string>();
  const ends = new Map<string, () => void>();
  const work = (key: string) => new Promise<void>((end) => ends.set(key, end));
  const queue = new WorkQueue(work, 1, new ManualClock(), (key) => lanes.get(key) ?? "unknown");
  for (const key of ["first", "hangs", "healthy"]) queue.add(key);
  queue.start();
  await turn();
  lanes.set("hangs", "silent");
  ends.get("first")!();
  await turn();
  expect([...ends.keys()].toSorted()).toEqual(["first", "hangs", "healthy"]);
});

test("resyncs leave half of the workers free for changes", async () => {
  const { queue, started } = queueOf(4);
  for (const key of ["r1", "r2", "r3", "r4"]) queue.add(key, "resync");
  queue.start();
  await turn();
  queue.add("c");
  await turn();
  expect(started).toEqual(["r1", "r2", "c"]);
});

test("news is urgent, and so is a run that news waits for, but not a recheck or a resync", async () => {
  const flows = new Map<string, Flow>();
  const work = (key: string) => new Promise<void>(() => flows.set(key, currentFlow.getStore()!));
  const queue = new WorkQueue(work, 8, new ManualClock());
  const urgent = () => [...flows].flatMap(([key, flow]) => (flow.isUrgent() ? key : []));
  queue.add("news");
  queue.addAfter("recheck", 0, "change");
  queue.add("resync", "resync");
  queue.start();
  await turn();
  expect([flows.size, urgent()]).toEqual([3, ["news"]]);
  queue.add("resync");
  expect(urgent()).toEqual(["news", "resync"]);
});

test("a key whose lane becomes known just before its work does not hang in the lane that started it", async () => {
  const lanes = new Map<string, string>();
  const laneOf = (key: string) => lanes.get(key) ?? "unknown";
  const started: string[] = [];
  const hang = (key: string) => (started.push(key), new Promise<void>(() => {}));
  const slice = turn();
  const queue = new WorkQueue(hang, 1, new ManualClock(), laneOf, undefined, () => slice);
  queue.add("hangs");
  queue.start();
  lanes.set("hangs", "silent");
  queue.add("other");
  await slice;
  await turn();
  expect(started.toSorted()).toEqual(["hangs", "other"]);
});

test("an event takes a key out of a lane that is not its own, though that lane has no worker free", async () => {
  const lanes = new Map<string, string>();
  const started: string[] = [];
  const hang = (key: string) => (started.push(key), new Promise<void>(() => {}));
  const queue = new WorkQueue(hang, 1, new ManualClock(), (key) => lanes.get(key) ?? "unknown");
  queue.start();
  for (const key of ["hangs", "new"]) queue.add(key);
  await turn();
  expect(started).toEqual(["hangs"]);
  lanes.set("new", "healthy");
  queue.add("new");
  await turn();
  expect([started, queue.depth]).toEqual([["hangs", "new"], 0]);
});

test("a crowd that is spread over many lanes is not urgent, and a lone change beside it is", async () => {
  const flows = new Map<string, Flow>();
  const work = (key: string) => new Promise<void>(() => flows.set(key, currentFlow.getStore()!));
  const queue = new WorkQueue(work, 8, new ManualClock(), (key) => key[0]!);
  const urgentOnceStarted = async (lanes: string) => {
    for (const lane of lanes) for (const key of "123") queue.add(lane + key);
    while (queue.depth > 0) await turn();
    await turn();
    return [...flows].flatMap(([key, flow]) => (flow.isUrgent() ? key : []));
  };
  queue.start();
  queue.add("x");
  for (const key of ["x1", "x2", "x3"]) queue.addAfter(key, 0, "change");
  expect(await urgentOnceStarted("a")).toEqual(["x", "a1", "a2", "a3"]);
  expect(await urgentOnceStarted("bcdefgh")).toEqual(["x"]);
});

test("waiting keys of one group start together, and a group whose turn has come takes in no more", async () => {
  const started: string[] = [];
  const work = async (key: string) => {
    started.push(key);
    if (key === "a1") queue.add("a4");
  };
  const [laneOf, groupOf] = [() => "", (key: string) => key[0]!];
  const queue = new WorkQueue(work, 1, new ManualClock(), laneOf, groupOf);
  for (const key of ["a1", "b1", "c1", "a2", "b2", "a3"]) queue.add(key);
  queue.start();
  while (!queue.idle) await turn();
  expect(started).toEqual(["a1", "a2", "a3", "b1", "b2", "c1", "a4"]);
});

test("work that never waits lets the event loop turn", async () => {
  const done: string[] = [];
  const queue = new WorkQueue(async (key) => void done.push(key), 64, new ManualClock());
  for (let key = 0; key < 1000; key++) queue.add(String(key));
  const firstTurn = turn();
  queue.start();
  await firstTurn;
  expect(done.length).toBeLessThan(100);
  while (queue.depth + queue.running > 0) await turn();
  expect(done).toHaveLength(1000);
});

test("of several timers the earliest fires, once", async () => {
  const { queue, clock, started, finishAll } = queueOf(1);
  queue.start();
  for (const delay of [300, 100, 200]) queue.addAfter("a", delay, "change");
  expect(clock.nextDue - clock.now()).toBe(100);
  clock.advanceTo(clock.nextDue);
  await finishAll();
  expect([started, clock.nextDue]).toEqual([["a"], Infinity]);
});

test("a fleet's polls share one timer and enter their lanes over several turns, after any change", async () => {
  const clock = new ManualClock();
  const timers = vi.spyOn(clock, "after");
  const laneOf = vi.fn(() => "");
  const done: string[] = [];
  const queue = new WorkQueue(async (key) => void done.push(key), 64, clock, laneOf);
  queue.start();
  for (let key = 0; key < 1000; key++) queue.addAfter(String(key), 45_000, "resync");
  expect(timers).toHaveBeenCalledOnce();
  const firstTurn = turn();
  clock.advanceTo(clock.nextDue);
  queue.add("999");
  await firstTurn;
  expect(laneOf.mock.calls.length).toBeLessThan(250);
  while (!queue.idle) await turn();
  expect([done[0], done.length, new Set(done).size]).toEqual(["999", 1000, 1000]);
});

test("stopping waits for running work and starts no more", async () => {
  const { queue, started, finishAll } = queueOf(1);
  queue.start();
  queue.add("a");
  queue.add("b");
  await turn();
  let stopped = false;
  void queue.stop().then(() => (stopped = true));
  await turn();
  expect(stopped).toBe(false);
  await finishAll();
  expect([stopped, started]).toEqual([true, ["a"]]);
});
