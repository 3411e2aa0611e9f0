import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeKubeconfig } from "../../sandbox/kubernetes.ts";
import { Program, scratchFolder } from "../../sandbox/processes.ts";
import { ROOT } from "../../sandbox/sandbox.ts";
import { AUTH, clusterWith, NEW, OLD, openshift, operator, useOpenShift } from "./openshift.ts";

useOpenShift();

test("the command passes an unchanged Secret at once, and refuses a malformed one before any write", async () => {
  await clusterWith();
  const before = await operator.storedSecret();
  const run = async (content: string, ...flags: string[]) => {
    const file = join(scratchFolder(), "pull-secret.json");
    writeFileSync(file, content);
    const args = [
      "wait",
      "pull-secret",
      `--kubeconfig=${writeKubeconfig(openshift.admin)}`,
      `--from-file=${file}`,
    ];
    const program = new Program(process.execPath, [
      join(ROOT, "dist/keelson.js"),
      ...args,
      "--timeout=0s",
      ...flags,
    ]);
    return `${await program.exited} ${program.output}`;
  };
  const [same, cut, misspelt] = await Promise.all([
    run(`\uFEFF${OLD.replaceAll("\n", "\r\n")}\r\n`),
    run(NEW.slice(0, -5)),
    run(NEW, "--pool=mastr"),
  ]);
  expect(same).toMatch(/^0 \[\d+s\] the pull secret has reached master\n$/);
  expect(cut).toMatch(/^1 keelson: the pull secret in \S+ is not UTF-8 JSON/);
  expect(cut).not.toContain(AUTH);
  expect(misspelt).toMatch(/^1 .*there is no machine config pool mastr/s);
  expect(await operator.storedSecret()).toEqual(before);
});
