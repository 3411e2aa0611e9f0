import { setTimeout as sleep } from "node:timers/promises";
import { secrets } from "../../src/kube/objects.ts";
import { joinData } from "../sandbox/capi/bootstrap-data.ts";
import type { Bench } from "./bench.ts";
import { forEach, NAMESPACE, numbered, until } from "./driver.ts";
import { callsFigure, type Figure } from "./figure.ts";
import { cpuSecondsOf, memoryOf } from "./meters.ts";

const POLL_MS = 45_000;
const CLUSTERS = numbered("c", 50);
const JOINERS = numbered("joiner-", 4);

/** With the control plane of the first cluster, 20 machines in each of 50 clusters. */
const WORKERS = CLUSTERS.flatMap((cluster, index) =>
  numbered(`${cluster}-w`, index === 0 ? 15 : 20).map((name) => ({ cluster, name })),
);

async function* idle(bench: Bench, machines: number, clusters: number): AsyncGenerator<Figure> {
  await bench.callsOf(async () => {}, 6000);
  const before = cpuSecondsOf(bench.manager.pid);
  const calls = await bench.callsWithin(POLL_MS);
  const cpuMs = (cpuSecondsOf(bench.manager.pid) - before) * 1000;
  const size = `${machines} machines in ${clusters} clusters`;
  yield { ...callsFigure(`Idle for 45 s, ${size}`, calls), charted: false };
  yield { name: `Idle for 45 s, ${size}: CPU a machine, ms`, value: cpuMs / machines };
}

/** As `kubectl apply` makes them: the annotation holds the whole Secret again. */
function addUnrelatedSecrets({ client }: Bench) {
  return forEach(numbered("unrelated-", 10_000), (name) => {
    const data = { value: btoa(name.repeat(70)) };
    const annotations = {
      "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify({ data }),
    };
    return client.create(secrets, { metadata: { namespace: NAMESPACE, name, annotations }, data });
  });
}

/** 1,000 machines in 50 clusters of one account. */
export async function* thousandMachines(bench: Bench): AsyncGenerator<Figure> {
  const { driver, cloud } = bench;
  const add = (workers: typeof WORKERS, data?: string) =>
    forEach(workers, ({ cluster, name }) => driver.addMachine(cluster, name, { data }));
  const provisioned = (workers: typeof WORKERS) =>
    driver.untilProvisioned(workers.map(({ name }) => name));
  const launched = () =>
    cloud.calls.filter(({ does, throttled }) => does === "launch" && !throttled).length;
  const first = driver.tenant("c0");
  await bench.startManager();

  await forEach(CLUSTERS.slice(0, 5), (name) => driver.addCluster(name, 1));
  await driver.addPool("c0", "pool");
  await driver.addMachine("c0", "first", { controlPlane: "init" });
  for (const name of JOINERS) await driver.addMachine("c0", name, { controlPlane: "join" });
  await add(WORKERS.slice(0, 95));
  await provisioned(WORKERS.slice(0, 95));
  await driver.untilProvisioned(["pool", "first", ...JOINERS]);
  yield* idle(bench, 100, 5);

  await forEach(CLUSTERS.slice(5), (name) => driver.addCluster(name, 1));
  const crowd = WORKERS.slice(95, -50);
  await driver.untilProvisioned(CLUSTERS);
  const last = crowd.slice(-20);
  await add(crowd.slice(0, -20));
  await add(last, joinData(undefined, "echo stale"));
  // They are in line by now, and far from its head.
  await sleep(2000);
  await forEach(last, ({ name }) => first.setData(name, joinData(undefined, "echo fresh")));
  const [rotations, admissions, waiting]: number[][] = [[], [], []];
  for (const name of JOINERS) {
    rotations!.push(
      await bench.latencyOf(() => first.setData("pool", joinData()), "write a template"),
    );
    admissions!.push(
      await bench.latencyOf(() => first.setApiServerHealth(name, "True"), "register"),
    );
    waiting!.push(950 - launched());
    await sleep(3000);
  }
  yield { name: "Launches in line during the next two, at least", value: Math.min(...waiting!) };
  yield {
    name: "Token rotation served, slowest of 4, s",
    value: Math.max(...rotations!),
    target: 2,
  };
  yield { name: "Health gate served, slowest of 4, s", value: Math.max(...admissions!), target: 2 };
  await provisioned(crowd);
  const stale = cloud.calls.filter(({ data }) => data?.includes("echo stale"));
  yield { name: "Launches with data from before their wait", value: stale.length, target: 0 };

  cloud.quota.left = 0.5;
  const from = cloud.calls.length;
  await add(WORKERS.slice(-50));
  await provisioned(WORKERS);
  const contended = cloud.calls.slice(from);
  yield { ...callsFigure("50 launches with half the quota gone", contended), charted: false };
  yield {
    name: "Of those, throttled",
    value: contended.filter(({ throttled }) => throttled).length,
  };
  cloud.quota.left = 1;

  yield* idle(bench, 1000, 50);
  const target = cloud.name === "aws" ? 300 : 400;
  yield { name: "Memory at its highest, MB", value: memoryOf(bench.manager.pid, "VmHWM"), target };
  yield { name: "CPU of the manager in all, s", value: cpuSecondsOf(bench.manager.pid) };
  const emulators = [process.pid, ...(cloud.name === "aws" ? [bench.sandbox.motoPid] : [])];
  const emulatorSeconds = emulators.reduce((sum, pid) => sum + cpuSecondsOf(pid), 0);
  yield { name: "CPU of the emulator and the driver in all, s", value: emulatorSeconds };

  const restarted = async () => {
    const calls = cloud.calls.length;
    await bench.startManager();
    await until("it has started to look", () => cloud.calls.length > calls);
    await bench.callsOf(async () => {}, 6000);
    return memoryOf(bench.manager.pid);
  };
  const without = await restarted();
  await bench.manager.stop();
  await addUnrelatedSecrets(bench);
  yield {
    name: "Memory added by 10,000 unrelated Secrets, MB",
    value: (await restarted()) - without,
    target: 30,
  };
}
