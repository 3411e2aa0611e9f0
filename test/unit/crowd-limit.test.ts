import { Readable } from "node:stream";
import { setImmediate as turn } from "node:timers/promises";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { CrowdLimit } from "../../src/kube/crowd-limit.ts";
import { currentFlow } from "../../src/kube/flow.ts";
import { timeSlice } from "../../src/kube/time-slice.ts";
import { API_SERVER_SHARE, ReadAllowance, Transport } from "../../src/kube/transport.ts";

const flowOf = (isUrgent: boolean) =>
  ({ priority: "change", peers: {}, isUrgent: () => isUrgent }) as const;

/** Later than any urgent work of the tests before. */
const time = { now: 0 };
beforeEach(() => {
  time.now = performance.now() + 1000;
  const now = vi.spyOn(performance, "now").mockImplementation(() => time.now);
  return () => now.mockRestore();
});

test("lanes share four requests in turn, hold up nothing urgent, and lose a turn that hangs", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const limit = new CrowdLimit(API_SERVER_SHARE);
  const urgent = new Set(["x"]);
  let sent = "";
  const failures: (() => void)[] = [];
  const request = (lane: string) => {
    const send = () => new Promise((_, fail) => ((sent += lane), failures.push(fail)));
    const flow = {
      priority: "change",
      peers: Symbol.for(lane) as any,
      isUrgent: () => urgent.has(lane),
    } as const;
    currentFlow.run(flow, () => limit.inTurn(send)).catch(() => {});
  };
  const after = async (ms: number) => (await vi.advanceTimersByTimeAsync(ms), sent);

  "aaaaaaaaaabbx".split("").forEach(request);
  expect(await after(0)).toBe("xaaaa");
  for (const fail of failures.splice(1, 2)) fail();
  expect(await after(100)).toBe("xaaaaab");
  expect(await after(400)).toBe("xaaaaababaa");
  // These have passed their turns on already.
  for (const fail of failures.splice(1, 2)) fail();
  expect(await after(50)).toBe("xaaaaababaa");

  request("y");
  urgent.add("y");
  expect(await after(450)).toBe("xaaaaababaayaa");
});

test.for([
  ["the management cluster", undefined, 4],
  ["a workload cluster", new ReadAllowance(), 10],
] as const)(
  "of a crowd's ten requests to %s, those that may go at once do",
  async ([, allowance, count]) => {
    const transport = new Transport({} as any);
    let answer!: () => void;
    const answered = new Promise<void>((resolve) => (answer = resolve));
    const open = vi.spyOn(transport, "open").mockImplementation(async () => {
      await answered;
      return Readable.from([Buffer.from("{}")]) as any;
    });
    const request = { method: "GET", path: "/", timeoutMs: 1000, allowance } as const;
    const requests = Array.from({ length: 10 }, () =>
      currentFlow.run(flowOf(false), () => transport.json(request)),
    );
    await turn();
    expect(open).toHaveBeenCalledTimes(count);
    answer();
    expect(await Promise.all(requests)).toEqual(Array(10).fill({}));
  },
);

test("while urgent work is under way the others have two requests, and four once it has gone quiet", async () => {
  const limit = new CrowdLimit(API_SERVER_SHARE);
  const answers: (() => void)[] = [];
  const send = () => new Promise<void>((answer) => answers.push(answer));
  // In the past, where it disturbs no later test.
  time.now -= 2000;
  await currentFlow.run(flowOf(true), timeSlice);
  const requests = Array.from({ length: 5 }, () =>
    currentFlow.run(flowOf(false), () => limit.inTurn(send)),
  );
  await turn();
  expect(answers).toHaveLength(2);
  time.now += 200;
  answers[0]!();
  await turn();
  expect(answers).toHaveLength(5);
  for (const answer of answers) answer();
  await Promise.all(requests);
});
