import { setTimeout as sleep } from "node:timers/promises";
import { POLL_MS } from "../../src/controllers/shared/scope.ts";
import { type Bench, LONGEST_WAIT_MS } from "./bench.ts";
import { type Change, healthGate, newMachine, rotation } from "./changes.ts";
import type { Place } from "./cloud.ts";
import { forEach } from "./driver.ts";
import { callsFigure, type Figure, writesIn } from "./figure.ts";
import {
  amidLaunches,
  build,
  buildWithChangedTokens,
  converge,
  QUIET_MS,
  untilWritesCease,
} from "./fleet-build.ts";
import { type FleetCluster, type Layout, layoutOf, MACHINES_PER_CLUSTER } from "./fleet-layout.ts";
import { brokenPromises } from "./fleet-promises.ts";
import { cpuSecondsOf, kubernetesWrites } from "./meters.ts";
import { Vitals } from "./vitals.ts";

const INSTANCES_PER_PAGE = 200;
/** Only a cluster's own reconcile makes these. */
const CLUSTER_READS = /^(DescribeInternetGateways|firewalls\.\w+)$/;

async function* building(bench: Bench, layout: Layout, vitals: Vitals): AsyncGenerator<Figure> {
  const { tenth, rest, all, crowd, gates, lastGate } = layout;
  // They come first, so that the manager's start and its warming up count towards neither size.
  await buildWithChangedTokens(bench, layout.small);
  await converge(bench);
  await vitals.note("small clusters");

  const [started, from] = [performance.now(), bench.cloud.calls.length];
  const before = cpuSecondsOf(bench.manager.pid);
  const cpu = () => cpuSecondsOf(bench.manager.pid) - before;
  await build(bench, tenth);
  await converge(bench);
  const ofTenth = cpu();
  yield { name: `CPU to build ${tenth.length * MACHINES_PER_CLUSTER} machines, s`, value: ofTenth };

  await build(bench, rest, [...crowd, ...gates, lastGate]);
  await converge(bench, [...gates, lastGate]);
  await vitals.note("building");
  yield* amidLaunches(bench, layout);
  await converge(bench, [lastGate]);
  await vitals.note("the last launches");

  const calls = bench.cloud.calls.slice(from);
  yield { name: "Converged after, s", value: (performance.now() - started) / 1000 };
  yield callsFigure("Building the fleet", calls);
  yield { name: "Of those, throttled", value: calls.filter(({ throttled }) => throttled).length };
  yield { name: `CPU to build ${all.length * MACHINES_PER_CLUSTER} machines, s`, value: cpu() };
  const times = all.length / tenth.length;
  yield {
    name: `CPU for ${times.toFixed(0)} times the machines, times`,
    value: cpu() / ofTenth,
    target: times * 1.2,
  };
}

/** The changes are made while no manager runs, and to the clusters that were made last. */
async function* restartWithWork(
  bench: Bench,
  layout: Layout,
  vitals: Vitals,
): AsyncGenerator<Figure> {
  const { driver } = bench;
  await vitals.stopManager();
  const { cluster } = layout.lastGate;
  const changes = [
    rotation(driver, layout.pools.at(-1)!),
    healthGate(driver, layout.lastGate),
    await newMachine(driver, { cluster, name: `${cluster}-late` }),
  ];
  for (const change of changes) await change.make();
  const answers = changes.map((change) =>
    bench.latencyOf({ ...change, make: async () => {} }, 300_000),
  );
  await vitals.startManager();
  const seconds = await Promise.all(answers);
  yield {
    name: "Restart: a rotation, a health gate and a launch served, slowest, s",
    value: Math.max(...seconds),
    target: 30,
    profile: seconds.map((each) => each.toFixed(1)).join(", "),
  };
  await vitals.untilAllReconciled("a restart with work");
  await driver.untilProvisioned([`${cluster}-late`]);
  await converge(bench);
}

async function* restartAtRest(bench: Bench, vitals: Vitals): AsyncGenerator<Figure> {
  const { admin } = bench.sandbox.address;
  // No condition shows upkeep: a GCP pool deletes its spent template ten seconds after its last write.
  await untilWritesCease(bench, LONGEST_WAIT_MS);
  await vitals.stopManager();
  const [before, started] = [await kubernetesWrites(admin), performance.now()];
  let seconds = 0;
  const calls = await bench.callsOf(async () => {
    await vitals.startManager();
    await vitals.untilAllReconciled("a restart at rest");
    seconds = (performance.now() - started) / 1000;
  }, QUIET_MS);
  yield { name: "Restart at rest: every object checked, s", value: seconds };
  yield callsFigure("Restart at rest", calls);
  const written = (await kubernetesWrites(admin)) - before;
  yield {
    name: "Restart at rest: cloud and Kubernetes writes",
    value: writesIn(calls) + written,
    target: 0,
    profile: [...new Set(calls.flatMap(({ write, action }) => (write ? action : [])))].join(", "),
  };
}

