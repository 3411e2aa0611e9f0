import fc from "fast-check";
import { test } from "vitest";
import { EVERYTHING, REPLAY, SEED } from "./rig/sampling.ts";
import { play, schedules } from "./rig/schedule.ts";
import { PLAIN_TARGETS, TARGETS } from "./rig/targets.ts";

const RUNS = EVERYTHING ? 40 : 2;

test.for(EVERYTHING ? TARGETS : PLAIN_TARGETS)(
  `on $name, the promises hold in ${RUNS} random schedules`,
  async (kind) => {
    const holds = fc.asyncProperty(schedules, (schedule) => play(kind, schedule));
    // Each attempt at shrinking would build a cluster.
    await fc.assert(holds, { seed: SEED, numRuns: RUNS, endOnFailure: true }).catch((error) => {
      throw new Error(`${error.message}\n${REPLAY}`, { cause: error.cause });
    });
  },
);
