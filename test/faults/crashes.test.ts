import { test } from "vitest";
import { sweep } from "./rig/sweep.ts";
import { TARGETS } from "./rig/targets.ts";

test.for(TARGETS)("promise 6: on $name, a crash at any write ends as the clean run does", sweep);
