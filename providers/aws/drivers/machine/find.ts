import { isDeleting, refuse } from "#provider-sdk";
import type { Instance } from "@aws-sdk/client-ec2";
import { findUnrecorded, inherits } from "../../adoption/machine.ts";
import { instanceIdOf, isAlive, withId } from "../../client/instances.ts";
import { type ClusterContext, RECENT_MS } from "../../context.ts";
import { isOwned, KEY_TAG, ownerTagsOf, tagOf } from "../../ownership/tags.ts";
import { type Machine, machineKey } from "../../services/instance/machine.ts";

/** The machine's own instance, if it has one. It refuses one that belongs to something else. */
export async function findMachineInstance(
  ctx: ClusterContext,
  machine: Machine,
): Promise<Instance | undefined> {
  const { aws, cluster, reads } = ctx;
  const { providerID, launchToken, pooled } = machine;
  const key = machineKey(machine);
  const instances = await reads.polledInstances(cluster.poll, RECENT_MS, key);
  const hasToken = ({ ClientToken }: Instance): boolean =>
    launchToken !== undefined && ClientToken === launchToken;
  // Only when it is needed, since it reads the tags of all the cluster's instances.
  const byName = (): Instance | undefined => {
    const own = instances.filter((instance) => isOwned(instance, cluster, key));
    // By name alone only while it lives: a dead one may have served an earlier object of this name.
    return own.find(hasToken) ?? own.find(isAlive);
  };
  if (providerID === undefined) return byName() ?? findUnrecorded(ctx, machine);

  const id = instanceIdOf(providerID);
  const instance = withId(instances, id) ?? (await aws.findInstance(id));
  if (isDeleting(machine.object) && !(instance && isAlive(instance))) return byName() ?? instance;
  if (!instance || !isAlive(instance)) return instance;
  const ours = pooled
    ? isOwned(instance, cluster) && tagOf(instance, KEY_TAG)?.startsWith("pool/")
    : isOwned(instance, cluster, key);
  // A new instance can be listed before its tags are.
  const justLaunched = hasToken(instance) && !instance.Tags?.length;
  if (ours || justLaunched || inherits(ctx, machine, instance)) return instance;

  const { id: holder, owner = "another cluster" } = ownerTagsOf(instance);
  if (holder === undefined && !byName()) {
    refuse("NameConflict", `spec.providerID: ${id} lacks the tags that mark it as this machine's`);
  }
  if (isDeleting(machine.object)) return byName();
  const whose = holder
    ? `belongs to ${tagOf(instance, KEY_TAG)} of ${owner}`
    : "is not this machine's";
  return refuse("NameConflict", `spec.providerID: ${id} ${whose}, and is left alone`);
}
