import { setImmediate as turn } from "node:timers/promises";
import { expect, test } from "vitest";
import { currentFlow, type Flow } from "../../src/kube/flow.ts";
import { RateLimiter } from "../../src/provider-sdk/rate-limiter.ts";
import { SharedRead } from "../../src/runtime/read-cache.ts";
import { ManualClock } from "../sandbox/manual-clock.ts";

function budgetOf(burst: number, perSecond: number, share = 1) {
  const clock = new ManualClock();
  return {
    clock,
    budget: new RateLimiter(clock, (bucket) => ({ bucket, burst, perSecond }), share),
  };
}

test("writes beyond the burst are lined up at the refill rate, within the share", () => {
  const { budget } = budgetOf(4, 4, 0.5);
  expect(["a", "b", "c", "d", "e"].map((holder) => budget.reserve("run", holder))).toEqual([
    0, 0, 500, 1000, 1500,
  ]);
  expect(budget.reserve("another action", "f")).toBe(0);
});

test("a newcomer cannot take the token that someone waits for, unless they never come back", () => {
  const { budget, clock } = budgetOf(1, 1);
  budget.reserve("run", "first");
  budget.release("run");
  clock.advanceTo(clock.now() + budget.reserve("run", "patient"));
  expect(budget.reserve("run", "newcomer")).toBeGreaterThan(0);
  expect(budget.reserve("run", "patient")).toBe(0);
  budget.release("run");
  clock.advanceTo(clock.now() + 60_000);
  expect(budget.reserve("run", "later")).toBe(0);
});

test("a holder that comes back late holds up nobody meanwhile, and is still at the front", () => {
  const { budget, clock } = budgetOf(1, 1);
  budget.reserve("run", "first");
  budget.release("run");
  const holders = Array.from({ length: 100 }, (_, place) => `holder ${place}`);
  expect(holders.map((holder) => budget.reserve("run", holder)).at(-1)).toBe(100_000);
  clock.advanceTo(clock.now() + 20_000);
  expect(budget.reserve("run", "holder 14")).toBe(0);
  budget.release("run");
  expect(budget.reserve("run", "holder 0")).toBe(1000);
});

test("actions that share a bucket take turns, and none is starved", () => {
  const clock = new ManualClock();
  const budget = new RateLimiter(clock, () => ({ bucket: "writes", burst: 1, perSecond: 1 }), 1);
  const line = ["launch 0", "launch 1", "launch 2", "launch 3", "rotate 0", "rotate 1", "admit 0"];
  const served: string[] = [];
  for (let second = 0; second < line.length; second++) {
    for (const holder of line.filter((each) => !served.includes(each))) {
      const action = holder.split(" ")[0]!;
      if (budget.reserve(action, holder) > 0) continue;
      budget.release(action);
      served.push(holder);
    }
    clock.advanceTo(clock.now() + 1000);
  }
  expect(served.toSorted()).toEqual(line.toSorted());
  expect(served.slice(0, 4)).toEqual(["launch 0", "launch 1", "rotate 0", "admit 0"]);
});

test("writes that are slow to reach the cloud cannot arrive as more than one burst", () => {
  const { budget, clock } = budgetOf(2, 1);
  expect([budget.reserve("run", "a"), budget.reserve("run", "b")]).toEqual([0, 0]);
  clock.advanceTo(clock.now() + 60_000);
  expect(budget.reserve("run", "c")).toBe(1000);
  budget.release("run");
  expect(budget.reserve("run", "c")).toBe(1000);
  clock.advanceTo(clock.now() + 1000);
  expect(budget.reserve("run", "c")).toBe(0);
});

test("being throttled empties the bucket, and reads wait for it", async () => {
  const { budget, clock } = budgetOf(100, 10);
  const start = clock.now();
  await budget.wait("describe");
  expect(clock.now()).toBe(start);
  budget.throttled("describe");
  await budget.wait("describe");
  expect(clock.now() - start).toBeCloseTo(2000 / 7.5, 0);
});

test("a resync leaves half of the bucket to changes, and still gets the whole rate", async () => {
  const clock = new ManualClock();
  clock.sleep = (ms) => new Promise((wake) => clock.after(ms, wake));
  const budget = new RateLimiter(clock, (bucket) => ({ bucket, burst: 10, perSecond: 1 }), 1);
  const sent = { change: 0, resync: 0 };
  const read = (priority: keyof typeof sent, count: number) => {
    for (let index = 0; index < count; index++)
      void currentFlow
        .run({ priority, peers: {}, isUrgent: () => false }, () => budget.wait("describe"))
        .then(() => sent[priority]++);
  };
  const after = async (seconds: number) => {
    for (await turn(); seconds-- > 0; await turn()) clock.advanceTo(clock.now() + 1000);
    return sent;
  };

  read("resync", 30);
  expect(await after(0)).toEqual({ change: 0, resync: 5 });
  expect(await after(10)).toEqual({ change: 0, resync: 15 });
  read("change", 6);
  expect(await after(0)).toEqual({ change: 5, resync: 15 });
  expect(await after(16)).toEqual({ change: 6, resync: 30 });
});

test("it slows to what others leave of the quota, and speeds up again when they are gone", () => {
  const { budget, clock } = budgetOf(5, 2);
  /** Sends writes for five minutes to a cloud whose bucket refills at that rate. */
  const sendTo = (perSecond: number) => {
    const count = { served: 0, refused: 0 };
    let tokens = 5;
    for (const end = clock.now() + 300_000; clock.now() < end;) {
      const waitMs = budget.reserve("run", "a");
      tokens = Math.min(5, tokens + (waitMs / 1000) * perSecond);
      clock.advanceTo(clock.now() + waitMs);
      if (waitMs > 0) continue;
      budget.release("run");
      if (tokens >= 1) {
        tokens--;
        count.served++;
      } else {
        budget.throttled("run");
        count.refused++;
      }
    }
    return count;
  };
  const shared = sendTo(1);
  expect(shared.served).toBeGreaterThan(270);
  expect(shared.refused).toBeLessThan(shared.served / 10);
  expect(sendTo(2).served).toBeGreaterThan(520);
});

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
