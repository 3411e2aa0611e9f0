import fc from "fast-check";
import { describe, test } from "vitest";
import { EVERYTHING, REPLAY, SEED } from "./rig/sampling.ts";
import { play, schedules } from "./rig/schedule.ts";
import { PLAIN_TARGETS, TARGETS } from "./rig/targets.ts";

// Nothing is shrunk, since each attempt would build a cluster.
const SCHEDULES = fc
  .sample(schedules, { seed: SEED, numRuns: EVERYTHING ? 40 : 2 })
  .map((schedule, index) => ({ schedule, number: index + 1 }));

describe.for(EVERYTHING ? TARGETS : PLAIN_TARGETS)("on $name,", (kind) => {
  test.for(SCHEDULES)("the promises hold in random schedule $number", ({ schedule }) =>
    play(kind, schedule).catch((cause) => {
      throw new Error(`${schedule.join("\n")}\n${REPLAY}`, { cause });
    }),
  );
});
