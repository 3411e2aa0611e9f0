import { expect, test } from "vitest";
import { POLL_MS } from "../../../src/controllers/shared/scope.ts";
import { PROJECT } from "../../sandbox/gcp/emulator.ts";
import { gcpClusterWorld, gcpMachine, VM } from "../../support/gcp-world.ts";

test("a restart over a cluster, a pool and 100 machines writes nothing, and reads do not grow with machines", async ({
  annotate,
}) => {
  const { world, gce, record } = await gcpClusterWorld({}, { instanceStart: 0 });
  await world.addPool("pool", VM, { replicas: 3 });
  for (let index = 0; index < 100; index++) {
    await world.addMachine(`m${index}`, VM, {
      controlPlane: (["init", "join", "join"] as const)[index],
      machine: { failureDomain: `us-east4-${"abc"[index % 3]}` },
    });
    if (index < 3) await world.setApiServerHealth(`m${index}`, "True");
  }
  const allTrue = async () =>
    (await world.infraObjects()).every(({ object }) =>
      object.status?.conditions.every(
        ({ type, status }: any) => status === "True" || !/^(Ready|BalancerMember)$/.test(type),
      ),
    );
  // In steps of several seconds, since each launch has a timer of its own.
  for (await world.quiet(); !(await allTrue()); await world.quiet())
    world.clock.advanceTo(world.clock.now() + 5000);
  expect([gce.vms().length, gce.balancers()[0]!.members.length]).toEqual([103, 3]);

  // On a tick of the poll: one that came just after the restart would share the restart's reads.
  await world.stop();
  world.clock.advanceTo(world.clock.now() + world.msToNextPollOf(PROJECT));
  const restart = record();
  world.kubeWrites.length = 0;
  await (await world.start()).quiet();
  const { length: reads } = restart.calls();
  const idle = record();
  await world.advance(POLL_MS);
  await annotate(`a restart made ${reads} calls, and the next 45 s made ${idle.calls().length}`);
  expect([restart.writes(), world.kubeWrites]).toEqual([[], []]);
  expect(reads).toBeLessThanOrEqual(30);
  expect(idle.calls("instances.list"), "one for each zone").toHaveLength(3);
  expect(idle.calls().length).toBeLessThanOrEqual(12);
});

test("workers that are launched, join and are deleted together share their reads", async () => {
  const slow = { operation: 2000, instanceStart: 5000, instanceStop: 5000 };
  const { world, gce, record } = await gcpClusterWorld({}, slow);
  const names = Array.from({ length: 20 }, (_, index) => `m${index}`);
  const reads = ({ calls }: ReturnType<typeof record>) => calls().filter(({ write }) => !write);

  const launch = record();
  for (const name of names) await world.addMachine(name, VM);
  await world.advance(10_000);
  for (const name of names) await world.join(name);
  await world.advance(10_000);
  expect([gce.vms().length, launch.writes().length]).toEqual([20, 40]);
  expect(reads(launch).length).toBeLessThanOrEqual(10);

  const deletion = record();
  for (const name of names) {
    await world.delete(gcpMachine, name);
    await world.advance(100);
  }
  await world.until(async () => (await world.list(gcpMachine)).length === 0);
  expect([gce.vms().length, deletion.writes().length]).toEqual([0, 20]);
  expect(reads(deletion).length).toBeLessThanOrEqual(10);
});
