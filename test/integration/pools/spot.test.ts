import { expect, test } from "vitest";
import { machines } from "../../../src/capi/core.ts";
import { isDeleting } from "../../../src/kube/objects.ts";
import { AwsError } from "../../sandbox/aws/wire.ts";
import { awsMachine, WORKER } from "../../support/aws-world.ts";
import { gcpMachine, VM } from "../../support/gcp-world.ts";
import { awsPool, gcpPool, idOf } from "../../support/pool-worlds.ts";
import { MINUTE, type World } from "../../support/world.ts";

/** The notices follow the pages that `spot-requests.ts` and the GCP emulator's `preempt` cite. */

async function addOwned(world: World, name: string, spec: object) {
  await world.addMachine(name, spec);
  const owner = {
    apiVersion: "cluster.x-k8s.io/v1beta2",
    kind: "MachineSet",
    name: "set",
    uid: "set",
  };
  await world.patch(machines, name, {
    metadata: { ownerReferences: [{ ...owner, controller: true }] },
  });
  await world.untilReady(world.provider.machine, name);
}

test("on AWS a notice begins the drain within 30 s, at a cost that does not grow with the instances", async () => {
  const spot = { ...WORKER, spotMarketOptions: {} };
  const pool = await awsPool({ replicas: 1, spec: { awsLaunchTemplate: spot } });
  const { world, gateway } = pool;
  await addOwned(world, "single", spot);
  const callsIn90s = async () => {
    await world.advance(world.msToNextPollOf("manager/us-east-1"));
    const { calls } = pool.record();
    await world.advance(90_000);
    return [calls("DescribeSpotInstanceRequests").length, calls().length];
  };
  await pool.joinAll();
  const forTwo = await callsIn90s();
  await pool.scale(4);
  await world.quiet();
  await pool.settle();
  expect([await callsIn90s(), forTwo[0]]).toEqual([forTwo, 6]);

  const reclaimed = [pool.originals[0]!, await pool.instanceIdOf("single")];
  await world.advance(1000);
  for (const id of reclaimed) gateway.spot.interrupt(id);
  await world.advance(29_000);
  expect((await pool.draining()).map(idOf).toSorted()).toEqual(reclaimed.toSorted());
  expect(await pool.ids()).toEqual(expect.arrayContaining(reclaimed));
  await pool.settle();
  expect([(await pool.ids()).length, await world.get(machines, "single")]).toEqual([4, undefined]);

  gateway.inject("DescribeSpotInstanceRequests", new AwsError("UnauthorizedOperation", "no", 403));
  await world.advance(30_000);
  const [{ metadata }] = await world.list(awsMachine);
  expect([
    (await world.condition(awsMachine, metadata.name)).status,
    (await world.condition(awsMachine, metadata.name, "PermissionsGranted")).message,
  ]).toEqual(["True", expect.stringContaining("without ec2:DescribeSpotInstanceRequests")]);
});

test("on GCP a preemption begins the drain within 30 s, but not a stop, nor where nothing would replace the disk", async () => {
  const spot = { ...VM, provisioningModel: "Spot" };
  const pool = await gcpPool({ spec: spot });
  const { world, gce, originals } = pool;
  for (const name of ["single", "stopped"]) await addOwned(world, name, spot);
  await world.addMachine("pet", spot);
  await world.untilReady(gcpMachine, "pet");
  await pool.joinAll();

  for (const name of [originals[0]!, "single", "pet"]) gce.preempt(name, 30_000);
  gce.vm("stopped").status = "TERMINATED";
  await world.advance(29_000);
  expect((await pool.draining()).map(idOf).toSorted()).toEqual([originals[0], "single"]);
  await pool.settle();
  await world.advance(MINUTE);
  for (const name of ["pet", "stopped"]) {
    expect(isDeleting(await world.get(machines, name))).toBe(false);
    expect((await world.condition(gcpMachine, name)).reason).toBe("InstanceStopped");
  }
  expect([(await pool.ids()).length, await pool.ids()]).toEqual([
    2,
    expect.not.arrayContaining([originals[0]]),
  ]);
});
