import { createServer, type ServerResponse } from "node:http";
import { setImmediate as turn, setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { Clients } from "../../providers/gcp/client/clients.ts";
import { Compute } from "../../providers/gcp/client/compute.ts";
import { toCloudError } from "../../providers/gcp/client/errors.ts";
import { listenOnLoopback } from "../sandbox/processes.ts";

const ANSWERS = 20;

/** Its answers stop after their first byte, until the test ends them. */
async function haltingCompute(timeoutMs: number) {
  const halted: ServerResponse[] = [];
  const server = createServer((_, response) => response.write("{", () => halted.push(response)));
  const endpoint = new URL(`http://127.0.0.1:${await listenOnLoopback(server)}`);
  onTestFinished(() => server.close().closeAllConnections());
  const caller: any = { call: (_: unknown, send: any) => send(() => {}) };
  const compute = new Compute(caller, new Clients(endpoint, timeoutMs), async () => new Headers());
  return {
    halted,
    read: () => compute.read({ collection: "networks", project: "p", name: "n" }, "get"),
  };
}

test.for(["decoding", "what follows"])(
  "%s takes many turns of the event loop, for answers whose last bytes arrive together",
  async (slowPart) => {
    const { halted, read } = await haltingCompute(60_000);
    let now = 0;
    const turns: number[] = [];
    const workIf = (part: string) => {
      if (part !== slowPart) return;
      // Five milliseconds, so that no slice holds more than three.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
      turns.push(now);
    };
    const { parse } = JSON;
    const parsing = vi.spyOn(JSON, "parse").mockImplementation((text) => {
      if (text === '{"name":"n"}') workIf("decoding");
      return parse(text);
    });
    onTestFinished(() => parsing.mockRestore());

    const reads = Array.from({ length: ANSWERS }, async () => {
      expect(await read()).toMatchObject({ name: "n" });
      workIf("what follows");
    });
    while (halted.length < ANSWERS) await turn();
    // For the headers to be taken first. Without it the test shows less, but does not fail.
    await sleep(100);
    for (const response of halted) response.end('"name":"n"}');
    const ended = Promise.all(reads).then(() => true);
    while (!(await Promise.race([turn(false), ended]))) now++;
    expect(turns).toHaveLength(ANSWERS);
    expect(new Set(turns).size).toBeGreaterThanOrEqual(ANSWERS / 3);
  },
);

test("an answer that stops halfway times out, and would leave a write in doubt", async () => {
  const { read } = await haltingCompute(200);
  const thrown = await read().catch((error) => error);
  expect(toCloudError("compute.networks.create", thrown, "id")).toMatchObject({
    code: "timeout",
    inDoubt: true,
  });
});
