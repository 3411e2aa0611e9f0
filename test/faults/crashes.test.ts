import { expect, test } from "vitest";
import { Run } from "./rig/run.ts";
import { EVERYTHING, SEED } from "./rig/sampling.ts";
import { sweep } from "./rig/sweep.ts";
import { AWS_VARIANTS, PLAIN_TARGETS, TARGETS } from "./rig/targets.ts";

const SAMPLE = [...PLAIN_TARGETS, AWS_VARIANTS.at(SEED % AWS_VARIANTS.length)!];

test.for(EVERYTHING ? TARGETS : SAMPLE)(
  "promise 6: on $name, a crash at any write ends as the clean run does",
  sweep,
);

// Or a rule of admission could shut a target out unnoticed until the next whole sweep.
test.for(TARGETS.filter((kind) => !SAMPLE.includes(kind)))(
  "the network of $name, which the sample leaves out, converges",
  async (kind) => {
    const run = await Run.start(kind);
    await run.addCluster();
    await run.untilConverged();
    expect(await run.target.census()).not.toEqual(run.empty);
    await run.world.stop();
  },
);
