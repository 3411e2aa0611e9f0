import { isDeepStrictEqual } from "node:util";
import { tolerating } from "#provider-sdk";
import {
  type AutoScalingGroup,
  DescribeAutoScalingGroupsCommand,
  DescribeInstanceRefreshesCommand,
  type InstanceRefresh,
} from "@aws-sdk/client-auto-scaling";
import {
  type LaunchTemplate,
  type LaunchTemplateVersion,
  paginateDescribeLaunchTemplateVersions,
} from "@aws-sdk/client-ec2";
import type { Account } from "../../client/account.ts";
import { collect, describeLaunchTemplates, exactly } from "../../client/describe.ts";
import type { PoolParts } from "../../context.ts";

/**
 * A template and a group take two calls each, in order. A new token waits for them, so they go side by
 * side if the pool has been read before, and the second is repeated only if the order could have mattered.
 */

/** Newest first. */
async function versionsOf(
  { ec2: client }: Account,
  { LaunchTemplateId }: LaunchTemplate,
): Promise<LaunchTemplateVersion[]> {
  const pages = paginateDescribeLaunchTemplateVersions(
    { client, pageSize: 200 },
    { LaunchTemplateId },
  );
  const versions = await collect(pages, "LaunchTemplateVersions");
  return versions.toSorted((a, b) => b.VersionNumber! - a.VersionNumber!);
}

export async function readTemplate(
  aws: Account,
  name: string,
  last: LaunchTemplate | undefined,
): Promise<Pick<PoolParts, "template" | "versions">> {
  const [[template], early] = await Promise.all([
    describeLaunchTemplates(aws.ec2, [exactly("launch-template-name", name)]),
    last && tolerating(/NotFound/, versionsOf(aws, last)),
  ]);
  if (!template) return { versions: [] };
  const isCurrent =
    template.LaunchTemplateId === last?.LaunchTemplateId &&
    template.LatestVersionNumber === early?.[0]?.VersionNumber;
  return { template, versions: early && isCurrent ? early : await versionsOf(aws, template) };
}

export async function readGroup(
  { autoScaling }: Account,
  name: string,
  lastRefreshes: InstanceRefresh[] | undefined,
): Promise<Pick<PoolParts, "group" | "refreshes">> {
  const describeGroup = async (): Promise<AutoScalingGroup | undefined> => {
    const byName = new DescribeAutoScalingGroupsCommand({ AutoScalingGroupNames: [name] });
    return (await autoScaling.send(byName)).AutoScalingGroups?.[0];
  };
  const history = new DescribeInstanceRefreshesCommand({
    AutoScalingGroupName: name,
    MaxRecords: 10,
  });
  const [reply, early] = await Promise.all([
    tolerating(/^ValidationError/, autoScaling.send(history)),
    lastRefreshes && describeGroup(),
  ]);
  const refreshes = reply?.InstanceRefreshes ?? [];
  // A refresh that has ended must never be paired with the instances that it replaced.
  const group = isDeepStrictEqual(refreshes, lastRefreshes) ? early : await describeGroup();
  return { group, refreshes };
}
