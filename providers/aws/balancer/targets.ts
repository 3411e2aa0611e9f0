import {
  DescribeTargetGroupsCommand,
  DescribeTargetHealthCommand,
  type TargetGroup,
  type TargetHealthDescription,
} from "@aws-sdk/client-elastic-load-balancing-v2";
import { tolerating } from "../../../src/cloud/errors.ts";
import { Halt, waiting } from "../../../src/runtime/outcome.ts";
import type { Account } from "../account/account.ts";
import { targetGroupNameOf } from "./names.ts";

export interface Targets {
  groupArn: string;
  /** Without those that are draining, which have left. */
  registered: TargetHealthDescription[];
}

export async function findTargetGroup(
  aws: Account,
  clusterId: string,
): Promise<TargetGroup | undefined> {
  const command = new DescribeTargetGroupsCommand({ Names: [targetGroupNameOf(clusterId)] });
  return (await tolerating(/^TargetGroupNotFound/, aws.elb.send(command)))?.TargetGroups?.[0];
}

export async function readTargets(aws: Account, clusterId: string): Promise<Targets> {
  const groupArn = (await findTargetGroup(aws, clusterId))?.TargetGroupArn;
  if (!groupArn) throw new Halt(waiting("WaitingForCluster", "the cluster has no target group"));
  const reply = await aws.elb.send(new DescribeTargetHealthCommand({ TargetGroupArn: groupArn }));
  const registered = (reply.TargetHealthDescriptions ?? []).filter(
    ({ TargetHealth }) => !TargetHealth?.State?.endsWith("draining"),
  );
  return { groupArn, registered };
}
