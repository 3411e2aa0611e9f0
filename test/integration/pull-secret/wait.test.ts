import { expect, test } from "vitest";
import { PullSecret } from "../../../src/controllers/pull-secret/pull-secret.ts";
import { type Wait, waitForRollout } from "../../../src/controllers/pull-secret/wait.ts";
import { schemalessCrd } from "../../sandbox/capi/crds.ts";
import { apply, clientFor } from "../../sandbox/kubernetes.ts";
import { ManualClock } from "../../sandbox/manual-clock.ts";
import { infrastructures, nodes, pools } from "../../sandbox/openshift/api.ts";
import { MINUTE } from "../../support/world.ts";
import {
  AUTH,
  clusterWith,
  DRIFTED,
  NEW,
  OLD,
  ONE_NODE,
  openshift,
  operator,
  useOpenShift,
} from "./openshift.ts";

const COMPACT = { master: ["m0", "m1", "m2"], worker: [] };

useOpenShift();

const reboots = () => operator.nodes.map((node) => node.reboots);
const cordon = (name: string, unschedulable: boolean) =>
  openshift.client.patch(nodes, { name }, { spec: { unschedulable } });

/** Each of its sleeps is one beat of the operator, and takes a minute. Resolves to its error, if any. */
async function wait(options: Partial<Wait> = {}, beat = () => operator.beat()) {
  const [clock, lines] = [new ManualClock(), [] as string[]];
  clock.sleep = async () => (await beat(), clock.advanceTo(clock.now() + MINUTE));
  const error = await waitForRollout({
    client: clientFor(openshift.admin),
    clock,
    monotonic: () => clock.now(),
    secret: PullSecret.parse(Buffer.from(NEW), "a test"),
    pools: ["master"],
    selfHeal: true,
    timeoutMs: 90 * MINUTE,
    tell: (line) => void lines.push(line),
    ...options,
  }).catch((thrown: Error) => thrown.message);
  expect(`${lines.join()} ${error ?? ""}`).not.toMatch(new RegExp(`${AUTH}|canary`));
  return { error, lines };
}

test("promise 5: a stale Updated=True is not accepted, and the timeout names the missing proof", async () => {
  await clusterWith({}, { master: ["m0"], worker: ["w0"] });
  operator.rendering = false;
  const { error } = await wait({ timeoutMs: 150_000 });
  expect(error).toMatch(/^timed out after 3m0s: WaitingForRender: pool master lacks proof 1 of 5/);
  const { status } = await openshift.client.get(pools, { name: "master" });
  expect(status.conditions).toContainEqual({ type: "Updated", status: "True" });

  operator.rendering = true;
  const second = await wait({ pools: ["master", "worker"] });
  expect([second.error, second.lines.at(-1)]).toEqual([
    undefined,
    expect.stringMatching(/reached master, worker$/),
  ]);
  expect(second.lines.join()).toContain("proof 2 of 5");
  expect(reboots()).toEqual([0, 0]);
});

test("a restored snapshot passes only once a daemon has checked its disk, with no reboot if that is whole", async () => {
  const node = await clusterWith({}, ONE_NODE, NEW);
  expect((await wait({ timeoutMs: 0 })).error).toBeUndefined();
  node.powerOff(1);
  node.startsDaemon = false;
  expect((await wait({ timeoutMs: 0 })).error).toMatch(/WaitingForDaemon: .* proof 5 of 5: .* m0$/);
  expect((await wait({ timeoutMs: 8 * MINUTE })).error).toContain("WaitingForDaemon");

  node.startsDaemon = true;
  await operator.beat();
  expect((await wait({ timeoutMs: 0 })).error, "running is not enough").toContain("proof 5");
  expect([(await wait()).error, node.reboots]).toEqual([undefined, 0]);
});

