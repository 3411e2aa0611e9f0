import { type ClusterScope, ReconcileError, waiting } from "#provider-sdk";
import type { AWSClusterSpec } from "../../api/cluster.ts";
import type { Account } from "../../client/account.ts";
import type { ClusterContext, Targets } from "../../context.ts";
import type { Tagged } from "../../ownership/tags.ts";
import { type Listed, listV2 } from "./listing.ts";
import * as nlb from "./nlb.ts";
import { type KnownGroups, readTargetGroups } from "./nlb-targets.ts";
import { loadBalancersOf } from "./planned.ts";
import type { LoadBalancerState } from "./state.ts";

/** Chooses between the kinds of load balancer. */

const classic = (): Promise<typeof import("./classic.ts")> => import("./classic.ts");

export function readLoadBalancers(ctx: ClusterContext): Promise<LoadBalancerState[]> {
  return Promise.all(
    loadBalancersOf(ctx.cluster).map(async (planned) =>
      (planned.type === "classic" ? await classic() : nlb).readLoadBalancer(ctx, planned),
    ),
  );
}

/** The load balancer that has the name of the cluster's primary one, whoever it belongs to. */
export async function findByName({
  aws,
  cluster,
}: ClusterContext): Promise<
  | (Tagged & { DNSName?: string; AvailabilityZones?: (string | { ZoneName?: string })[] })
  | undefined
> {
  const [primary] = loadBalancersOf(cluster);
  return primary && (primary.type === "classic" ? await classic() : nlb).find(aws, primary.name);
}

export async function readTargets(
  aws: Account,
  cluster: ClusterScope<AWSClusterSpec>,
  known: KnownGroups,
): Promise<Targets> {
  const planned = loadBalancersOf(cluster);
  const [[main, ...others] = [], secondary = []] = await Promise.all(
    planned.map(async (each): Promise<[string, Targets][]> => {
      if (each.type !== "classic") return readTargetGroups(aws, cluster, each, known);
      const targets = await (await classic()).readTargets(aws, each.name);
      return targets ? [[each.name, targets]] : [];
    }),
  );
  if (main) return { ...main[1], besides: new Map([...others, ...secondary]) };
  throw new ReconcileError(
    waiting("WaitingForCluster", `there is no load balancer ${planned[0]?.name} to join`),
  );
}

export async function listLoadBalancers(
  aws: Account,
  vpcIds: readonly string[],
): Promise<Listed[]> {
  const { listClassic } = await classic();
  return (await Promise.all([listClassic(aws, vpcIds), listV2(aws, vpcIds)])).flat();
}