/** Soon after a restart, so that no resync falls into it. */
async function* idle(bench: Bench, { small, places, all }: Layout): AsyncGenerator<Figure> {
  const before = cpuSecondsOf(bench.manager.pid);
  const calls = await bench.callsWithin(2 * POLL_MS);
  const cpu = cpuSecondsOf(bench.manager.pid) - before;
  const callsTo = (place: Place) => calls.filter((call) => call.place === place);
  yield callsFigure("Idle for 90 s, a dozen small clusters", callsTo(small[0]!.place), 8);

  const [busiest] = places.toSorted((a, b) => callsTo(b).length - callsTo(a).length);
  const clusters = all.filter(({ place }) => place === busiest).length;
  const pages = Math.ceil((clusters * MACHINES_PER_CLUSTER) / INSTANCES_PER_PAGE);
  // What a dozen may take, and each page of instances at each of two polls.
  yield callsFigure(
    `Idle for 90 s, the busiest account, with ${clusters} clusters`,
    callsTo(busiest!),
    8 + 2 * pages,
  );
  yield callsFigure(`Idle for 90 s, all ${places.length + 1} accounts`, calls);
  yield { name: "Idle for 90 s: CPU, s", value: cpu };
}

/** Every account falls silent but that of the small clusters, and all their clusters get work to do. */
async function* beyondSilence(
  bench: Bench,
  { small, places, all, pools }: Layout,
): AsyncGenerator<Figure> {
  const { driver, cloud } = bench;
  const from = cloud.calls.length;
  for (const place of places) place.silent = true;
  const spec = {
    [cloud.name === "aws" ? "additionalTags" : "additionalLabels"]: { edited: "yes" },
  };
  await forEach(all, async ({ name }) => {
    await driver.addMachine(name, `${name}-unanswered`);
    await driver.tenant(name).patch(cloud.provider.cluster, name, { spec });
  });
  await forEach(pools, (pool) => driver.setToken(pool));
  await sleep(5000);

  const waits: Record<string, number[]> = { rotations: [], launches: [] };
  // Half a minute in all, so that the first unanswered calls time out and are repeated meanwhile.
  for (const { name, pool } of small) {
    const launch = await newMachine(driver, { cluster: name, name: `${name}-late` });
    waits.rotations!.push(await bench.latencyOf(rotation(driver, pool!)));
    waits.launches!.push(await bench.latencyOf(launch));
    await sleep(2500);
  }
  const [{ name, place }] = small as [FleetCluster];
  const edit: Change = {
    make: () => driver.tenant(name).patch(cloud.provider.cluster, name, { spec }),
    isAnswer: (call) => call.place === place && CLUSTER_READS.test(call.action),
  };
  waits.edit = [await bench.latencyOf(edit)];

  const unanswered = cloud.calls.slice(from).filter((call) => call.place.silent).length;
  const each = Object.entries(waits).map(
    ([what, list]) => `${what} ${list.map((seconds) => seconds.toFixed(1)).join(" ")}`,
  );
  yield {
    name: `A healthy cluster's wait beside ${all.length} silent ones, longest, s`,
    value: Math.max(...Object.values(waits).flat()),
    target: 1,
    profile: [...each, `${unanswered} calls unanswered`].join("; "),
  };
}

/** Clusters of 20 machines, 25 to an account or project, and a dozen small ones in another. */
export async function* fleet(bench: Bench, machines: number): AsyncGenerator<Figure> {
  const layout = layoutOf(machines, bench.cloud.places);
  const vitals = new Vitals(bench);
  await vitals.startManager();
  yield* building(bench, layout, vitals);
  yield* restartWithWork(bench, layout, vitals);
  yield* restartAtRest(bench, vitals);
  yield* idle(bench, layout);
  await vitals.note("idle");
  yield* brokenPromises(bench);
  yield* beyondSilence(bench, layout);
  await vitals.note("silence");
  await vitals.stopManager();
  yield* vitals.figures();
}
