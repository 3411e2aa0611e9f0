import {
  DeregisterTargetsCommand,
  DescribeLoadBalancerAttributesCommand,
  DescribeLoadBalancersCommand,
  DescribeTagsCommand,
  DescribeTargetGroupAttributesCommand,
  DescribeTargetGroupsCommand,
  DescribeTargetHealthCommand,
  type Listener,
  type LoadBalancer,
  paginateDescribeListeners,
  RegisterTargetsCommand,
  type RegisterTargetsInput,
  type TargetGroup,
} from "@aws-sdk/client-elastic-load-balancing-v2";
import { tolerating } from "../../../src/cloud/errors.ts";
import type { ClusterScope } from "../../../src/cloud/provider.ts";
import { refuse } from "../../../src/runtime/outcome.ts";
import type { Account } from "../account/account.ts";
import { collect } from "../account/paging.ts";
import type { AWSClusterSpec } from "../api/cluster.ts";
import type { Site } from "../site.ts";
import { isOwned, type Tagged, tagsOf } from "../tags.ts";
import { BALANCER, type Front, type Targets, tenureOf } from "./front.ts";
import { balancerNameOf, portOf, targetGroupNameOf } from "./names.ts";
import { BALANCER_STATE, isActive, type NlbParts, planNlb, TARGET_GROUP } from "./nlb-plan.ts";

/** Reading a network balancer and its target group. */

const UNREADABLE_ATTRIBUTES = {
  permission: "elasticloadbalancing:DescribeTargetGroupAttributes",
  effect: "drift in the target group's attributes is not repaired",
};

async function findBalancer({ elb }: Account, name: string): Promise<LoadBalancer | undefined> {
  const command = new DescribeLoadBalancersCommand({ Names: [name] });
  return (await tolerating(/^LoadBalancerNotFound/, elb.send(command)))?.LoadBalancers?.[0];
}

async function findTargetGroup(
  { elb }: Account,
  which: { Names: string[] } | { TargetGroupArns: string[] },
): Promise<TargetGroup | undefined> {
  const command = new DescribeTargetGroupsCommand(which);
  return (await tolerating(/^TargetGroupNotFound/, elb.send(command)))?.TargetGroups?.[0];
}

async function findListener(
  { elb: client }: Account,
  { LoadBalancerArn }: LoadBalancer,
  port: number,
): Promise<Listener | undefined> {
  const pages = paginateDescribeListeners({ client }, { LoadBalancerArn });
  return (await collect(pages, "Listeners")).find(({ Port }) => Port === port);
}

/** Whoever they belong to. */
async function readParts(
  { aws, cluster }: Site,
  balancer: LoadBalancer | undefined,
  port: number,
): Promise<NlbParts> {
  const { elb: client } = aws;
  const group = await findTargetGroup(aws, { Names: [targetGroupNameOf(cluster)] });
  if (!balancer && !group) return {};
  const [LoadBalancerArn, TargetGroupArn] = [balancer?.LoadBalancerArn, group?.TargetGroupArn];
  const [listener, balancerAttributes, groupAttributes] = await Promise.all([
    balancer && findListener(aws, balancer, port),
    balancer && client.send(new DescribeLoadBalancerAttributesCommand({ LoadBalancerArn })),
    group &&
      tolerating(
        /^AccessDenied/,
        client.send(new DescribeTargetGroupAttributesCommand({ TargetGroupArn })),
      ),
  ]);
  const ResourceArns = [LoadBalancerArn, TargetGroupArn, listener?.ListenerArn].filter(
    (arn) => arn !== undefined,
  );
  const { TagDescriptions = [] } = await client.send(new DescribeTagsCommand({ ResourceArns }));
  const tagged = (arn: string | undefined): Tagged => ({
    Tags: TagDescriptions.find(({ ResourceArn }) => ResourceArn === arn)?.Tags,
  });
  return {
    balancer: balancer && {
      ...balancer,
      ...tagged(LoadBalancerArn),
      attributes: tagsOf({ Tags: balancerAttributes?.Attributes }),
    },
    targetGroup: group && {
      ...group,
      ...tagged(TargetGroupArn),
      attributes: groupAttributes && tagsOf({ Tags: groupAttributes.Attributes }),
    },
    listener: listener && { ...listener, ...tagged(listener.ListenerArn) },
  };
}

