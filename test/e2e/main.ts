import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { ROOT } from "../sandbox/sandbox.ts";
import { findRigPrograms } from "./rig/programs.ts";

/**
 * Fetches what the suite needs, then runs it where there is no network but loopback: Cluster API's
 * webhook servers listen on every interface. Whatever the suite starts dies with the namespace.
 */

const programs = await findRigPrograms();
const asRoot = process.getuid?.() === 0 ? [] : ["--user", "--map-root-user"];
const isolated = [...asRoot, "--net", "--pid", "--fork", "--kill-child", "--mount-proc"];
if (spawnSync("unshare", [...isolated, "ip", "link"]).status !== 0) {
  console.error("The e2e suite needs unshare, ip, and the right to make a network namespace.");
  process.exit(1);
}

const vitest = [process.execPath, join(ROOT, "node_modules/vitest/vitest.mjs"), "run"];
const command = [...vitest, "--project=e2e", "--reporter=verbose", ...process.argv.slice(2)];
// The shell stays as the namespace's first process, to reap orphans.
const script = 'ip link set lo up && "$@"; exit $?';
const { status } = spawnSync("unshare", [...isolated, "sh", "-c", script, "sh", ...command], {
  stdio: "inherit",
  env: { ...process.env, KEELSON_RIG_PROGRAMS: JSON.stringify(programs) },
});
process.exit(status ?? 1);
