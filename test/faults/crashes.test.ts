import { test } from "vitest";
import { EVERYTHING, SEED } from "./rig/sampling.ts";
import { sweep } from "./rig/sweep.ts";
import { AWS_VARIANTS, PLAIN_TARGETS, TARGETS } from "./rig/targets.ts";

const SAMPLE = [...PLAIN_TARGETS, AWS_VARIANTS.at(SEED % AWS_VARIANTS.length)!];

test.for(EVERYTHING ? TARGETS : SAMPLE)(
  "promise 6: on $name, a crash at any write ends as the clean run does",
  sweep,
);
