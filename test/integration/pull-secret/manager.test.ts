import { expect, test } from "vitest";
import { clusters } from "../../../src/capi/core.ts";
import { gateController } from "../../../src/controllers/pull-secret/controller.ts";
import { pullSecretRollout } from "../../../src/controllers/pull-secret/kind.ts";
import { secrets } from "../../../src/kube/objects.ts";
import { kubeconfigData } from "../../sandbox/capi/kubeconfig.ts";
import { pools } from "../../sandbox/openshift/api.ts";
import { FakeCloud } from "../../support/fake-provider.ts";
import { MINUTE, newNamespace, World } from "../../support/world.ts";
import {
  AUTH,
  clusterWith,
  configOf,
  DRIFTED,
  NEW,
  OLD,
  openshift,
  operator,
  useOpenShift,
} from "./openshift.ts";

useOpenShift();

const ROLLED_OUT = "PullSecretRolledOut";

async function gatedWorld() {
  const world = new World(await newNamespace(), new FakeCloud().provider);
  Object.assign(world, { role: "pull-secret", componentOf: gateController });
  await world.addCluster();
  await world.create(secrets, "demo-kubeconfig", { data: kubeconfigData(openshift.admin) });
  await world.create(secrets, "source", { data: { ".dockerconfigjson": btoa(NEW) } });
  await world.start();
  return {
    world,
    addGate: (name: string, spec: object = {}) =>
      world.create(pullSecretRollout, name, {
        spec: { clusterName: "demo", secretRef: { name: "source" }, ...spec },
      }),
    onCluster: () => world.condition(clusters, "demo", ROLLED_OUT),
    /** A beat of the operator for each minute. */
    until: async (gate: string, reason: string, eachBeat = (): unknown => undefined) => {
      for (let beats = 0; beats < 30; beats++) {
        await world.quiet();
        const condition = await world.condition(pullSecretRollout, gate);
        if (condition?.reason === reason) return condition;
        await operator.beat();
        await eachBeat();
        world.clock.advanceTo(world.clock.now() + 70_000);
      }
      throw new Error(
        `never ${reason}: ${JSON.stringify(await world.get(pullSecretRollout, gate))}`,
      );
    },
  };
}

test("the Cluster has one condition for all its gates: False before the write, gone with the last", async () => {
  await clusterWith({}, { master: ["m0"], worker: ["w0"] });
  const { world, addGate, onCluster, until } = await gatedWorld();
  const others = [{ type: "Available", status: "True" }];
  await world.patch(clusters, "demo", { status: { conditions: others } }, "status");
  const whenTold: string[] = [];
  world.interceptKube(async ({ path }, send) => {
    if (path.endsWith("clusters/demo/status")) whenTold.push((await operator.storedSecret()).text);
    return send();
  });
  await openshift.client.patch(pools, { name: "worker" }, { spec: { paused: true } });
  await addGate("a");
  await world.quiet();
  expect([whenTold[0], (await onCluster()).status]).toEqual([OLD, "False"]);
  expect(JSON.parse((await operator.storedSecret()).text)).toEqual(JSON.parse(NEW));

  await addGate("b", { pools: ["worker"], timeout: "2m" });
  await until("a", "Ready");
  expect((await until("b", "RolloutTimedOut")).message).toMatch(
    /^waited \dm, since 20.*PoolPaused: pool worker lacks proof 2/,
  );
  expect(await onCluster()).toMatchObject({
    status: "False",
    message: expect.stringMatching(/^b: /),
  });
  await openshift.client.patch(pools, { name: "worker" }, { spec: { paused: false } });
  await until("b", "Ready");
  expect((await onCluster()).status).toBe("True");

  world.kubeWrites.length = 0;
  await (await world.start()).advance(2 * MINUTE);
  expect(world.kubeWrites, "a restart writes nothing").toEqual([]);
  expect(await world.everythingShown()).not.toMatch(new RegExp(`${AUTH}|canary`));
  for (const [name, left] of [
    ["a", 2],
    ["b", 1],
  ] as const) {
    await world.delete(pullSecretRollout, name);
    await world.untilGone(pullSecretRollout, name);
    expect((await world.get(clusters, "demo")).status.conditions).toHaveLength(left);
  }
});

test("a manager that restarts all the time neither forgets nor repeats an attempt", async () => {
  const node = await clusterWith({ ...DRIFTED, hung: "always" });
  const { world, addGate, until } = await gatedWorld();
  await addGate("a", { selfHeal: true });
  await until("a", "HealExhausted", () => world.start());
  expect(node).toMatchObject({ restarts: ["nothing"], forceFile: false });
});

test("a malformed pull secret, and a second one for the same cluster, are refused before any write", async () => {
  await clusterWith();
  const { world, addGate, onCluster, until } = await gatedWorld();
  await world.create(secrets, "bad", { data: { ".dockerconfigjson": btoa(configOf("canary")) } });
  await addGate("a", { secretRef: { name: "bad" } });
  await addGate("b");
  expect((await until("a", "PullSecretInvalid")).message).toContain("registry number 1");
  await until("b", "PullSecretConflict");
  expect([(await operator.storedSecret()).text, (await onCluster()).status]).toEqual([
    OLD,
    "False",
  ]);
});
