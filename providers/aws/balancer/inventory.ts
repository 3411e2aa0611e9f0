import {
  DeleteLoadBalancerCommand,
  DeleteTargetGroupCommand,
  DescribeLoadBalancerAttributesCommand,
  DescribeLoadBalancersCommand,
  DescribeTagsCommand,
  DescribeTargetGroupAttributesCommand,
  type Listener,
  type LoadBalancer,
  paginateDescribeListeners,
  type TargetGroup,
} from "@aws-sdk/client-elastic-load-balancing-v2";
import { tolerating } from "../../../src/cloud/errors.ts";
import type { Step } from "../../../src/cloud/plan.ts";
import { collect } from "../account/paging.ts";
import { removal } from "../removal.ts";
import type { Site } from "../site.ts";
import { isOwned, type Tagged, type Tags, tagsOf } from "../tags.ts";
import { balancerNameOf } from "./names.ts";
import { findTargetGroup } from "./targets.ts";

export const BALANCER = "balancer";
export const TARGET_GROUP = "target-group";

/** The API server's balancer, as far as it exists and is ours. */
export interface Front {
  balancer?: LoadBalancer & Tagged & { attributes: Tags };
  targetGroup?: TargetGroup & Tagged & { attributes: Tags };
  listener?: Listener & Tagged;
  /** Something that has one of our names and is not ours. */
  namesake?: string;
}

export async function readFront({ aws, cluster }: Site, port: number): Promise<Front> {
  const { elb: client } = aws;
  const byName = new DescribeLoadBalancersCommand({ Names: [balancerNameOf(cluster)] });
  const [reply, group] = await Promise.all([
    tolerating(/^LoadBalancerNotFound/, client.send(byName)),
    findTargetGroup(aws, cluster.id),
  ]);
  const balancer = reply?.LoadBalancers?.[0];
  const [LoadBalancerArn, TargetGroupArn] = [balancer?.LoadBalancerArn, group?.TargetGroupArn];
  if (!balancer && !group) return {};

  const [listeners, balancerAttributes, groupAttributes] = await Promise.all([
    balancer && collect(paginateDescribeListeners({ client }, { LoadBalancerArn }), "Listeners"),
    balancer && client.send(new DescribeLoadBalancerAttributesCommand({ LoadBalancerArn })),
    group && client.send(new DescribeTargetGroupAttributesCommand({ TargetGroupArn })),
  ]);
  const listener = listeners?.find(({ Port }) => Port === port);
  const ResourceArns = [LoadBalancerArn, TargetGroupArn, listener?.ListenerArn].filter(
    (arn) => arn !== undefined,
  );
  const { TagDescriptions = [] } = await client.send(new DescribeTagsCommand({ ResourceArns }));
  const tagged = (arn: string | undefined): Tagged => ({
    Tags: TagDescriptions.find(({ ResourceArn }) => ResourceArn === arn)?.Tags,
  });

  const front: Front = {};
  if (group && isOwned(tagged(TargetGroupArn), cluster.id)) {
    const attributes = tagsOf({ Tags: groupAttributes?.Attributes });
    front.targetGroup = { ...group, ...tagged(TargetGroupArn), attributes };
  } else if (group) {
    front.namesake = `target group ${group.TargetGroupName}`;
  }
  if (balancer && isOwned(tagged(LoadBalancerArn), cluster.id)) {
    const attributes = tagsOf({ Tags: balancerAttributes?.Attributes });
    front.balancer = { ...balancer, ...tagged(LoadBalancerArn), attributes };
    front.listener = listener && { ...listener, ...tagged(listener.ListenerArn) };
  } else if (balancer) {
    front.namesake = `load balancer ${balancer.LoadBalancerName}`;
  }
  return front;
}

/** Listeners go with their balancer. */
export function planFrontRemoval({ aws }: Site, { balancer, targetGroup }: Front): Step[] {
  const steps: Step[] = [];
  if (balancer) {
    const { LoadBalancerArn, LoadBalancerName } = balancer;
    const summary = `delete load balancer ${LoadBalancerName}`;
    const action = "elasticloadbalancing:DeleteLoadBalancer";
    steps.push(
      removal({ key: BALANCER, summary, action, slow: true }, () =>
        aws.elb.send(new DeleteLoadBalancerCommand({ LoadBalancerArn })),
      ),
    );
  }
  if (targetGroup) {
    const { TargetGroupArn, TargetGroupName } = targetGroup;
    const summary = `delete target group ${TargetGroupName}`;
    const action = "elasticloadbalancing:DeleteTargetGroup";
    steps.push(
      removal({ key: TARGET_GROUP, needs: [BALANCER], summary, action }, () =>
        aws.elb.send(new DeleteTargetGroupCommand({ TargetGroupArn })),
      ),
    );
  }
  return steps;
}
