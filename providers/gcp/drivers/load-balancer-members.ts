import { type Member, type Observation, refuse, tolerating } from "#provider-sdk";
import type { Write } from "../client/operations.ts";
import { type GroupHealth, linksTo, pathOf, type Ref, refOf } from "../client/resources.ts";
import { type Outages, requireZones } from "../client/zones.ts";
import { type ClusterContext, readZones, RECENT_MS, zonesOfCluster } from "../context.ts";
import { isAnothers } from "../ownership/owner.ts";
import { providerIdOf, vmRefOf } from "../services/compute/vm.ts";
import { groupIn, loadBalancersOf } from "../services/names/load-balancer.ts";

/** A zone outside the failure domains has no group; a group that drifted out has no health. */
const NO_GROUP = /^notFound$/;
const NOT_A_BACKEND = /^(notFound|invalid)$/;

/** Nothing is launched outside the failure domains, so a zone there that has no member gets none. */
const UNUSED_ZONE_MAX_AGE_MS = 10 * 60_000;

async function readGroup(ctx: ClusterContext, group: Ref): Promise<Member[]> {
  const { compute } = ctx.gce;
  const listing = compute.readAll<{ instance: string }>(group, "listInstances", {
    instanceGroupsListInstancesRequestResource: { instanceState: "ALL" },
  });
  const members = (await tolerating(NO_GROUP, listing)) ?? [];
  if (members.length === 0) return [];
  const asking = compute.read<GroupHealth>(loadBalancersOf(ctx)[0].service, "getHealth", {
    resourceGroupReferenceResource: { group: pathOf(group) },
  });
  const health = (await tolerating(NOT_A_BACKEND, asking))?.healthStatus ?? [];
  return members.map(({ instance }) => ({
    providerID: providerIdOf(refOf(instance)),
    serving: health.some((each) => each.instance === instance && each.healthState === "HEALTHY"),
  }));
}

async function backendsAmong(ctx: ClusterContext, outages: Outages): Promise<string[]> {
  if (outages.size === 0) return [];
  const service = await ctx.gce.find(loadBalancersOf(ctx)[0].service, RECENT_MS);
  return [...outages.keys()].filter((zone) =>
    service?.backends?.some(({ group }) => linksTo(group, groupIn(ctx, zone))),
  );
}

/**
 * To one machine, the members in another zone that is down are as good as gone. A question about
 * them all, with no `providerID`, waits for every zone that can have any.
 */
export async function observeMembers(
  ctx: ClusterContext,
  providerID: string,
): Promise<Observation<Member[], "member" | "absent">> {
  const operations = ctx.gce.operationsOf(`member ${providerID}`);
  await operations.refresh();
  const inUse = providerID && [vmRefOf(providerID).zone, ...(await zonesOfCluster(ctx))];
  const { values, outages } = await readZones(ctx, async (zone) => {
    const group = groupIn(ctx, zone);
    const read = ctx.gce.shared(group, "members", () => readGroup(ctx, group));
    const isUnused =
      inUse && !inUse.includes(zone) && (await read.get(UNUSED_ZONE_MAX_AGE_MS)).length === 0;
    return isUnused ? [] : read.get(RECENT_MS);
  });
  requireZones(
    outages,
    providerID ? [vmRefOf(providerID).zone] : await backendsAmong(ctx, outages),
  );
  const members = values.flat();
  return {
    observed: members,
    ids: {},
    async plan(desired) {
      const joining = desired === "member";
      if (joining === members.some((each) => each.providerID === providerID)) {
        return operations.steps([]);
      }
      const vm = vmRefOf(providerID);
      const ref = groupIn(ctx, vm.zone);
      if (joining && isAnothers(await ctx.gce.find(ref, RECENT_MS), ctx.cluster)) {
        refuse("NameConflict", `instance group ${ref.name} belongs to another cluster`);
      }
      const verb = joining ? "Add" : "Remove";
      const write: Write = {
        ref,
        verb,
        values: [{ field: `member ${vm.name}`, from: !joining, to: joining }],
        method: joining ? "addInstances" : "removeInstances",
        summary: joining ? `add ${vm.name} to ${ref.name}` : `remove ${vm.name} from ${ref.name}`,
        request: {
          [`instanceGroups${verb}InstancesRequestResource`]: {
            instances: [{ instance: pathOf(vm) }],
          },
        },
      };
      return operations.steps([write]);
    },
  };
}
