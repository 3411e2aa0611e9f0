import { type ClusterScope, JointListing, namesAnotherOwner, SharedRead } from "#provider-sdk";
import type { Instance } from "@aws-sdk/client-ec2";
import type { AWSClusterSpec } from "../api/cluster.ts";
import type { Account } from "../client/account.ts";
import { BuildReads } from "../client/build-reads.ts";
import { MAX_FILTER_VALUES } from "../client/instances.ts";
import { LifecycleActions } from "../client/lifecycle-actions.ts";
import {
  describeAddresses,
  describeInstances,
  describeSecurityGroups,
  describeSubnets,
} from "../client/describe.ts";
import type { SharedReads } from "../context.ts";
import { ownedBy, ownerTagsOf, taggedWithName, withoutOthers } from "../ownership/tags.ts";
import { listHosts } from "../services/instance/dedicated-host.ts";
import { readTargets } from "../services/load-balancer/by-type.ts";
import type { KnownGroups } from "../services/load-balancer/nlb-targets.ts";

export function jointListingOf({ ec2, clock }: Account): JointListing<Instance> {
  return new JointListing(clock, {
    mostNames: MAX_FILTER_VALUES,
    list: (ids) => describeInstances(ec2, ownedBy(...ids)),
    namesOf: (instance) => [ownerTagsOf(instance).id],
  });
}

export function sharedReadsOf(
  aws: Account,
  cluster: ClusterScope<AWSClusterSpec>,
  listing: JointListing<Instance>,
): SharedReads {
  const { ec2, clock } = aws;
  const owned = ownedBy(cluster.id);
  const listInstances = listing.loaderOf(cluster.id);
  const instances = new SharedRead(clock, () => withoutOthers(cluster, listInstances()));
  const keeps = (instance: Instance): boolean => !namesAnotherOwner(ownerTagsOf(instance), cluster);
  const part = { name: cluster.id, read: instances, keeps };
  const targetGroups: KnownGroups = new Map();
  return {
    instances,
    polledInstances: (poll, recentMs, subject) => listing.get(part, poll, recentMs, subject),
    pools: new Map(),
    targets: new SharedRead(clock, () => readTargets(aws, cluster, targetGroups)),
    addresses: new SharedRead(clock, () => describeAddresses(ec2, [taggedWithName(cluster)])),
    hosts: new SharedRead(clock, () => listHosts(aws, cluster)),
    buildReads: new BuildReads(clock),
    lifecycleActions: new LifecycleActions(clock),
    placement: new SharedRead(clock, async () => {
      const [subnets, groups] = await Promise.all([
        withoutOthers(cluster, describeSubnets(ec2, owned)),
        withoutOthers(cluster, describeSecurityGroups(ec2, owned)),
      ]);
      return { subnets, groups };
    }),
  };
}
