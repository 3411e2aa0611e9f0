import { expect, test } from "vitest";
import { joinData, newToken } from "../../sandbox/capi/bootstrap-data.ts";
import { awsPoolWorld } from "../../support/aws-pool-world.ts";
import { awsMachinePool } from "../../support/aws-world.ts";

type Setting = Awaited<ReturnType<typeof awsPoolWorld>>;

/** Rotates the token, holds `first` until `second` has been answered, and does `meanwhile` in between. */
async function rotateWithReadsSwapped(
  { world, gateway, record }: Setting,
  [first, second]: [string, string],
  meanwhile?: () => Promise<unknown>,
) {
  const { calls } = record();
  let held = false;
  gateway.intercept(async ({ action }) => {
    if (action !== first || held) return undefined;
    held = true;
    await expect.poll(() => calls(second), { timeout: 60_000 }).toHaveLength(1);
    await meanwhile?.();
    return undefined;
  });
  await world.setData("pool", joinData(newToken()));
  await world.quiet();
  return calls;
}

const TEMPLATE_READS: [string, string] = [
  "DescribeLaunchTemplates",
  "DescribeLaunchTemplateVersions",
];
const GROUP_READS: [string, string] = ["DescribeInstanceRefreshes", "DescribeAutoScalingGroups"];

test.for([TEMPLATE_READS, GROUP_READS])(
  "for a new token, %s and %s are sent side by side, once each",
  async (reads) => {
    const calls = await rotateWithReadsSwapped(await awsPoolWorld(), reads);
    const counts = [...reads, "CreateLaunchTemplateVersion"].map((each) => calls(each).length);
    expect(counts).toEqual([1, 1, 1]);
  },
);

test("a version that is written between the two reads of a template is seen", async () => {
  const setting = await awsPoolWorld();
  const { launchTemplateID } = (await setting.world.get(awsMachinePool, "pool")).status;
  await rotateWithReadsSwapped(setting, TEMPLATE_READS, () =>
    setting.aws.ec2.createLaunchTemplateVersion({
      LaunchTemplateId: launchTemplateID,
      SourceVersion: "1",
      LaunchTemplateData: { Monitoring: { Enabled: true } },
    }),
  );
  const { status } = await setting.world.get(awsMachinePool, "pool");
  expect(status.launchTemplateVersion).toBe("3");
  expect(await setting.world.everythingShown()).toContain("write version 3 of launch template");
});

test("a group is read again after a refresh that began between its two reads", async () => {
  const setting = await awsPoolWorld();
  const calls = await rotateWithReadsSwapped(setting, GROUP_READS, () =>
    setting.aws.autoScaling.startInstanceRefresh({ AutoScalingGroupName: "pool" }),
  );
  const actions = calls().map(({ action }) => action);
  const beforeTheWrite = actions.slice(0, actions.indexOf("CreateLaunchTemplateVersion"));
  expect(beforeTheWrite.filter((action) => action === GROUP_READS[1])).toHaveLength(2);
});