test("a restored snapshot whose disk has drifted is not ready, and self-heal resyncs it once", async () => {
  const node = await clusterWith({}, ONE_NODE, NEW);
  node.powerOff(1);
  node.drift = "once";
  const { error, lines } = await wait({ selfHeal: false, timeoutMs: 8 * MINUTE });
  expect([lines[0], error]).toEqual([
    expect.stringContaining("WaitingForDaemon"),
    expect.stringContaining("NodeDegraded"),
  ]);
  expect((await wait()).error).toBeUndefined();
  expect(node).toMatchObject({ drift: "none", reboots: 1, restarts: [], forceFile: false });
});

test("stuck nodes are left alone without self-heal, and healed one at a time with it", async () => {
  await clusterWith(DRIFTED, { master: ["m0", "m1"], worker: ["w0"] });
  const { error } = await wait({ selfHeal: false, timeoutMs: 4 * MINUTE });
  expect(error).toMatch(/NodeDegraded: .* stuck on m0, m1$/);
  expect(reboots()).toEqual([0, 0, 0]);

  expect((await wait({ pools: ["master", "worker"] })).error).toBeUndefined();
  expect([reboots(), operator.mostOutAtOnce]).toEqual([[1, 1, 1], 1]);
  expect(operator.nodes.flatMap(({ restarts }) => restarts)).toEqual([]);
});

test("a drain that takes long is not disturbed, though the daemon says Degraded throughout", async () => {
  const node = await clusterWith({}, COMPACT, NEW);
  node.drift = "once";
  operator.draining = false;
  await operator.beat();
  expect((await wait({ timeoutMs: 15 * MINUTE })).error).toContain("waiting for it to drain");
  expect(node).toMatchObject({ reboots: 0, restarts: [], forceFile: false });
  operator.draining = true;
  expect((await wait()).error).toBeUndefined();
  expect([reboots(), node.restarts]).toEqual([[1, 0, 0], []]);
});

test("a node that drifts again waits while another member is out, and is healed three times at most", async () => {
  const node = await clusterWith({}, COMPACT, NEW);
  const other = operator.nodes[1]!;
  const driftAndWait = async (timeoutMs = 30 * MINUTE) => {
    node.drift = "once";
    await operator.beat();
    return (await wait({ timeoutMs })).error;
  };
  expect(await driftAndWait()).toBeUndefined();

  // First it is down and still stored as Ready, then it is NotReady, and then cordoned.
  other.powerOff(9);
  expect(await driftAndWait(2 * MINUTE)).toContain("once m1 is back in service");
  await other.report(false);
  expect(await driftAndWait(2 * MINUTE)).toContain("once m1 is back in service");
  await cordon("m1", true);
  expect(await driftAndWait(10 * MINUTE)).toContain("once m1 is back in service");
  expect([node.reboots, node.forceFile]).toEqual([1, false]);
  await cordon("m1", false);
  expect([await driftAndWait(), await driftAndWait()]).toEqual([undefined, undefined]);
  expect([await driftAndWait(3 * MINUTE), node.reboots]).toEqual([
    expect.stringContaining("HealExhausted"),
    3,
  ]);
});

test("a daemon that does not take up the force file is restarted", async () => {
  const node = await clusterWith({ ...DRIFTED, hung: "until restarted" });
  expect((await wait()).error).toBeUndefined();
  expect([node.restarts, node.reboots]).toEqual([["nothing"], 1]);
});

test.each([
  [{ drift: "recurs" }, { reboots: 1, restarts: [] }],
  [
    { drift: "once", hung: "always" },
    { reboots: 0, restarts: ["nothing"] },
  ],
] as const)(
  "a node with %j is given up, with no force file left to reboot it",
  async (trouble, end) => {
    const node = await clusterWith(trouble);
    expect((await wait({ timeoutMs: 30 * MINUTE })).error).toMatch(
      /^timed out after 30m0s: HealExhausted: pool master lacks proof/,
    );
    expect(node).toMatchObject({ ...end, forceFile: false });
  },
);

