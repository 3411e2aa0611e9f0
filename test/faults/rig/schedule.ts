import fc from "fast-check";
import { expect } from "vitest";
import { backUp, restore } from "../../support/mishaps.ts";
import { MINUTE } from "../../support/world.ts";
import { Run } from "./run.ts";
import { POOL_NAME, type TargetKind } from "./target.ts";
import { type Trouble, type WatchTrouble, Weather } from "./weather.ts";

const LARGEST_POOL = 3;
const SYNC_PERIOD_MS = 2 * MINUTE;

class Stage {
  readonly weather;
  /** The most pool instances that what has been done can account for. */
  allowance = 1;
  readonly terminated = new Set<string>();
  /** Which of the two places that hold the cluster's id have been emptied at some time. */
  readonly erased = { annotation: false, status: false };

  constructor(readonly run: Run) {
    this.weather = new Weather(run.target);
  }

  readonly everMade = new Set<string>();
}

const step = <Args extends unknown[]>(
  name: string,
  args: { [K in keyof Args]: fc.Arbitrary<Args[K]> },
  act: (stage: Stage, ...args: Args) => unknown,
) =>
  fc.tuple<Args>(...args).map((values) => ({
    act: (stage: Stage) => act(stage, ...values),
    toString: () => [name, ...values].join(" "),
  }));

const anyWorker = fc.constantFrom("worker-a", "worker-b");

const EDITS = [
  step("add", [anyWorker], ({ run, everMade }, name) => {
    const isNew = !everMade.has(name);
    everMade.add(name);
    return isNew && run.addMachine(name);
  }),
  step("delete", [anyWorker], ({ run }, name) => run.machines.has(name) && run.deleteMachine(name)),
  step("scale to", [fc.integer({ min: 0, max: LARGEST_POOL })], (stage, replicas) => {
    stage.allowance += Math.max(0, replicas - stage.run.pool!.replicas);
    return stage.run.scalePool(replicas);
  }),
  step("rotate the token", [], ({ run }) => run.rotateToken()),
  step("blank the data", [], ({ run }) => run.blankPoolData()),
  step("change the type", [], (stage) => {
    stage.allowance += LARGEST_POOL;
    return stage.run.changePoolType();
  }),
  step("the joiner turns healthy", [], ({ run }) => run.join("joiner")),
];

const troubles = fc.constantFrom<Trouble>("throttle", "server error", "lose reply", "hang");
const watchTroubles = fc.constantFrom<WatchTrouble>("stale", "dropping", "API server down");

const FAULTS = [
  step("storm", [troubles, fc.integer({ min: 1, max: 6 }), fc.boolean()], ({ weather }, ...storm) =>
    weather.storm(...storm),
  ),
  step("watches", [watchTroubles], ({ weather }, trouble) => weather.troubleWatches(trouble)),
  step("watches recover", [], ({ weather }) => weather.troubleWatches(undefined)),
  ...[0, 1, 2].map((index) =>
    step(`zone ${index} is down`, [], ({ run, weather }) =>
      weather.takeDown(run.target.zones[index]),
    ),
  ),
  step("the zone recovers", [], ({ weather }) => weather.takeDown(undefined)),
  step("hide new resources for", [fc.constantFrom(10_000, 60_000)], ({ run }, ms) =>
    run.target.hideNewResources(ms),
  ),
  step("pages of one", [], ({ run }) => run.target.pageByOne()),
  step("wipe status", [], ({ run, erased }) => {
    erased.status = true;
    return run.world.wipeStatus();
  }),
  step("crash", [], ({ run, weather }) => {
    // A manager cannot start without the API server.
    weather.troubleWatches(undefined);
    return run.world.crash();
  }),
  step("terminate", [fc.oneof(anyWorker, fc.constant(POOL_NAME))], async (stage, owner) => {
    if (!(await stage.run.target.outOfBand.terminate(owner))) return;
    stage.terminated.add(owner);
    if (owner === POOL_NAME) stage.allowance++;
  }),
  step(
    "replace from Git",
    [fc.constantFrom("demo", "first", POOL_NAME)],
    ({ run, erased }, name) => {
      erased.annotation ||= name === "demo";
      return run.replaceFromGit(name);
    },
  ),
  step(
    "copy, and delete the copy of",
    [fc.constantFrom("demo", "first", POOL_NAME)],
    ({ run }, name) => run.copyAndDelete(name),
  ),
  step("restore from a backup", [], async ({ run, weather, erased }) => {
    erased.status = true;
    weather.troubleWatches(undefined);
    await run.world.stop();
    await restore(run.world, await backUp(run.world));
    await run.world.start();
  }),
  step("drop a firewall rule", [], ({ run }) => run.target.outOfBand.dropFirewallRule()),
  step("deregister the first member", [], ({ run }) => run.target.outOfBand.deregister("first")),
];

