import { expect, test } from "vitest";
import { POLL_MS } from "../../../src/controllers/shared/scope.ts";
import { ROUTING_MAX_AGE_MS } from "../../../src/provider-sdk/outbound-access.ts";
import { existingVpc } from "../../support/aws-existing-vpc.ts";
import {
  awsCluster,
  awsClusterWorld,
  awsMachine,
  awsMachinePool,
  awsWorld,
  POOL,
  WORKER,
} from "../../support/aws-world.ts";
import { explained } from "../../support/tools.ts";
import type { World } from "../../support/world.ts";

const TYPE = "OutboundAccess";
const QUICK = { balancer: 0, natGateway: 0, instanceStart: 0 };

async function accessOfNew(world: World, name: string, more: object = {}) {
  await world.addMachine(name, { ...WORKER, ...more });
  await world.untilReady(awsMachine, name);
  return world.condition(awsMachine, name, TYPE);
}

test("in an existing VPC, a machine or pool with no way out is named and stays Ready, until it has one", async () => {
  const { world, aws, record } = await awsWorld(QUICK);
  const { network, inner, outer, addNat } = await existingVpc(aws);
  await world.addCluster({ region: "us-east-1", network });
  await world.addPool("pool", POOL, { replicas: 1 });
  expect(await accessOfNew(world, "inner")).toMatchObject({
    status: "False",
    reason: "NoOutboundRoute",
    message: expect.stringMatching(`${inner} \\(rtb-\\w+ has no working default route`),
  });
  expect((await accessOfNew(world, "outer", { subnet: { id: outer } })).message).toMatch(
    `${outer} (it leads to an internet gateway`,
  );
  expect(await accessOfNew(world, "public", { publicIP: true })).toBeUndefined();
  await world.untilReason(awsMachinePool, "pool", "NoOutboundRoute", TYPE);
  await world.untilReady(awsMachinePool, "pool");
  expect(await explained(world)).toMatch(/^NoOutboundRoute on AWS/);

  await addNat();
  const idle = record();
  await world.advance(ROUTING_MAX_AGE_MS + POLL_MS);
  const conditions = await Promise.all([
    world.condition(awsMachine, "inner", TYPE),
    world.condition(awsMachinePool, "pool", TYPE),
    world.condition(awsMachine, "outer", TYPE),
  ]);
  expect(conditions.map(({ status }) => status)).toEqual(["True", "True", "False"]);
  // The pool reads them too, every two minutes, to choose its subnets.
  const { length: reads } = idle.calls("DescribeRouteTables");
  expect(reads).toBeGreaterThan(0);
  expect(reads).toBeLessThanOrEqual(5);
});

test("in the cluster's own VPC, only a public subnet without a public address is named, and no route is read", async () => {
  const { world, record } = await awsClusterWorld(undefined, QUICK);
  const { subnets } = (await world.get(awsCluster, "demo")).spec.network;
  const subnet = { id: subnets.find(({ isPublic }: any) => isPublic).resourceID };
  const { calls } = record();
  expect(await accessOfNew(world, "usual")).toBeUndefined();
  expect(await accessOfNew(world, "public", { publicIP: true })).toBeUndefined();
  expect(await accessOfNew(world, "bare", { subnet, publicIP: false })).toMatchObject({
    reason: "NoOutboundRoute",
  });
  expect(calls("DescribeRouteTables")).toEqual([]);
});
