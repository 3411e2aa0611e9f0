import { expect, test } from "vitest";
import { machinePools } from "../../../src/capi/core.ts";
import { POLL_MS } from "../../../src/controllers/shared/scope.ts";
import { awsTarget } from "../../faults/rig/aws.ts";
import { AWS_IN_EXISTING_VPC } from "../../faults/rig/aws-features.ts";
import { Run } from "../../faults/rig/run.ts";
import { POOL_NAME } from "../../faults/rig/target.ts";
import { TARGETS } from "../../faults/rig/targets.ts";
import { ADDRESS_POOL } from "../../support/aws-distributions.ts";
import { existingVpc } from "../../support/aws-existing-vpc.ts";
import { awsClusterWorld, tagsOn, WORKER } from "../../support/aws-world.ts";
import { MINUTE } from "../../support/world.ts";

// Longer than any reading of a network is otherwise kept.
const SYNC_PERIOD = 15 * MINUTE;

/** Each serves all the clusters of an account and region. Any other call would be made for each cluster. */
const SHARED_LISTINGS = [
  "DescribeInstances",
  "DescribeAutoScalingGroups",
  "DescribeLaunchTemplates",
  "DescribeSpotInstanceRequests",
  "compute.instances.list",
  "compute.instanceGroupManagers.list",
];

const ROUTED_VPC = awsTarget("aws in an existing VPC with a NAT", async ({ aws }) => {
  const { network, group, addNat } = await existingVpc(aws);
  await addNat();
  return {
    cluster: { region: "us-east-1", network },
    machine: { ...WORKER, additionalSecurityGroups: [{ id: group }] },
  };
});

test.for([...TARGETS, ROUTED_VPC])(
  "on $name, only shared listings are read between two resyncs",
  async (kind) => {
    const run = await Run.start(kind);
    const { world, target } = run;
    await run.addCluster();
    await run.addMachine("first", "init");
    await run.addMachine("worker");
    await run.addPool(1);
    await run.rotateToken();
    await run.untilConverged();
    for (const name of ["first", "worker"]) await run.join(name);
    await world.patch(
      machinePools,
      POOL_NAME,
      { status: { nodeRefs: [{ name: "node" }] } },
      "status",
    );
    await world.advance(MINUTE);
    await (await world.start({ syncPeriodMs: SYNC_PERIOD })).advance(POLL_MS);

    const actions = new Set<string>();
    target.intercept(({ action }) => void actions.add(action));
    await world.advance(SYNC_PERIOD - 3 * POLL_MS);
    expect(actions.size).toBeGreaterThan(0);
    // Its private subnet has no way out, and the polls look for one.
    const awaited = kind === AWS_IN_EXISTING_VPC ? ["DescribeRouteTables"] : [];
    expect([...actions].filter((action) => !SHARED_LISTINGS.includes(action))).toEqual(awaited);
  },
);

test("an Elastic IP that somebody takes off its instance is back at the next poll", async () => {
  const { world, gateway, aws } = await awsClusterWorld(undefined, { natGateway: 0, balancer: 0 });
  gateway.addressPools.publicIpv4.set(ADDRESS_POOL.publicIpv4Pool, 10);
  await world.addMachine("worker", { ...WORKER, publicIP: true, elasticIpPool: ADDRESS_POOL });
  await world.untilAllReady();
  await world.join("worker");
  await (await world.start({ syncPeriodMs: SYNC_PERIOD })).advance(2 * POLL_MS);
  const addressOfWorker = async () =>
    (await aws.ec2.describeAddresses()).Addresses!.find((each) =>
      tagsOn(each).Name?.includes("-eip-ec2-"),
    )!;

  await aws.ec2.disassociateAddress({ AssociationId: (await addressOfWorker()).AssociationId });
  expect((await addressOfWorker()).AssociationId).toBeFalsy();
  await world.advance(POLL_MS);
  expect((await addressOfWorker()).AssociationId).toBeTruthy();
});