/** Each entry: a fault, an edit, and the time that passes before the next. */
export const schedules = fc.array(
  fc.tuple(fc.oneof(...FAULTS), fc.oneof(...EDITS), fc.constantFrom(0, 2000, 8000, 30_000)),
  { minLength: 6, maxLength: 12 },
);

type Schedule = typeof schedules extends fc.Arbitrary<infer T> ? T : never;

/** The cluster is still being built when the schedule starts. */
export async function play(kind: TargetKind, schedule: Schedule) {
  const run = await Run.start(kind);
  const { world, target } = run;
  const stage = new Stage(run);
  world.options.syncPeriodMs = SYNC_PERIOD_MS;
  await world.start();
  await run.addCluster();
  await run.addMachine("first", "init");
  await run.addMachine("joiner", "join");
  await run.addPool(1);
  await run.rotateToken();

  for (const [fault, edit, ms] of schedule) {
    await world.quiet();
    await fault.act(stage);
    await world.quiet();
    await edit.act(stage);
    await world.advance(ms);
    expect(run.wishes.broken).toEqual([]);
  }

  stage.weather.clear();
  await world.quiet();
  await run.rotateToken();
  for (const name of ["first", "joiner"]) await run.join(name);
  if (stage.erased.annotation && stage.erased.status) await recoverIfRefused(run);
  await expectWorkElsewhere(stage);
  stage.weather.takeDown(undefined);
  await run.untilConverged();
  await run.until(async () => (await target.members()).length === 2);
  await expectAccountedFor(stage);

  await world.advance(SYNC_PERIOD_MS + MINUTE);
  await expectSilence(run);
  await run.expectNoSecretShown();
  await run.deleteCluster();
  expect(await target.census(), "promise 9").toEqual(run.empty);
  await world.stop();
}

/** A cluster that lost its id before it had an endpoint is refused, until its user follows the guide. */
async function recoverIfRefused(run: Run) {
  const { world } = run;
  const { cluster } = world.provider;
  const hasId = async () =>
    (await world.get(cluster, world.name)).metadata.annotations?.["keelson.dev/cluster-id"];
  const isRefused = async () =>
    (await world.condition(cluster, world.name))?.message?.includes("keelson.dev/recover");
  await run.until(async () => (await hasId()) || isRefused());
  if (await hasId()) return;
  const annotations = { "keelson.dev/recover": "true" };
  await world.patch(cluster, world.name, { metadata: { annotations } });
}

/**
 * The outage of a zone that has none of the machines holds back neither them nor the pool's token.
 * Only `kubeadm init` must wait, where a control plane could be running unseen.
 */
async function expectWorkElsewhere({ run, weather: { downZone } }: Stage) {
  const { world, target, wishes } = run;
  if (downZone === undefined || downZone === target.zones[0]) return;
  const waitsToLaunch = async () => {
    const ready = await world.condition(world.provider.machine, "first");
    return (
      target.hidesMembersIn(downZone) &&
      ready?.message?.startsWith(`zone ${downZone}: `) &&
      (await target.launched()).every(({ owner }) => owner !== "first")
    );
  };
  await run.until(
    async () =>
      (await target.members()).length === ((await waitsToLaunch()) ? 1 : 2) &&
      (await target.poolData())?.includes(wishes.poolToken!),
  );
}

async function expectAccountedFor({ run, allowance, terminated }: Stage) {
  const launched = await run.target.launched();
  const ofPool = launched.filter(({ owner }) => owner === POOL_NAME);
  expect(ofPool.length, "promise 7: pool launches").toBeLessThanOrEqual(allowance);
  const others = launched.filter(({ owner }) => owner !== POOL_NAME);
  const owners = others.map(({ owner }) => owner);
  expect(owners, "promise 6").toEqual([...new Set(owners)]);
  const living = others.flatMap(({ owner, alive }) => (alive ? owner : []));
  expect(living.toSorted()).toEqual(
    [...run.machines].filter((name) => !terminated.has(name)).toSorted(),
  );
}

async function expectSilence({ world, target }: Run) {
  const writes: string[] = [];
  const stopListening = target.intercept(({ action, write }) => {
    if (write) writes.push(action);
    return undefined;
  });
  const from = world.kubeWrites.length;
  await world.advance(SYNC_PERIOD_MS);
  stopListening();
  expect([...writes, ...world.kubeWrites.slice(from)], "promise 7").toEqual([]);
}
