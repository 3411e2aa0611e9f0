import { type Filter, paginateDescribeInstances } from "@aws-sdk/client-ec2";
import { expect, test } from "vitest";
import { IMAGES } from "../../sandbox/aws/moto.ts";
import { existingVpc } from "../../support/aws-existing-vpc.ts";
import { lightAccount } from "../../support/aws-light-account.ts";

test("the benchmark's store of instances filters, pages and launches once for a token", async () => {
  const { account, clock, launched } = await lightAccount();
  const { inner, VpcId } = await existingVpc(account);
  const launch = (name: string) =>
    account.ec2.runInstances({
      ImageId: IMAGES.current.ami_id,
      SubnetId: inner,
      MinCount: 1,
      MaxCount: 1,
      ClientToken: name,
      TagSpecifications: [{ ResourceType: "instance", Tags: [{ Key: "Name", Value: name }] }],
    });
  const pagesOf = async (...Filters: Filter[]) => {
    const pages = [];
    for await (const { Reservations } of paginateDescribeInstances(
      { client: account.ec2, pageSize: 5 },
      { Filters },
    ))
      pages.push(Reservations!.map(({ Instances }) => Instances![0]!.Tags![0]!.Value).join(" "));
    return pages;
  };
  const named = (...Values: string[]) => ({ Name: "tag:Name", Values });

  for (const name of ["a1", "a2", "a*", "<b>", "a1", "a3", "a4"]) await launch(name);
  clock.advanceTo(clock.now() + 60_000);
  await launch("a5");
  expect(launched).toHaveLength(7);
  expect(await pagesOf({ Name: "vpc-id", Values: [VpcId] })).toEqual(["a1 a2 a* <b> a3", "a4 a5"]);
  expect(await pagesOf(named("a*"))).toEqual(["a1 a2 a* a3 a4", "a5"]);
  expect(await pagesOf(named("a\\*", "<?>", "a"))).toEqual(["a* <b>"]);
  expect(
    await pagesOf(named("a4", "a5"), { Name: "instance-state-name", Values: ["running"] }),
  ).toEqual(["a4"]);
  expect(await pagesOf({ Name: "instance-id", Values: [launched[1]!] })).toEqual(["a2"]);
  expect(await pagesOf({ Name: "tag-key", Values: ["Other"] })).toEqual([""]);
  await expect(pagesOf({ Name: "kernel-id", Values: ["x"] })).rejects.toThrow("does not emulate");
});

test("the benchmark's store of secrets refuses a name twice, and lists by prefix in pages", async () => {
  const { secretsManager } = (await lightAccount()).account;
  const create = (Name: string) => secretsManager.createSecret({ Name, SecretString: "data" });
  for (const name of ["a/1", "b/1", "a/2", "a/3", "a/4"]) await create(name);
  await expect(create("a/1")).rejects.toMatchObject({ name: "ResourceExistsException" });
  await secretsManager.deleteSecret({ SecretId: "a/2", ForceDeleteWithoutRecovery: true });

  const list = (NextToken?: string) =>
    secretsManager.listSecrets({
      Filters: [{ Key: "name", Values: ["a/"] }],
      MaxResults: 2,
      NextToken,
    });
  const first = await list();
  const second = await list(first.NextToken);
  const names = [first, second].map(({ SecretList }) => SecretList!.map(({ Name }) => Name));
  expect([names, second.NextToken]).toEqual([[["a/1", "a/3"], ["a/4"]], undefined]);
});
