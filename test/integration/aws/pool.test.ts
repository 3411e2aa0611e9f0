import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { machinePools } from "../../../src/capi/core.ts";
import { POLL_MS } from "../../../src/controllers/shared/scope.ts";
import { secrets } from "../../../src/kube/objects.ts";
import { joinData, newToken } from "../../sandbox/capi/bootstrap-data.ts";
import { awsPoolWorld } from "../../support/aws-pool-world.ts";
import {
  awsClusterWorld,
  awsMachinePool,
  messageOf,
  POOL,
  WORKER,
} from "../../support/aws-world.ts";
import { MINUTE } from "../../support/world.ts";

const providerIds = (ids: string[]) => ids.map((id) => `aws:///us-east-1a/${id}`);

test("field case 12, promise 1: a pool writes no template until its Secret holds data", async () => {
  const { world, aws, record } = await awsClusterWorld();
  const { writes } = record();
  await world.addPool("pool", POOL, { data: false });
  await world.untilReason(awsMachinePool, "pool", "BootstrapDataMissing");
  await world.setData("pool", " \n");
  await world.advance(MINUTE);
  expect(await world.condition(awsMachinePool, "pool", "BootstrapDataReady")).toMatchObject({
    reason: "BootstrapDataEmpty",
  });
  expect(writes()).toEqual([]);

  await world.setData("pool", "real data");
  await world.untilReady(awsMachinePool, "pool");
  expect(await aws.templateVersions("pool")).toMatchObject([{ userData: "real data" }]);
  const group = await aws.group("pool");
  expect(group).toMatchObject({
    LaunchTemplate: { Version: "$Latest" },
    MinSize: 0,
    MaxSize: 10,
    DesiredCapacity: 2,
  });
  expect(await world.get(awsMachinePool, "pool")).toMatchObject({
    spec: {
      providerID: group!.AutoScalingGroupARN,
      providerIDList: providerIds(await aws.memberIds("pool")),
    },
    status: { ready: true, replicas: 2 },
  });
});

test("promise 1: with its Secret lost, a pool starts no rollout, but scales and heals on its last template", async () => {
  const { world, aws, writes, originals, setTemplate, liveTypes } = await awsPoolWorld(
    {},
    { data: "good data" },
  );
  await world.delete(secrets, "pool");
  await world.quiet();
  await setTemplate({ instanceType: "m5.large" });
  await world.patch(machinePools, "pool", { spec: { replicas: 3 } });
  await aws.ec2.terminateInstances({ InstanceIds: [originals[0]!] });
  await world.advance(3 * MINUTE);

  expect(writes()).toEqual(["UpdateAutoScalingGroup"]);
  expect(await liveTypes()).toEqual(["t3.large", "t3.large", "t3.large"]);
  const members = await aws.memberIds("pool");
  for (const id of members) expect((await aws.userDataOf(id)).toString()).toBe("good data");
  expect(await world.get(awsMachinePool, "pool")).toMatchObject({
    spec: { providerIDList: providerIds(members) },
    status: { ready: true, replicas: 3 },
  });
  expect(await world.condition(awsMachinePool, "pool")).toMatchObject({
    status: "False",
    reason: "BootstrapDataMissing",
  });
});