export async function readFront(site: Site, port: number): Promise<Front> {
  const { aws, cluster, reads } = site;
  const name = balancerNameOf(cluster);
  const latest = await reads.survey.read([BALANCER, BALANCER_STATE], "", () =>
    findBalancer(aws, name),
  );
  const found = await reads.survey.read(
    [BALANCER, TARGET_GROUP],
    latest?.LoadBalancerArn ?? "",
    () => readParts(site, latest, port),
  );
  const balancer = found.balancer && { ...found.balancer, ...latest };
  const tenure = balancer && tenureOf(site, balancer);
  const ours: NlbParts = {
    ...(tenure === "ours" && { balancer, listener: found.listener }),
    ...(isOwned(found.targetGroup, cluster.id) && { targetGroup: found.targetGroup }),
  };
  const strayGroup = !ours.targetGroup && found.targetGroup?.TargetGroupName;
  const namesake = tenure === "namesake" && `load balancer ${name}`;
  return {
    balancer:
      balancer && !namesake
        ? {
            name,
            arn: balancer.LoadBalancerArn,
            dnsName: balancer.DNSName!,
            scheme: balancer.Scheme,
            vpcId: balancer.VpcId,
            zones: (balancer.AvailabilityZones ?? []).map(({ ZoneName }) => ZoneName!),
            active: isActive(balancer),
            listens: found.listener !== undefined,
            borrowed: tenure === "borrowed",
          }
        : undefined,
    namesake: namesake || (strayGroup ? `target group ${strayGroup}` : undefined),
    occupant: balancer && { dnsName: balancer.DNSName!, vpcId: balancer.VpcId },
    forwardsElsewhere: ours.listener && !ours.targetGroup,
    lacks: ours.targetGroup && !ours.targetGroup.attributes ? [UNREADABLE_ATTRIBUTES] : [],
    ids: {
      [BALANCER]: ours.balancer?.LoadBalancerArn,
      [TARGET_GROUP]: ours.targetGroup?.TargetGroupArn,
    },
    parts: Object.values(ours).filter((part) => part !== undefined),
    plan: (blueprint) => planNlb(blueprint, ours),
  };
}

export async function forwardedTargetGroup(
  aws: Account,
  balancerName: string,
  port: number,
): Promise<TargetGroup | undefined> {
  const balancer = await findBalancer(aws, balancerName);
  const listener = balancer && (await findListener(aws, balancer, port));
  const { TargetGroupArn, ForwardConfig } = listener?.DefaultActions?.[0] ?? {};
  const arn = TargetGroupArn ?? ForwardConfig?.TargetGroups?.[0]?.TargetGroupArn;
  return arn ? findTargetGroup(aws, { TargetGroupArns: [arn] }) : undefined;
}

/** On a balancer that the user made, the group that the API server's port forwards to. */
async function borrowedTargetGroup(
  aws: Account,
  cluster: ClusterScope<AWSClusterSpec>,
): Promise<TargetGroup | undefined> {
  const name = cluster.object.spec.controlPlaneLoadBalancer?.name;
  const group = name ? await forwardedTargetGroup(aws, name, portOf(cluster)) : undefined;
  if (group && group.TargetType !== "instance") {
    const what = `target group ${group.TargetGroupName} of load balancer ${name}`;
    refuse("InvalidSpec", `${what} must have the target type instance, not ${group.TargetType}`);
  }
  return group;
}

export async function readTargets(
  aws: Account,
  cluster: ClusterScope<AWSClusterSpec>,
): Promise<Targets | undefined> {
  const group =
    (await findTargetGroup(aws, { Names: [targetGroupNameOf(cluster)] })) ??
    (await borrowedTargetGroup(aws, cluster));
  if (!group) return undefined;
  const { TargetGroupArn, Port } = group;
  const reply = await aws.elb.send(new DescribeTargetHealthCommand({ TargetGroupArn }));
  const input = (Id: string): RegisterTargetsInput => ({ TargetGroupArn, Targets: [{ Id, Port }] });
  return {
    registered: (reply.TargetHealthDescriptions ?? [])
      .filter(({ TargetHealth }) => !TargetHealth?.State?.endsWith("draining"))
      .map(({ Target, TargetHealth }) => ({
        id: Target!.Id!,
        serving: TargetHealth?.State === "healthy",
      })),
    actions: { add: "RegisterTargets", remove: "DeregisterTargets" },
    add: (id) => aws.elb.send(new RegisterTargetsCommand(input(id))),
    remove: (id) => aws.elb.send(new DeregisterTargetsCommand(input(id))),
  };
}
