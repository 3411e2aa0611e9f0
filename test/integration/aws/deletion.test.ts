import { expect, test } from "vitest";
import { clusters, machinePools, machines } from "../../../src/capi/core.ts";
import { AwsError } from "../../sandbox/aws/wire.ts";
import {
  awsCluster,
  awsMachine,
  awsMachinePool,
  awsWorld,
  POOL,
  SMALL_CLUSTER,
  WORKER,
} from "../../support/aws-world.ts";

async function emptyAccount() {
  const setting = await awsWorld({ natGateway: 10_000, balancer: 0 });
  const before = await setting.aws.everything();
  const leftOver = async () =>
    (await setting.aws.everything()).filter((id) => !before.includes(id));
  const deleteCluster = async () => {
    await setting.world.delete(clusters, "demo");
    await setting.world.untilGone(clusters, "demo");
  };
  return { ...setting, leftOver, deleteCluster };
}

test.each([
  "CreateSubnet",
  "AttachInternetGateway",
  "AuthorizeSecurityGroupIngress",
  "CreateListener",
])("promise 9: a cluster that got stuck at %s is deleted without a leak", async (action) => {
  const { world, gateway, leftOver, deleteCluster } = await emptyAccount();
  gateway.inject(action, new AwsError("UnauthorizedOperation", "No.", 403));
  await world.addCluster(SMALL_CLUSTER);
  await world.untilReason(awsCluster, "demo", "PermissionDenied");
  expect(await leftOver()).not.toEqual([]);
  await deleteCluster();
  expect(await leftOver()).toEqual([]);
});

test("promise 9: a launch whose reply was lost is found and terminated, though it is not listed yet", async () => {
  const { world, gateway, aws } = await emptyAccount();
  await world.addCluster(SMALL_CLUSTER);
  await world.untilReady(awsCluster, "demo");
  gateway.delays.visibility = 60_000;
  gateway.inject("RunInstances", "lose reply", 1);
  await world.addMachine("m", WORKER);
  await world.quiet();
  expect(await aws.instances()).toHaveLength(1);
  await world.delete(machines, "m");
  await world.untilGone(machines, "m");
  expect([await aws.instances(), await aws.secretNames()]).toEqual([[], []]);
});

test("promise 9: what objects leave behind when their finalizers are torn off goes with the cluster", async () => {
  const { world, leftOver, deleteCluster } = await emptyAccount();
  await world.addCluster(SMALL_CLUSTER);
  await world.addMachine("m", WORKER, { controlPlane: "init" });
  await world.addPool("pool", POOL);
  await world.untilReady(awsMachinePool, "pool");
  await world.join("m");
  await world.quiet();
  await world.stop();
  for (const [resource, name] of [
    [machines, "m"],
    [awsMachine, "m"],
    [machinePools, "pool"],
    [awsMachinePool, "pool"],
  ] as const) {
    await world.patch(resource, name, { metadata: { finalizers: [] } });
    await world.delete(resource, name);
  }
  await world.wipeStatus();
  await world.start();
  await deleteCluster();
  expect(await leftOver()).toEqual([]);
});

test("promises 8 and 9: what blocks a deletion is named and left alone", async () => {
  const { world, aws, leftOver } = await emptyAccount();
  await world.addCluster(SMALL_CLUSTER);
  await world.untilReady(awsCluster, "demo");
  const { vpc, subnets } = (await world.get(awsCluster, "demo")).spec.network;
  const { GroupId } = await aws.ec2.createSecurityGroup({
    VpcId: vpc.id,
    GroupName: "database",
    Description: "x",
  });
  const { NetworkInterface } = await aws.ec2.createNetworkInterface({
    SubnetId: subnets[1].resourceID,
    Description: "RDS",
    Groups: [GroupId!],
  });
  const { NetworkInterfaceId } = NetworkInterface!;
  const says = (text: string) => async () =>
    (await world.condition(awsCluster, "demo")).message?.includes(text);

  await world.delete(clusters, "demo");
  await world.until(says(`in use by network interface ${NetworkInterfaceId} (RDS)`));
  expect(await world.condition(awsCluster, "demo")).toMatchObject({ reason: "DeletionBlocked" });
  await aws.ec2.deleteNetworkInterface({ NetworkInterfaceId });
  await world.until(says(`in use by security group ${GroupId} (database)`));
  await aws.ec2.deleteSecurityGroup({ GroupId });
  await world.untilGone(clusters, "demo");
  expect(await leftOver()).toEqual([]);
});

test("one instance that cannot be terminated does not hold up those in its batch", async () => {
  const { world, gateway, aws, instanceIdOf } = await emptyAccount();
  await world.addCluster(SMALL_CLUSTER);
  for (const name of "abc") await world.addMachine(name, WORKER);
  await world.untilReady(awsMachine, "c");
  const protectedId = await instanceIdOf("b");
  gateway.intercept(({ action, params }) => {
    const touches = action === "TerminateInstances" && Object.values(params).includes(protectedId);
    return touches
      ? new AwsError("OperationNotPermitted", `${protectedId} may not be terminated.`)
      : undefined;
  });
  await world.stop();
  for (const name of "abc") await world.delete(awsMachine, name);
  await (await world.start()).until(async () => (await world.list(awsMachine)).length === 1);
  expect(await aws.instances()).toMatchObject([{ InstanceId: protectedId }]);
  expect((await world.condition(awsMachine, "b")).message).toContain("may not be terminated");
});
