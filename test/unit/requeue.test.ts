import { expect, test } from "vitest";
import { BackoffTracker, nextRequeue } from "../../src/runtime/requeue.ts";
import {
  failed,
  progressed,
  type Result,
  settled,
  stalled,
  waiting,
} from "../../src/runtime/result.ts";

/** The delay in seconds after each pass, for passes that end in these outcomes. */
function delays(passes: Result[][], { now = 0, syncPeriodMs = 0 } = {}) {
  const streaks = new BackoffTracker();
  return passes.map((outcomes) => {
    const wakeUp = nextRequeue(outcomes, streaks, { now, syncPeriodMs });
    streaks.record(outcomes);
    return wakeUp && wakeUp.delayMs / 1000;
  });
}

const times = (count: number, outcome: Result) => Array.from({ length: count }, () => [outcome]);

function expectAbout(actual: (number | undefined)[], expected: number[]) {
  const withinJitter = actual.map((each, at) =>
    each! >= expected[at]! && each! <= expected[at]! * 1.1 ? expected[at] : each,
  );
  expect(withinJitter).toEqual(expected);
}

test("errors back off to five minutes, and a good pass starts them afresh", () => {
  const error = failed("CloudUnavailable", "down");
  const passes = [...times(11, error), [settled(1000)], [error]];
  expectAbout(delays(passes), [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300, 1, 1]);
});

test("a stalled object backs off even under a short sync period", () => {
  expectAbout(
    delays(times(3, stalled("InvalidSpec", "bad")), { syncPeriodMs: 1000 }),
    [15, 30, 60],
  );
});

test("progress is followed at once, unless it repeats itself", () => {
  const step = (id: string, message = "") => [progressed("Provisioning", message, id)];
  expectAbout(delays([step("a"), step("b"), step("b"), step("b", "reworded")]), [0, 0, 1, 2]);
});

test("the soonest outcome wins, and every wait has a timer", () => {
  expect(
    delays([[stalled("InvalidSpec", ""), waiting("Scaling", "", 5000)], [waiting("Scaling", "")]]),
  ).toEqual([5, 60]);
});

test("a settled object wakes for the next common poll or resync, or not at all", () => {
  expect(delays([[settled(45_000)], [settled()]], { now: 50_000, syncPeriodMs: 600_000 })).toEqual([
    40, 600,
  ]);
  expect(delays([[settled()]])).toEqual([undefined]);
});

test("an object that goes on failing queues behind changes", () => {
  const streaks = new BackoffTracker();
  const priorities = times(3, failed("CloudUnavailable", "down")).map((outcomes) => {
    const wakeUp = nextRequeue(outcomes, streaks, { now: 0, syncPeriodMs: 0 });
    streaks.record(outcomes);
    return wakeUp?.priority;
  });
  expect(priorities).toEqual(["change", "resync", "resync"]);
});

test("in a crowd, rechecks move to the account's next whole second, and never forward", () => {
  const dueAt = (recheckMs: number, scheduled: number) => {
    const timing = { now: 10_100, syncPeriodMs: 0, pollAnchor: 300, scheduled };
    const results = [waiting("RateLimited", "", recheckMs)];
    return timing.now + nextRequeue(results, new BackoffTracker(), timing)!.delayMs;
  };
  const waits = [1, 200, 201, 5000, Infinity];
  expect(waits.map((ms) => dueAt(ms, 128))).toEqual([10_300, 10_300, 11_300, 15_300, Infinity]);
  expect(waits.map((ms) => dueAt(ms, 127))).toEqual(waits.map((ms) => 10_100 + ms));
});
