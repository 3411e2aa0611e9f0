import { isDeepStrictEqual } from "node:util";
import { attempt, maxAgeFor, type PoolScope } from "#provider-sdk";
import type { GCPMachinePoolSpec } from "../../api/pool.ts";
import { refOf } from "../../client/resources.ts";
import { type ClusterContext, RECENT_MS } from "../../context.ts";
import { groupNameOfVm } from "../compute/vm.ts";
import { type Pool, readPool, vmsInZonesOf } from "./inventory.ts";

const KEELSONS = 'description eq ".*keelson:.*"';

function statesOfVms({ group, vms }: Pick<Pool, "group" | "vms">): string[] {
  return [...vms.values()]
    .filter((vm) => groupNameOfVm(vm) === group?.name)
    .map(({ name, id, status }) => `${name} ${String(id)} ${status}`)
    .toSorted();
}

/** The pool with its VMs as they are now, if the project's listings show the rest as it was. */
async function ifUnchanged(ctx: ClusterContext, last: Pool): Promise<Pool | undefined> {
  const { group, members } = last;
  if (!group?.status?.isStable) return undefined;
  const { project } = ctx.gce;
  const { name, ...place } = refOf<"instanceGroupManagers">(group.selfLink);
  const maxAgeMs = maxAgeFor(ctx.cluster.poll, RECENT_MS, project.clock.now());
  const [{ value: groups }, vms] = await Promise.all([
    attempt(project.list(place, KEELSONS, maxAgeMs)),
    vmsInZonesOf(ctx, members, RECENT_MS),
  ]);
  const isSame = isDeepStrictEqual(
    [groups?.find((each) => each.name === name), statesOfVms({ group, vms })],
    [group, statesOfVms(last)],
  );
  return isSame ? { ...last, vms } : undefined;
}

/** As `readPool`, whose calls a brief poll repeats only if the group or one of its VMs has changed. */
export async function readPoolIfChanged(
  ctx: ClusterContext,
  scope: PoolScope<GCPMachinePoolSpec>,
): Promise<Pool> {
  const { name } = scope.object.metadata;
  const pools = ctx.gce.lastPools as Map<string, Pool>;
  const last = pools.get(name);
  pools.delete(name);
  const unchanged = last && ctx.cluster.poll?.isBrief ? await ifUnchanged(ctx, last) : undefined;
  const pool = unchanged ? { ...unchanged, ...scope, ctx } : await readPool(ctx, scope);
  if (pool.group) pools.set(name, pool);
  return pool;
}
