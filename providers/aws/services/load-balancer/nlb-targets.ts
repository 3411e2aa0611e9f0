import { type ClusterScope, refuse, tolerating } from "#provider-sdk";
import {
  DeregisterTargetsCommand,
  DescribeTargetHealthCommand,
  paginateDescribeTargetGroups,
  RegisterTargetsCommand,
  type RegisterTargetsInput,
  type TargetGroup,
} from "@aws-sdk/client-elastic-load-balancing-v2";
import type { Account } from "../../client/account.ts";
import { apiCall } from "../../client/api-call.ts";
import { collect } from "../../client/describe.ts";
import type { Targets } from "../../context.ts";
import { mayBeOurs } from "../../ownership/capa-tags.ts";
import { isOwned, type Tagged } from "../../ownership/tags.ts";
import { find, findTargetGroup, forwardedTargetGroup, readTags } from "./nlb.ts";
import type { PlannedLoadBalancer } from "./planned.ts";
import { isUnmanaged } from "./state.ts";

/** The members of a network load balancer. */

/** Nothing is taken over for a cluster that somebody else manages, so there its name has to do. */
function mayFill(cluster: ClusterScope, planned: PlannedLoadBalancer, found: Tagged): boolean {
  if (cluster.external && mayBeOurs(cluster, found)) return true;
  return isOwned(found, cluster) || isUnmanaged(planned, found);
}

/** On a load balancer that the user made, the group that the API server's port forwards to. */
async function unmanagedTargetGroup(
  aws: Account,
  cluster: ClusterScope,
  planned: PlannedLoadBalancer,
): Promise<TargetGroup | undefined> {
  const { name, spec, listeners } = planned;
  const found = spec.name ? await find(aws, name) : undefined;
  if (!found || !mayFill(cluster, planned, found)) return undefined;
  const group = await forwardedTargetGroup(aws, name, listeners[0].port);
  if (group && group.TargetType !== "instance") {
    const what = `target group ${group.TargetGroupName} of load balancer ${name}`;
    refuse("InvalidSpec", `${what} must have the target type instance, not ${group.TargetType}`);
  }
  return group;
}

async function targetsOf(aws: Account, group: TargetGroup): Promise<Targets> {
  const { TargetGroupArn, Port, IpAddressType: ipType = "ipv4" } = group;
  const { elb } = aws;
  const reply = await elb.send(new DescribeTargetHealthCommand({ TargetGroupArn }));
  const input = (Id: string): RegisterTargetsInput => ({ TargetGroupArn, Targets: [{ Id, Port }] });
  return {
    registered: (reply.TargetHealthDescriptions ?? [])
      // One that is "unhealthy.draining" has failed its checks, and is still registered.
      .filter(({ TargetHealth }) => TargetHealth?.State !== "draining")
      .map(({ Target, TargetHealth }) => ({
        id: Target!.Id!,
        serving: TargetHealth?.State === "healthy",
      })),
    ipType,
    readTags: () => readTags(aws, TargetGroupArn!),
    add: (id) => apiCall(elb, RegisterTargetsCommand, input(id)),
    remove: (id) => apiCall(elb, DeregisterTargetsCommand, input(id)),
  };
}

/** By the name of a load balancer: a target group for each of its listeners, as they were last found. */
export type KnownGroups = Map<string, TargetGroup[]>;

/** By name, the API server's first. There are none while that one is missing. */
export async function readTargetGroups(
  aws: Account,
  cluster: ClusterScope,
  planned: PlannedLoadBalancer,
  known: KnownGroups,
): Promise<[string, Targets][]> {
  const read = (groups: TargetGroup[], optional = false): Promise<[string, Targets][]> =>
    Promise.all(
      groups.map(async (each): Promise<[string, Targets]> => [
        each.TargetGroupName!,
        { ...(await targetsOf(aws, each)), optional },
      ]),
    );
  // A group's name, port and address type never change, so it is looked up again only once it is gone.
  const last = known.get(planned.name);
  const ofLast = last && (await tolerating(/^TargetGroupNotFound/, read(last)));
  if (ofLast) return ofLast;

  const own = await Promise.all(
    planned.listeners.map(({ groupName }) => findTargetGroup(aws, { Names: [groupName] })),
  );
  const found = own.filter((each) => each !== undefined);
  if (found.length === own.length) known.set(planned.name, found);
  else known.delete(planned.name);
  if (own[0]) return read(found);
  const group = await unmanagedTargetGroup(aws, cluster, planned);
  if (!group) return [];

  // A target group belongs to one load balancer at most.
  const LoadBalancerArn = group.LoadBalancerArns?.[0];
  const pages = paginateDescribeTargetGroups({ client: aws.elb }, { LoadBalancerArn });
  // Another group for the API server's port is another cluster's, even while it is empty.
  const others = (LoadBalancerArn ? await collect(pages, "TargetGroups") : []).filter(
    ({ Port, TargetType }) => TargetType === "instance" && Port !== group.Port,
  );
  return [...(await read([group])), ...(await read(others, true))];
}
