import { execFile } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { expect, inject, test } from "vitest";
import { writeKubeconfig } from "../sandbox/kubernetes.ts";
import { Program, scratchFolder } from "../sandbox/processes.ts";
import { ROOT } from "../sandbox/sandbox.ts";

/** With the user's own environment, which says where their registry is. */
const npm = (cwd: string, ...args: string[]) => promisify(execFile)("npm", args, { cwd });

const SOURCES = {
  "npm pack": async () => {
    const folder = scratchFolder();
    await npm(ROOT, "pack", "--pack-destination", folder);
    return join(folder, readdirSync(folder)[0]!);
  },
  // The last commit, not the working tree.
  "a git URL": async () => `git+${pathToFileURL(ROOT).href}`,
};

test.for(Object.entries(SOURCES))("installed from %s, keelson manager runs", async ([, source]) => {
  const project = scratchFolder();
  writeFileSync(join(project, "package.json"), "{}");
  await npm(project, "install", "--no-audit", "--no-fund", "--prefer-offline", await source());

  for (const provider of ["aws", "gcp", "byoh"]) {
    const access = inject("sandbox").managers[provider]!;
    const manager = new Program(join(project, "node_modules/.bin/keelson"), [
      "manager",
      `--provider=${provider}`,
      `--kubeconfig=${writeKubeconfig(access)}`,
      "--health-addr=0",
      "--diagnostics-address=0",
    ]);
    await manager.until(() => manager.output.includes("controllers started"));
    expect(await manager.stop("SIGTERM")).toBe(0);
  }
});
