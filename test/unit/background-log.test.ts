import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { sealedEnvironment } from "../sandbox/processes.ts";

const LOG = new URL("../../src/runtime/log.ts", import.meta.url).href;

/** A process in which `program` has a `log`, and whose standard error nobody reads yet. */
function logging(program: string) {
  const source = `const log = (await import("${LOG}")).createBackgroundLogger("info"); ${program}`;
  const args = ["--import=tsx", "--input-type=module", `--eval=${source}`];
  const child = spawn(process.execPath, args, { env: sealedEnvironment() });
  onTestFinished(() => void child.kill("SIGKILL"));
  const lines = async () =>
    (await text(child.stderr))
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
  return { child, lines };
}

test("a log that nobody reads holds nothing up, and then says how many lines it dropped", async () => {
  const { child, lines } = logging(`
    for (let index = 0; index < 10_000; index++) log.info({ index }, "x".repeat(1000));
    setTimeout(() => console.log("the event loop turns"));`);
  await once(child.stdout, "data");
  const kept = await lines();
  const notice = kept.pop();
  expect(notice).toMatchObject({ msg: "log lines were dropped", lines: 10_000 - kept.length });
  expect(kept.map(({ index }) => index)).toEqual([...kept.keys()]);
  expect(kept.length).toBeGreaterThan(7000);
}, 60_000);

test("lines that are logged just before an exit are written", async () => {
  const { lines } = logging(`for (const word of "abc") log.info(word); process.exit(1);`);
  expect((await lines()).map(({ msg }) => String(msg)).toSorted()).toEqual(["a", "b", "c"]);
}, 60_000);