test("field case 10, promise 7: a rotated token reaches the template by its watch event, replaces no node, and versions stay bounded", async () => {
  const { world, aws, calls, originals } = await awsPoolWorld();
  const rotate = async () => {
    const token = newToken();
    await world.setData("pool", joinData(token));
    await world.quiet();
    expect((await aws.templateVersions("pool"))[0]!.userData).toContain(token);
    return token;
  };
  const start = world.clock.now();
  const token = await rotate();
  expect(world.clock.now(), "no timer has fired").toBe(start);

  await world.patch(machinePools, "pool", { spec: { replicas: 3 } });
  await world.advance(MINUTE);
  const added = (await aws.memberIds("pool")).filter((id) => !originals.includes(id));
  expect(added).toHaveLength(1);
  expect((await aws.userDataOf(added[0]!)).toString()).toContain(token);

  for (let count = 0; count < 5; count++) await rotate();
  await world.advance(MINUTE);
  const versions = await aws.templateVersions("pool");
  expect(
    versions.map(({ VersionNumber }) => VersionNumber),
    "newest two, in use, default",
  ).toEqual([7, 6, 2, 1]);
  expect(versions[0]!.LaunchTemplateData).toMatchObject({
    InstanceType: "t3.large",
    KeyName: "default",
  });
  expect([calls("StartInstanceRefresh"), await aws.memberIds("pool")]).toEqual([
    [],
    [...originals, ...added].toSorted(),
  ]);
  expect(await world.condition(awsMachinePool, "pool")).toMatchObject({ status: "True" });
});

test("tokens keep flowing while the rest of the spec cannot be written", async () => {
  const { world, aws, calls, setTemplate } = await awsPoolWorld();
  await setTemplate({ instanceType: "t9.galactic" });
  const token = newToken();
  await world.quiet();
  await world.setData("pool", joinData(token));
  await world.quiet();
  expect((await world.condition(awsMachinePool, "pool")).message).toMatch(
    /^spec\.awsLaunchTemplate\.instanceType: /,
  );
  expect((await aws.templateVersions("pool"))[0]).toMatchObject({
    userData: expect.stringContaining(token),
    LaunchTemplateData: { InstanceType: "t3.large" },
  });

  const renews = async () => {
    const next = newToken();
    await world.setData("pool", joinData(next));
    await world.until(async () => (await aws.templateVersions("pool"))[0]!.userData.includes(next));
    return next;
  };
  await setTemplate({ instanceType: "t3.large", additionalSecurityGroups: [{}] });
  await world.patch(awsMachinePool, "pool", { spec: { maxSize: 20 } });
  await world.untilReason(awsMachinePool, "pool", "InvalidSpec");
  await renews();
  expect(calls("UpdateAutoScalingGroup"), "nothing is taken from an invalid spec").toEqual([]);

  // An upgrade to a version that has no image.
  const upgrade = (version: string, name: string) => {
    const spec = { version, bootstrap: { configRef: { name }, dataSecretName: name } };
    return world.patch(machinePools, "pool", { spec: { template: { spec } } });
  };
  await world.addConfig("next");
  await world.setData("next", joinData());
  await upgrade("v1.99.0", "next");
  await setTemplate({ additionalSecurityGroups: null });
  expect(await messageOf(world, awsMachinePool, "pool")).toContain("has no x86_64 image");
  await renews();

  await upgrade("v1.34.3", "pool");
  await world.setData("pool", joinData(token, randomBytes(17_000).toString("base64")));
  await world.untilReason(awsMachinePool, "pool", "BootstrapDataTooLarge");
  expect([calls("CreateLaunchTemplateVersion").length, calls("StartInstanceRefresh")]).toEqual([
    3,
    [],
  ]);
});

test("an autoscaler's size is copied to the MachinePool, and never written back", async () => {
  const annotations = { "cluster.x-k8s.io/replicas-managed-by": "external-autoscaler" };
  const { world, aws, calls } = await awsPoolWorld({}, { annotations });
  await aws.autoScaling.updateAutoScalingGroup({
    AutoScalingGroupName: "pool",
    DesiredCapacity: 4,
  });
  await world.patch(awsMachinePool, "pool", { spec: { maxSize: 20 } });
  await world.advance(2 * MINUTE);
  expect((await world.get(machinePools, "pool")).spec.replicas).toBe(4);
  expect((await world.get(awsMachinePool, "pool")).spec.providerIDList).toHaveLength(4);
  expect(calls("UpdateAutoScalingGroup").map(({ params }) => params)).toEqual([
    { AutoScalingGroupName: "pool", MaxSize: "20" },
  ]);
});

