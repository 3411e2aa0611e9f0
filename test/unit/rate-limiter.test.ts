import { setImmediate as turn } from "node:timers/promises";
import { expect, test } from "vitest";
import { currentFlow } from "../../src/kube/flow.ts";
import { RateLimiter } from "../../src/provider-sdk/rate-limiter.ts";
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

test("a resync that a change comes to wait for leaves that half no longer", async () => {
  const clock = new ManualClock();
  clock.sleep = (ms) => new Promise((wake) => clock.after(ms, wake));
  const budget = new RateLimiter(clock, (bucket) => ({ bucket, burst: 10, perSecond: 1 }), 1);
  const [urgent, sent] = [new Set<number>(), [] as number[]];
  for (let read = 0; read < 10; read++) {
    const flow = { priority: "resync", peers: {}, isUrgent: () => urgent.has(read) } as const;
    void currentFlow.run(flow, () => budget.wait("describe")).then(() => sent.push(read));
  }
  await turn();
  urgent.add(9);
  clock.advanceTo(clock.now() + 200);
  await turn();
  expect(sent).toEqual([0, 1, 2, 3, 4, 9]);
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

test("a write whose own read takes its token each time borrows the next, and keeps to the rate", async () => {
  const { budget, clock } = budgetOf(1, 10);
  await budget.wait("shared");
  const waits = ["first", "second"].map((holder) => budget.reserve("shared", holder));
  expect(waits).toEqual([100, 200]);
  clock.advanceTo(clock.now() + 100);
  await budget.wait("shared");
  expect(budget.reserve("shared", "second"), "only the first in line may").toBeGreaterThan(0);
  expect([budget.reserve("shared", "first"), budget.debtMs("shared")]).toEqual([0, 100]);
});
