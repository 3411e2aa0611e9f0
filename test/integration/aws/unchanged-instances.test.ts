import { EC2Client } from "@aws-sdk/client-ec2";
import { expect, test, vi } from "vitest";
import { describeInstances } from "../../../providers/aws/client/describe.ts";
import { parseOnlyChangedInstances } from "../../../providers/aws/client/unchanged-instances.ts";
import { parseAnswersInSlices } from "../../../providers/aws/client/whole-answers.ts";
import { IMAGES } from "../../sandbox/aws/moto.ts";
import { existingVpc } from "../../support/aws-existing-vpc.ts";
import { lightAccount } from "../../support/aws-light-account.ts";
import { awsClusterWorld, POOL, SMALL_CLUSTER, WORKER } from "../../support/aws-world.ts";

function sparingClientBeside({ config: { region, credentials, endpoint } }: EC2Client) {
  const client = new EC2Client({ region, credentials, endpoint });
  parseAnswersInSlices(client.middlewareStack);
  parseOnlyChangedInstances(client);
  return client;
}

test.for([false, true])(
  "a listing is what the SDK alone makes of it, and only changed instances are parsed (pages of one: %s)",
  async (byOne) => {
    const { world, gateway, aws } = await awsClusterWorld(SMALL_CLUSTER, { instanceStart: 0 });
    for (const name of ["a", "b", "c"]) await world.addMachine(name, WORKER);
    await world.addPool("pool", POOL, { replicas: 2 });
    await world.untilAllReady();
    await world.stop();
    gateway.paging.byOne = byOne;
    const client = sparingClientBeside(aws.ec2);

    const before = await describeInstances(client, []);
    expect(before).toHaveLength(5);
    const Tags = [{ Key: "note", Value: "</item><item><reservationId>&" }];
    await aws.ec2.createTags({ Resources: [before[1]!.InstanceId!], Tags });
    const after = await describeInstances(client, []);

    expect(after).toEqual(await describeInstances(aws.ec2, []));
    expect(after[1]!.Tags).toContainEqual(Tags[0]);
    expect(after.filter((instance) => !before.includes(instance))).toEqual([after[1]]);
  },
);

test("a page of many new instances is parsed in parts, from one call", async () => {
  const { account } = await lightAccount();
  const { inner: SubnetId } = await existingVpc(account);
  const launch = { ImageId: IMAGES.current.ami_id, SubnetId, MinCount: 1, MaxCount: 1 };
  for (let count = 0; count < 60; count++) await account.ec2.runInstances(launch);
  const client = sparingClientBeside(account.ec2);
  let parts = 0;
  client.middlewareStack.add((next) => (input) => (parts++, next(input)), {
    step: "deserialize",
    priority: "high",
  });
  const calls = vi.spyOn(client.config.requestHandler, "handle");

  const listed = await describeInstances(client, []);
  expect(parts).toBe(6);
  expect(calls).toHaveBeenCalledOnce();
  expect(listed).toHaveLength(60);
  expect(listed).toEqual(await describeInstances(account.ec2, []));
});
