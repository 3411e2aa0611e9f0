import { RECHECK_MS, ReconcileError, refuse, waiting, unlessBrief } from "#provider-sdk";
import type { EC2Client, Filter, Subnet } from "@aws-sdk/client-ec2";
import type { GroupRole, ResourceReference } from "../../api/common.ts";
import { isEdgeZone, isForPods } from "../../api/subnets.ts";
import { describeSecurityGroups, describeSubnets, exactly, inVpc } from "../../client/describe.ts";
import { type ClusterContext, lastPlacement, type Placement, RECENT_MS } from "../../context.ts";
import { ROLE_TAG, tagOf, withKey } from "../../ownership/tags.ts";
import { groupKey } from "../network/ingress.ts";
import { subnetKey } from "../network/layout.ts";
import { type PlacedSubnet, unmanagedSubnets } from "../network/unmanaged.ts";

/** Where in its cluster's network an instance goes, as the cloud tells it. */

const REFERENCE_MAX_AGE_MS = 2 * 60_000;

/** Looks again before it believes that a part of the cluster is missing. */
async function fromPlacement<T>(
  ctx: ClusterContext,
  what: string,
  pick: (placement: Placement) => T | undefined,
): Promise<T> {
  const picked = pick(await lastPlacement(ctx)) ?? pick(await ctx.reads.placement.get(RECENT_MS));
  if (picked !== undefined) return picked;
  throw new ReconcileError(
    waiting("WaitingForCluster", `the cluster has no ${what} yet`, 3 * RECHECK_MS),
  );
}

/**
 * Those for nodes, in the order of the cluster's spec. One in a Local or Wavelength Zone is among
 * them only if `zones` names its zone.
 */
export async function clusterSubnets(
  ctx: ClusterContext,
  zones: readonly string[] = [],
): Promise<PlacedSubnet[]> {
  return (await listedSubnets(ctx)).filter(
    ({ AvailabilityZone: zone }, index) =>
      !isForPods(ctx.spec.network?.subnets?.[index]?.tags) &&
      (!isEdgeZone(zone) || zones.includes(zone!)),
  );
}

/** One for each entry of the spec. */
async function listedSubnets(ctx: ClusterContext): Promise<PlacedSubnet[]> {
  const { cluster, spec } = ctx;
  const unmanaged =
    cluster.external || (spec.network?.vpc?.id && (await lastPlacement(ctx)).subnets.length === 0);
  if (unmanaged) return unmanagedSubnets(ctx);
  const given = spec.network?.subnets ?? [];
  const own = await fromPlacement(ctx, "complete set of subnets", ({ subnets }) => {
    const listed = given.flatMap((each) => withKey(subnets, subnetKey(each)) ?? []);
    return given.length > 0 && listed.length === given.length ? listed : undefined;
  });
  return own.map((subnet) => ({ ...subnet, isPublic: tagOf(subnet, ROLE_TAG) === "public" }));
}

function filtersOf(
  ctx: ClusterContext,
  idFilter: string,
  { id, filters = [] }: ResourceReference,
): Filter[] {
  const vpcId = ctx.spec.network?.vpc?.id;
  return [
    ...(vpcId ? [inVpc(vpcId)] : []),
    ...(id ? [exactly(idFilter, id)] : []),
    // Wildcards are the user's to use here.
    ...filters.map(({ name, values }) => ({ Name: name, Values: values })),
  ];
}

function findReferenced<T>(
  { aws, cluster }: ClusterContext,
  describe: (ec2: EC2Client, filters: Filter[]) => Promise<T[]>,
  filters: Filter[],
  path: string,
): Promise<T[]> {
  return aws.lookUp([path, filters], unlessBrief(cluster.poll, REFERENCE_MAX_AGE_MS), async () => {
    const found = await describe(aws.ec2, filters);
    if (found.length === 0) refuse("InvalidSpec", `${path} matches nothing in the cluster's VPC`);
    return found;
  });
}

export async function subnetsMatching(
  ctx: ClusterContext,
  reference: ResourceReference,
  path: string,
): Promise<Subnet[]> {
  const filters = filtersOf(ctx, "subnet-id", reference);
  const found = await findReferenced(ctx, describeSubnets, filters, path);
  return found.toSorted((a, b) => (a.SubnetId! < b.SubnetId! ? -1 : 1));
}

export async function groupsMatching(
  ctx: ClusterContext,
  reference: ResourceReference,
  path: string,
): Promise<string[]> {
  const filters = filtersOf(ctx, "group-id", reference);
  const groups = await findReferenced(ctx, describeSecurityGroups, filters, path);
  return groups.map(({ GroupId }) => GroupId!);
}

interface GroupRequest {
  controlPlane: boolean;
  overrides?: Record<string, string>;
  additional: ResourceReference[] | undefined;
  path: string;
}

/** The cluster's groups for the role, and those that the spec adds; sorted. */
export async function securityGroupIds(
  ctx: ClusterContext,
  wanted: GroupRequest,
): Promise<string[]> {
  const { controlPlane, overrides, additional = [], path } = wanted;
  const roles: GroupRole[] = controlPlane ? ["node", "lb", "controlplane"] : ["node", "lb"];
  const ids: string[] = [];
  for (const role of roles) {
    const [own, shared] = [overrides?.[role], ctx.spec.network?.securityGroupOverrides?.[role]];
    const pick = ({ groups }: Placement): string | undefined =>
      withKey(groups, groupKey(role))?.GroupId;
    if (own)
      ids.push(
        ...(await groupsMatching(ctx, { id: own }, `${path}.securityGroupOverrides.${role}`)),
      );
    else if (shared) ids.push(shared);
    else if (!ctx.cluster.external)
      ids.push(await fromPlacement(ctx, `${role} security group`, pick));
  }
  for (const [index, reference] of additional.entries()) {
    ids.push(
      ...(await groupsMatching(ctx, reference, `${path}.additionalSecurityGroups[${index}]`)),
    );
  }
  return [...new Set(ids)].toSorted();
}
