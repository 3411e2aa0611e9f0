import { setImmediate as turn } from "node:timers/promises";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { currentFlow } from "../../src/kube/flow.ts";
import { ReadTurns } from "../../src/provider-sdk/read-turns.ts";

const answers: (() => void)[] = [];

beforeEach(() => {
  // Later than any urgent work of the tests before.
  const start = performance.now() + 1000;
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"], now: 0 });
  vi.spyOn(performance, "now").mockImplementation(() => start + Date.now());
});

afterEach(async () => {
  await vi.runAllTimersAsync();
  for (const answer of answers.splice(0)) answer();
  vi.useRealTimers();
  vi.restoreAllMocks();
});

/** An account whose reads are answered only when the test says. */
function account() {
  const turns = new ReadTurns();
  const own: (() => void)[] = [];
  const send = () => new Promise<void>((answer) => (own.push(answer), answers.push(answer)));
  return {
    own,
    async read(count: number, isUrgent = false) {
      const flow = { priority: "resync", peers: turns, isUrgent: () => isUrgent } as const;
      for (let index = 0; index < count; index++)
        void currentFlow.run(flow, () => turns.take(send));
      await vi.advanceTimersByTimeAsync(0);
    },
  };
}

test("all accounts together have sixteen reads of a resync under way, and an urgent one goes past them", async () => {
  const [a, b] = [account(), account()];
  await a.read(20);
  await b.read(5);
  expect([a.own.length, b.own.length]).toEqual([16, 0]);
  await b.read(1, true);
  expect(b.own).toHaveLength(1);

  for (const answer of a.own.slice(0, 4)) answer();
  await vi.advanceTimersByTimeAsync(0);
  expect([a.own.length, b.own.length], "accounts take turns").toEqual([18, 3]);
});

test("an account that has gone silent uses no turns, until it answers again", async () => {
  const [silent, healthy] = [account(), account()];
  await silent.read(1000);
  await vi.advanceTimersByTimeAsync(3250);
  while (silent.own.length < 1000) await turn();
  await silent.read(100);
  await healthy.read(16);
  expect([silent.own.length, healthy.own.length]).toEqual([1100, 16]);

  silent.own[0]!();
  await vi.advanceTimersByTimeAsync(0);
  await silent.read(1);
  expect(silent.own).toHaveLength(1100);
});

test("the line of an account that has gone silent is not sent in one turn of the event loop", async () => {
  const silent = account();
  await silent.read(1000);
  const advancing = vi.advanceTimersByTimeAsync(3250);
  let mostInATurn = 0;
  while (silent.own.length < 1000) {
    const before = silent.own.length;
    await turn();
    mostInATurn = Math.max(mostInATurn, silent.own.length - before);
  }
  await advancing;
  expect(mostInATurn).toBeLessThan(100);
});