test("a pinned version and a foreign version are repaired, and nothing rolls", async () => {
  const { world, aws, calls } = await awsPoolWorld({}, { data: "good data" });
  const { LaunchTemplateId } = (await aws.group("pool"))!.LaunchTemplate!;
  await aws.autoScaling.updateAutoScalingGroup({
    AutoScalingGroupName: "pool",
    LaunchTemplate: { LaunchTemplateId, Version: "1" },
  });
  await aws.ec2.createLaunchTemplateVersion({
    LaunchTemplateId,
    SourceVersion: "1",
    LaunchTemplateData: { UserData: "IA==" },
  });
  await world.advance(MINUTE);
  expect((await aws.group("pool"))!.LaunchTemplate!.Version).toBe("$Latest");
  expect((await aws.templateVersions("pool"))[0]).toMatchObject({
    VersionNumber: 3,
    userData: "good data",
  });
  expect(calls("StartInstanceRefresh")).toEqual([]);
});

test("failed launches, sizes out of bounds, unknown zones and name conflicts are reported", async () => {
  const { world, aws } = await awsClusterWorld();
  await aws.ec2.createLaunchTemplate({
    LaunchTemplateName: "taken",
    LaunchTemplateData: { InstanceType: "t3.nano" },
  });
  await world.addPool("keyless", { ...POOL, awsLaunchTemplate: { ...WORKER, sshKeyName: "lost" } });
  await world.addPool("crowded", { ...POOL, maxSize: 1 });
  await world.addPool("astray", { ...POOL, availabilityZones: ["us-east-1f"] });
  await world.addPool("taken", POOL);
  await world.advance(MINUTE);
  const expected = {
    keyless: ["LaunchFailed", "cannot launch an instance: The keypair"],
    crowded: ["InvalidSpec", "2 replicas are not within spec.minSize 0 and spec.maxSize 1"],
    astray: [
      "InvalidSpec",
      "spec.availabilityZones: the cluster has no fitting subnet in us-east-1f",
    ],
    taken: ["NameConflict", "launch template taken exists"],
  };
  for (const [name, [reason, message]] of Object.entries(expected)) {
    expect(await world.condition(awsMachinePool, name)).toMatchObject({
      reason,
      message: expect.stringContaining(message!),
    });
  }
  await world.delete(machinePools, "taken");
  await world.untilGone(machinePools, "taken");
  expect([
    (await aws.templateVersions("taken")).length,
    await aws.templateVersions("astray"),
  ]).toEqual([1, []]);
});

test("a template's name and version are reported, and hold nothing up", async () => {
  const { world, setTemplate, writes } = await awsPoolWorld();
  const applied = async (template: object) => {
    await setTemplate(template);
    await world.quiet();
    return world.condition(awsMachinePool, "pool", "FieldsApplied");
  };
  expect(await applied({ name: "pool" })).toMatchObject({ status: "True" });
  expect(await applied({ name: "other", versionNumber: 1 })).toMatchObject({
    reason: "FieldWithoutEffect",
    message: expect.stringMatching(/Template.name: .*Template.versionNumber: /),
  });
  expect([(await world.condition(awsMachinePool, "pool")).status, writes()]).toEqual(["True", []]);
});

test("a new token is read back at the next poll, and new data of another kind at once", async () => {
  const { world, record } = await awsPoolWorld();
  const readsAfter = async (work: () => Promise<unknown>) => {
    const { calls } = record();
    await work();
    await world.quiet();
    return calls("DescribeLaunchTemplateVersions").length;
  };
  expect(await readsAfter(() => world.setData("pool", joinData(newToken())))).toBe(1);
  expect((await world.get(awsMachinePool, "pool")).status.launchTemplateVersion).toBe("2");
  expect(await readsAfter(() => world.advance(POLL_MS))).toBe(1);
  expect(await readsAfter(() => world.setData("pool", "other data"))).toBe(2);
});
