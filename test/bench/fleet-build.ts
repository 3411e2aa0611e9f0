import { setTimeout as sleep } from "node:timers/promises";
import type { Bench } from "./bench.ts";
import { healthGate, rotation } from "./changes.ts";
import { forEach, type Member, NAMESPACE, until } from "./driver.ts";
import { type Figure, latencyFigure } from "./figure.ts";
import { type FleetCluster, interleaved, type Layout } from "./fleet-layout.ts";

export const QUIET_MS = 6000;
const SAMPLE_EVERY_MS = 200;
/** A pool is left this long to finish one rotation before it gets the next. */
const POOL_REST_MS = 8000;

const namesOf = (list: { name: string }[]) => list.map(({ name }) => name);

const conditionOf = (object: any, type: string) =>
  object?.status?.conditions?.find((condition: any) => condition.type === type);

/** Until every condition of every object is as it should be, but for the gates of `held`, and writes have ceased. */
export async function converge(bench: Bench, held: Member[] = []) {
  const waiting = new Set(namesOf(held));
  const troublesOf = ({ metadata: { name }, status }: any): string[] =>
    (status?.conditions ?? [{ type: "Ready", reason: "NoStatus" }])
      .filter((each: any) => each.status !== (each.type === "Paused" ? "False" : "True"))
      .filter(({ reason }: any) => !(reason === "WaitingForAPIServer" && waiting.has(name)))
      .map(({ type, reason }: any) => `${name}: ${type} is ${reason}`);
  const troubles = () => bench.driver.objects.flatMap(troublesOf);
  await until("convergence", () => troubles().length === 0, 900_000, 500).catch((cause) => {
    throw new Error(`no convergence:\n${troubles().slice(0, 20).join("\n")}`, { cause });
  });
  await untilWritesCease(bench, QUIET_MS);
}

export function untilWritesCease({ cloud }: Bench, quietMs: number) {
  const lastWrite = () => cloud.calls.findLast(({ write }) => write)!.at;
  return until(
    "writes have ceased",
    () => performance.now() - lastWrite() > quietMs,
    undefined,
    500,
  );
}

/** `held` are workers that are not to be made yet, and joiners that are not to become healthy. */
export async function build({ driver }: Bench, clusters: FleetCluster[], held: Member[] = []) {
  const isHeld = new Set(held);
  await forEach(clusters, ({ name, place }) => driver.addCluster(name, 1, place));
  await driver.untilProvisioned(namesOf(clusters));

  const joiners = interleaved(clusters.map((each) => each.joiners));
  const workers = interleaved(clusters.map((each) => each.workers)).filter(
    (each) => !isHeld.has(each),
  );
  await forEach(clusters, async ({ name, first, pool }) => {
    await driver.addMachine(name, first.name, { controlPlane: "init" });
    if (pool) await driver.addPool(name, pool.name);
  });
  await forEach(joiners, ({ cluster, name }) =>
    driver.addMachine(cluster, name, { controlPlane: "join" }),
  );
  await forEach(workers, ({ cluster, name }) => driver.addMachine(cluster, name));
  const controlPlanes = [...clusters.map(({ first }) => first), ...joiners];
  await driver.untilProvisioned(namesOf(controlPlanes));
  await forEach(
    controlPlanes.filter((each) => !isHeld.has(each)),
    ({ cluster, name }) => driver.setHealthy(cluster, name),
  );
  await driver.untilProvisioned(
    namesOf([...workers, ...clusters.flatMap(({ pool }) => pool ?? [])]),
  );
}

/** The workers' launches are throttled until their tokens have changed, so the first ones are stale. */
export async function buildWithChangedTokens(bench: Bench, clusters: FleetCluster[]) {
  const { driver } = bench;
  const [{ place }] = clusters as [FleetCluster];
  const workers = clusters.flatMap((each) => each.workers);
  await build(bench, clusters, workers);
  place.throttlesLaunches = true;
  await forEach(workers, ({ cluster, name }) => driver.addMachine(cluster, name));
  const waits = ({ name }: Member) =>
    conditionOf(driver.infraMachines.get(`${NAMESPACE}/${name}`), "Ready")?.reason ===
    "RateLimited";
  const seen = new Set<Member>();
  await until("the workers wait to be launched", () => {
    for (const worker of workers.filter(waits)) seen.add(worker);
    return seen.size === workers.length;
  });
  await forEach(workers, (worker) => driver.setToken(worker));
  // For a launch that read its Secret just before.
  await sleep(3000);
  place.throttlesLaunches = false;
  await driver.untilProvisioned(namesOf(workers));
}

/** Launches the crowd, and until its last launch times a rotation and a health gate five times a second. */
export async function* amidLaunches(bench: Bench, layout: Layout): AsyncGenerator<Figure> {
  const { driver, cloud } = bench;
  const { crowd } = layout;
  await forEach(crowd, ({ cluster, name }) => driver.prepareMachine(cluster, name));
  const [from, started] = [cloud.calls.length, performance.now()];
  const launched = () =>
    cloud.calls.slice(from).filter(({ does, throttled }) => does === "launch" && !throttled).length;
  const released = forEach(crowd, ({ cluster, name }) => driver.releaseMachine(cluster, name));

  const gates = [...layout.gates];
  const pools = layout.pools.map((pool) => ({ ...pool, freeAt: 0 }));
  const [rotations, admissions]: [Promise<number>[], Promise<number>[]] = [[], []];
  const rotate = async (pool: (typeof pools)[number]) => {
    pool.freeAt = Infinity;
    const seconds = await bench.latencyOf(rotation(driver, pool));
    pool.freeAt = performance.now() + POOL_REST_MS;
    return seconds;
  };
  const sample = () => {
    const [pool] = pools.toSorted((a, b) => a.freeAt - b.freeAt);
    if (pool!.freeAt < performance.now()) rotations.push(rotate(pool!));
    if (gates.length > 0) admissions.push(bench.latencyOf(healthGate(driver, gates.shift()!)));
    return launched() >= crowd.length;
  };
  await until("the crowd is launched", sample, undefined, SAMPLE_EVERY_MS);
  await released;

  const amid = `amid ${crowd.length.toLocaleString("en-US")} launches`;
  yield {
    name: "The last fifth of the machines launched, s",
    value: (performance.now() - started) / 1000,
  };
  yield latencyFigure(`Token rotation ${amid}`, await Promise.all(rotations));
  yield latencyFigure(`Health gate ${amid}`, await Promise.all(admissions));
  await forEach(gates, ({ cluster, name }) => driver.setHealthy(cluster, name));
  await driver.untilProvisioned(namesOf(crowd));
}
