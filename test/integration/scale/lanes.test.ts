import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { controllersFor } from "../../../src/controllers/setup.ts";
import { currentFlow, type Flow } from "../../../src/kube/flow.ts";
import type { Cloud, ClusterScope } from "../../../src/provider-sdk/provider.ts";
import { Tenant } from "../../sandbox/capi/tenant.ts";
import { CLOUDS } from "../../support/clouds.ts";
import { fakeWorld } from "../../support/fake-world.ts";
import type { World } from "../../support/world.ts";

const SILENT = "eu-west-1";

/** For a manager that never rests, because some of its reconciles hang. */
async function eventually(probe: () => unknown) {
  while (!(await probe())) await sleep(10);
}

function latch() {
  let open!: () => void;
  const opened = new Promise<undefined>((resolve) => (open = () => resolve(undefined)));
  onTestFinished(open);
  return { open, opened };
}

/** Everything is there, and owned, before the next manager starts. */
async function prepare(world: World, add: () => Promise<void>) {
  const { componentOf } = world;
  world.componentOf = () => ({ queues: [], close() {} });
  await world.start();
  await add();
  await world.quiet();
  world.componentOf = componentOf;
}

describe.each(CLOUDS)("on $name", ({ start }) => {
  test("clusters in a silent region hold only that region's workers", async () => {
    const emulated = await start();
    const { world, specs } = emulated;
    const { provider } = world;
    await prepare(world, async () => {
      await world.addCluster(specs.cluster);
      for (const name of ["a", "b", "c", "d", "dd"]) {
        const tenant = new Tenant(world.client, provider, world.namespace, name);
        await tenant.addCluster({ ...specs.cluster, region: SILENT, failureDomains: undefined });
      }
    });
    const waiting = new Set<string>();
    const { opened } = latch();
    world.componentOf = (runtime) =>
      controllersFor(
        runtime,
        { ...provider, open: (...args) => provider.open(...args).then(withSilentRegion) },
        world.settings,
      );
    function withSilentRegion(cloud: Cloud): Cloud {
      return {
        async connect(scope: ClusterScope<any>) {
          if (scope.object.spec.region !== SILENT) return cloud.connect(scope);
          waiting.add(scope.name);
          await opened;
          throw new Error("no answer");
        },
        close: () => cloud.close(),
      };
    }

    await world.start({ workers: { [provider.cluster.kind]: 2 } });
    await eventually(() => emulated.writes().length > 0 && waiting.size > 0);
    expect(waiting.size).toBeLessThanOrEqual(2);
  });
});

test("a control-plane machine does not queue behind workers", async () => {
  const { world, cloud, fakeMachine } = await fakeWorld();
  await prepare(world, async () => {
    for (const name of ["a", "b", "c"]) await world.addMachine(name, {});
    await world.addMachine("first", {}, { controlPlane: "init" });
  });
  const { open, opened } = latch();
  const read = new Set<string>();
  cloud.onRead = (name) => (/^[abc]$/.test(name) ? read.add(name) && opened : undefined);

  await world.start({ workers: { [fakeMachine.kind]: 1 } });
  await eventually(() => cloud.members.size > 0);
  expect([[...cloud.instances.keys()], read.size]).toEqual([["first"], 1]);
  open();
  await world.until(() => cloud.instances.size === 4);
});

test("a crowd of new workers is not urgent, and a control-plane machine beside it is", async () => {
  const { world, cloud } = await fakeWorld();
  await prepare(world, async () => {
    for (let index = 0; index < 12; index++) await world.addMachine(`worker-${index}`, {});
    await world.addMachine("first", {}, { controlPlane: "init" });
  });
  const { open, opened } = latch();
  const flows = new Map<string, Flow | undefined>();
  world.interceptKube(async ({ path }, send) => {
    const [name] = /(?<=machines\/)(worker-\d+|first)/.exec(path) ?? [];
    if (name) flows.set(name, currentFlow.getStore());
    if (name) await opened;
    return send();
  });

  await world.start();
  await eventually(() => flows.size === 13);
  expect([...flows].flatMap(([name, flow]) => (flow!.isUrgent() ? name : []))).toEqual(["first"]);
  open();
  await world.until(() => cloud.instances.size === 13);
});

test("after a restart, a machine that was left waiting goes before those that were ready", async () => {
  const { world, cloud, fakeMachine } = await fakeWorld();
  for (const name of ["a", "b", "c"]) {
    await world.addMachine(name, {});
    await world.join(name);
  }
  await world.untilAllReady();
  await prepare(world, () => world.addMachine("late", {}));
  const read = new Set<string>();
  cloud.onRead = (name) => void read.add(name);

  await (await world.start({ workers: { [fakeMachine.kind]: 1 } })).quiet();
  expect([...read].filter((name) => name !== "cluster")).toEqual(["late", "a", "b", "c"]);
});
