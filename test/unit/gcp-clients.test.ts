import { createServer, type ServerResponse } from "node:http";
import { setImmediate as turn, setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { Clients } from "../../providers/gcp/client/clients.ts";
import { toCloudError } from "../../providers/gcp/client/errors.ts";
import { listenOnLoopback } from "../sandbox/processes.ts";

/** Its answers stop after their first byte, until the test ends them. */
async function haltingCompute(timeoutMs: number) {
  const halted: ServerResponse[] = [];
  const server = createServer((_, response) => response.write("{", () => halted.push(response)));
  const endpoint = new URL(`http://127.0.0.1:${await listenOnLoopback(server)}`);
  onTestFinished(() => void server.close().closeAllConnections());
  const networks = new Clients(endpoint, timeoutMs).for({ collection: "networks" } as any, "get");
  return { halted, read: () => networks.get!({ project: "p", network: "n" }, {}) };
}

test("answers whose last bytes arrive together are decoded over many turns of the event loop", async () => {
  const { halted, read } = await haltingCompute(60_000);
  let now = 0;
  const turns: number[] = [];
  const reads = Array.from({ length: 20 }, async () => {
    expect((await read())[0]).toMatchObject({ name: "n" });
    // Five milliseconds of work, so that no slice holds more than three.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    turns.push(now);
  });
  while (halted.length < 20) await turn();
  // For the headers to be taken first. Without it the test shows less, but does not fail.
  await sleep(100);
  for (const response of halted) response.end('"name":"n"}');
  for (; turns.length < 20; now++) await Promise.race([turn(), Promise.all(reads)]);
  expect(new Set(turns).size).toBeGreaterThanOrEqual(7);
});

test("an answer that stops halfway times out, and leaves a write in doubt", async () => {
  const { read } = await haltingCompute(200);
  const thrown = await read().catch((error) => error);
  expect(toCloudError("compute.networks.create", thrown, "id")).toMatchObject({
    inDoubt: true,
    result: { kind: "failed", reason: "CloudUnavailable" },
  });
});
