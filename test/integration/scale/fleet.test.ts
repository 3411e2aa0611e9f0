import { describe, expect, test } from "vitest";
import { machinePools } from "../../../src/capi/core.ts";
import { controllersFor } from "../../../src/controllers/setup.ts";
import { POLL_MS } from "../../../src/controllers/shared/scope.ts";
import type { Cloud } from "../../../src/provider-sdk/provider.ts";
import { RateLimiter } from "../../../src/provider-sdk/rate-limiter.ts";
import { Tenant } from "../../sandbox/capi/tenant.ts";
import { CLOUDS, type CloudWorld } from "../../support/clouds.ts";
import { MINUTE } from "../../support/world.ts";

const SYNC_PERIOD = 10 * MINUTE;
const ROOMY = { bucket: "all", burst: 100, perSecond: 100 };

/** Each has a control-plane machine and a pool of one, named after it. */
async function addClusters(cloud: CloudWorld, count: number) {
  const { world, specs } = cloud;
  for (let index = 0; index < count; index++) {
    const tenant = new Tenant(world.client, world.provider, world.namespace, `c${index}`);
    await tenant.addCluster(cloud.clusterSpecOf(tenant.name));
    await tenant.addMachine(`c${index}-first`, specs.machine, { controlPlane: "init" });
    await tenant.addPool(`c${index}-pool`, specs.pool, { replicas: 1 });
    await tenant.join(`c${index}-first`);
    await tenant.setApiServerHealth(`c${index}-first`, "True");
  }
  await world.untilAllReady();
  for (const { metadata } of await world.list(machinePools)) {
    const nodeRefs = [{ name: "node" }];
    await world.patch(machinePools, metadata.name, { status: { nodeRefs } }, "status");
  }
}

describe.each(CLOUDS)("on $name", ({ start }) => {
  test("a dozen idle clusters share their polls, which still find what has drifted", async ({
    annotate,
  }) => {
    const cloud = await start();
    const { world } = cloud;
    const { machine } = world.provider;
    await addClusters(cloud, 12);
    await (await world.start({ syncPeriodMs: SYNC_PERIOD })).advance(POLL_MS);

    const [before, linesBefore] = [cloud.calls().length, world.logs.length];
    await world.advance(2 * POLL_MS);
    const idle = cloud.calls().slice(before);
    await annotate(`90 idle seconds made ${idle.length} calls`);
    expect(idle.length, idle.join()).toBeLessThanOrEqual(8);
    expect(world.logs.slice(linesBefore).join(), "no machine is reconciled").not.toContain(
      `"kind":"${machine.kind}"`,
    );

    const { spec } = await world.get(machine, "c3-first");
    await cloud.terminate(spec.providerID.split("/").at(-1));
    await cloud.resize("c7-pool", 0);
    const writes = cloud.writes().length;
    const logged = world.logs.length;
    await world.advance(POLL_MS);
    const unsettled = world.logs
      .slice(logged)
      .map((line) => JSON.parse(line))
      .filter(({ outcome }) => outcome && outcome !== "settled");
    expect(new Set(unsettled.map(({ name }) => name))).toEqual(new Set(["c3-first", "c7-pool"]));
    expect(cloud.writes().slice(writes)).toEqual([
      expect.stringMatching(/UpdateAutoScalingGroup|instanceGroupManagers.update/),
    ]);
  });

  test("an account's machines and pools are polled together, and another's at another time", async () => {
    const emulated = await start();
    const { world } = emulated;
    const { provider, clock } = world;
    await addClusters(emulated, 2);
    const polledAt: Record<string, number[]> = { c0: [], c1: [] };
    const withAccountForEachCluster = (cloud: Cloud): Cloud => ({
      async connect(scope) {
        if (scope.poll) polledAt[scope.name]!.push(clock.now() % POLL_MS);
        const drivers = await cloud.connect(scope);
        return { ...drivers, rateLimiter: new RateLimiter(clock, () => ROOMY, 1, scope.name) };
      },
      close: () => cloud.close(),
    });
    const open: typeof provider.open = (...args) =>
      provider.open(...args).then(withAccountForEachCluster);
    world.componentOf = (runtime) => controllersFor(runtime, { ...provider, open }, world.settings);

    await (await world.start({ syncPeriodMs: SYNC_PERIOD })).advance(2 * POLL_MS);
    const [first, second] = [polledAt.c0![0], polledAt.c1![0]];
    expect(polledAt).toEqual({ c0: Array(4).fill(first), c1: Array(4).fill(second) });
    expect(first).not.toBe(second);
  });

  test("a member that somebody else deregisters is back within a sync period", async () => {
    const cloud = await start();
    const { world } = cloud;
    await addClusters(cloud, 1);
    await (await world.start({ syncPeriodMs: 3 * MINUTE })).advance(POLL_MS);
    const members = await cloud.members();
    await cloud.deregister(members[0]!);
    const writes = cloud.writes().length;
    await world.advance(3 * MINUTE + POLL_MS);
    expect(cloud.writes().slice(writes)).toEqual([
      expect.stringMatching(/RegisterTargets|instanceGroups.update/),
    ]);
    expect(await cloud.members()).toEqual(members);
  });
});
