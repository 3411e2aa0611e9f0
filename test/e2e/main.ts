import { join } from "node:path";
import { runIsolated } from "../sandbox/isolation.ts";
import { ROOT } from "../sandbox/sandbox.ts";
import { findRigPrograms } from "./rig/programs.ts";

// Everything is fetched first: the suite itself has no network.
const programs = await findRigPrograms();
const vitest = [process.execPath, join(ROOT, "node_modules/vitest/vitest.mjs"), "run"];
runIsolated([...vitest, "--project=e2e", "--reporter=verbose", ...process.argv.slice(2)], {
  KEELSON_RIG_PROGRAMS: JSON.stringify(programs),
});
