import {
  type ClusterScope,
  type MissingPermission,
  type Poll,
  type SharedRead,
  unlessBrief,
} from "#provider-sdk";
import type {
  AutoScalingGroup,
  InstanceRefresh,
  LifecycleHook,
} from "@aws-sdk/client-auto-scaling";
import type {
  Address,
  Host,
  Instance,
  LaunchTemplate,
  LaunchTemplateVersion,
  SecurityGroup,
  Subnet,
} from "@aws-sdk/client-ec2";
import type { AWSClusterSpec } from "./api/cluster.ts";
import type { Account } from "./client/account.ts";
import type { ApiCall } from "./client/api-call.ts";
import type { BuildReads } from "./client/build-reads.ts";
import type { LifecycleActions } from "./client/lifecycle-actions.ts";
import type { Resolves } from "./client/dns.ts";
import type { Tagged } from "./ownership/tags.ts";

/** One cluster in one account and region: what every driver starts from. */
export interface ClusterContext {
  aws: Account;
  cluster: ClusterScope<AWSClusterSpec>;
  spec: AWSClusterSpec;
  reads: SharedReads;
  /** Unset where an endpoint stands in for AWS, since no DNS knows the names that it gives. */
  resolves?: Resolves;
}

export interface Placement {
  subnets: Subnet[];
  groups: SecurityGroup[];
}

export interface PoolParts {
  template?: LaunchTemplate;
  /** Newest first. */
  versions: LaunchTemplateVersion[];
  group?: AutoScalingGroup;
  /** Newest first. */
  refreshes: InstanceRefresh[];
  /** Read only for a pool that has, or had, some of its own. Unset if that is not permitted. */
  hooks: LifecycleHook[] | undefined;
}

/** Reads that all of a cluster's machines and pools share, however many there are. */
export interface SharedReads {
  /** Terminated instances are listed too, for about an hour. */
  instances: SharedRead<Instance[]>;
  /** From `instances`, which a poll renews for all the clusters of the account at once. */
  polledInstances(poll: Poll | undefined, recentMs: number, subject?: string): Promise<Instance[]>;
  /** By name: each pool as it was last read in full. */
  pools: Map<string, PoolParts>;
  /** Every reconcile of the cluster renews it. */
  placement: SharedRead<Placement>;
  targets: SharedRead<Targets>;
  /** The Elastic IPs that have the cluster's name, CAPA's among them. */
  addresses: SharedRead<Address[]>;
  /** The cluster's dedicated hosts. */
  hosts: SharedRead<Host[]>;
  buildReads: BuildReads;
  lifecycleActions: LifecycleActions;
}

/** How old a shared read may be and still stand for the present. */
export const RECENT_MS = 4000;
export const PLACEMENT_MAX_AGE_MS = 10 * 60_000;

export function lastPlacement({ cluster, reads }: ClusterContext): Promise<Placement> {
  return reads.placement.get(unlessBrief(cluster.poll, PLACEMENT_MAX_AGE_MS));
}

/** How often to look at what takes minutes, such as a gateway or a load balancer. */
export const SLOW_RECHECK_MS = 15_000;

/** The load balancer's members, without those that are draining, which have left. */
export interface Targets {
  registered: { id: string; serving: boolean }[];
  missingPermissions?: MissingPermission[];
  /** It is found by a name that a user can write, so they are read before a member is added. */
  readTags(): Promise<Tagged | undefined>;
  add(id: string): ApiCall;
  remove(id: string): ApiCall;
  /** Of a target group. */
  ipType?: string;
  /** The user made it for another port, so it may be there for somebody else's instances. */
  optional?: boolean;
  /** The target groups of the other listeners and of the secondary load balancer, by name. */
  besides?: Map<string, Targets>;
}