test("a heal that the first release began is finished, with its one reboot", async () => {
  const node = await clusterWith(DRIFTED, ONE_NODE, NEW);
  const { status } = await openshift.client.get(nodes, node);
  const { bootID } = status.nodeInfo;
  const record = { config: node.onDisk, step: "force", at: "2026-01-01T00:00:00Z", bootID };
  const annotations = {
    "keelson.dev/heal": JSON.stringify({ ...record, pod: "a", taken: false }),
  };
  await openshift.client.patch(nodes, node, { metadata: { annotations } });
  expect([(await wait()).error, node.reboots]).toEqual([undefined, 1]);
});

test.each([ONE_NODE, COMPACT])("in %j the masters stand for the workers", async (names) => {
  await clusterWith({}, names);
  expect((await wait({ pools: ["worker"], timeoutMs: 0 })).error).toContain("pool master lacks");
  expect((await wait({ pools: ["master", "worker"] })).error).toBeUndefined();
  expect(Math.max(...reboots())).toBe(0);
});

test("a cordoned node that has the secret passes, and one that holds it back is named", async () => {
  await clusterWith({}, COMPACT, NEW);
  await cordon("m1", true);
  await operator.beat();
  expect((await wait({ timeoutMs: 0 })).error).toBeUndefined();

  const secret = PullSecret.parse(Buffer.from(OLD), "a test");
  const { error } = await wait({ secret, timeoutMs: MINUTE });
  expect(error).toMatch(/NodeCordoned: .* until m1 is uncordoned$/);
  await cordon("m1", false);
  expect((await wait({ secret })).error).toBeUndefined();
});

test("on a hosted control plane it says at once that it cannot apply, and writes nothing", async () => {
  await operator.reset(OLD, {});
  await apply(openshift.client, schemalessCrd(infrastructures));
  const metadata = { name: "cluster" };
  await openshift.until(() => openshift.client.create(infrastructures, { metadata }));
  expect((await wait({ timeoutMs: MINUTE })).error).toMatch(/^timed out .* PoolNotFound/);
  const status = { controlPlaneTopology: "External" };
  await openshift.client.patch(infrastructures, metadata, { status }, "status");
  expect(await wait()).toEqual({
    error: expect.stringMatching(/^the gate cannot apply: .* HostedCluster$/),
    lines: [],
  });
  expect((await operator.storedSecret()).text).toBe(OLD);
});

test("paused and render-degraded pools are reported, not forced", async () => {
  const node = await clusterWith(DRIFTED);
  await wait({ selfHeal: false, timeoutMs: 3 * MINUTE });
  await openshift.client.patch(pools, { name: "master" }, { spec: { paused: true } });
  expect((await wait({ timeoutMs: 0 })).error).toContain("PoolPaused");
  await openshift.client.patch(pools, { name: "master" }, { spec: { paused: false } });
  const status = { conditions: [{ type: "RenderDegraded", status: "True" }] };
  await openshift.client.patch(pools, { name: "master" }, { status }, "status");
  expect((await wait({ timeoutMs: 0 })).error).toContain("RenderDegraded");
  expect([node.forceFile, node.reboots]).toEqual([false, 0]);
});

test("an API server that goes down with the rebooting node does not end the wait", async () => {
  const node = await clusterWith(DRIFTED);
  let outage: Promise<void> | undefined;
  let comeBack = () => {};
  const { error, lines } = await wait({}, async () => {
    if (node.downFor > 0 && !outage) {
      return new Promise((isDown) => {
        outage = openshift.restartApiServer(
          () => new Promise<void>((up) => ((comeBack = up), isDown())),
        );
      });
    }
    comeBack();
    await outage;
    return operator.beat();
  });
  expect([error, node.reboots]).toEqual([undefined, 1]);
  expect(lines.join()).toContain("WorkloadUnreachable");
});
