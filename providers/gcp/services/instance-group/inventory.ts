import { annotationOf, attempt, isDeleting, type PoolScope } from "#provider-sdk";
import { z } from "zod";
import { isName } from "../../api/common.ts";
import type { GCPMachinePoolSpec } from "../../api/pool.ts";
import {
  lastOf,
  linksTo,
  type ManagedInstance,
  type Ref,
  refOf,
  type Resources,
} from "../../client/resources.ts";
import { requireZones, type ZoneReadings } from "../../client/zones.ts";
import {
  type ClusterContext,
  readZones,
  RECENT_MS,
  regionalRef,
  zonalRef,
  zonesOfCluster,
  zonesOfRegion,
} from "../../context.ts";
import {
  capgTag,
  clusterIdOf,
  type Described,
  isOwned,
  withoutOwnerSuffix,
} from "../../ownership/owner.ts";
import { listVms, providerIdOf, type Vm } from "../compute/vm.ts";
import { networkOf } from "../names/network.ts";

export type Group = Resources["instanceGroupManagers"];
export type Template = Resources["instanceTemplates"];

/** The description of a template, as JSON. The highest `serial` is the one to launch from. */
const templateTagsSchema = z.object({
  pool: z.string(),
  serial: z.int(),
  hash: z.string(),
  secret: z.string(),
  digest: z.string(),
  content: z.string(),
});
export type TemplateTags = z.infer<typeof templateTagsSchema>;

export interface Pool extends PoolScope<GCPMachinePoolSpec> {
  ctx: ClusterContext;
  name: string;
  /** The pool's own, newest first. */
  templates: { template: Template; tags: TemplateTags }[];
  /** The global ones that CAPG made for a group that has been adopted. */
  inherited: Template[];
  group: Group | undefined;
  /** A group of the pool's name that is not the pool's. */
  nameConflict: Group | undefined;
  /** Instances that the spec records, in a group that has neither Keelson's tags nor CAPG's. */
  strays: string[];
  members: ManagedInstance[];
  /** By name. A member has none until it is created. */
  vms: Map<string, Vm>;
}

export function groupNameOf({ ctx, name }: Pick<Pool, "ctx" | "name">): string {
  return `${ctx.cluster.name}-${name}`;
}

/** With a hyphen and 16 digits it makes the longest name that GCP allows. */
export function templatePrefixOf(name: string): string {
  return name.slice(0, 46);
}

export function groupDescriptionOf(name: string): string {
  return `GCPMachinePool ${name}`;
}

export function templateTagsOf(template: Described): TemplateTags | undefined {
  try {
    return templateTagsSchema.parse(JSON.parse(withoutOwnerSuffix(template)));
  } catch {
    return undefined;
  }
}

/**
 * Wherever it is, since failure domains can change and a group cannot move. A zone that is down holds
 * up only a pool that may have its group there.
 */
async function findGroups(
  ctx: ClusterContext,
  scope: PoolScope<GCPMachinePoolSpec>,
): Promise<Group[]> {
  const { object, failureDomains } = scope;
  const name = groupNameOf({ ctx, name: object.metadata.name });
  const regional = regionalRef(ctx, "instanceGroupManagers", name);
  const zonal = (zone: string): Ref<"instanceGroupManagers"> =>
    zonalRef(ctx, zone, "instanceGroupManagers", name);
  const refs = [regional, ...(await zonesOfRegion(ctx)).map(zonal)];
  const known = refs.find((ref) => providerIdOf(ref) === object.spec.providerID);
  const recorded = known && (await ctx.gce.find(known));
  if (recorded) return [recorded];

  const [inRegion, { values, outages }] = await Promise.all([
    ctx.gce.find(regional),
    readZones(ctx, (zone) => ctx.gce.find(zonal(zone))),
  ]);
  const groups = [inRegion, ...values].filter((each) => !!each);
  const wanted =
    failureDomains.length > 0 ? [...new Set(failureDomains)] : await zonesOfCluster(ctx);
  const isTakeover =
    object.spec.providerIDList?.length || annotationOf(object, "keelson.dev/adopt");
  if (groups.length === 0 && isTakeover && !known) requireZones(outages);
  if (groups.length === 0 && wanted.length === 1) requireZones(outages, wanted);
  return groups;
}

/** The templates and groups, of any pool, that have a cluster's id. */
export async function listPoolParts(
  ctx: ClusterContext,
  id: string,
  maxAgeMs: number,
): Promise<ZoneReadings<Template | Group>> {
  const { gce } = ctx;
  const { project, region } = ctx.spec;
  const filter = `description eq ".*${id}.*"`;
  const groupsIn = (place: { region: string } | { zone: string }): Promise<Group[]> =>
    gce.list({ project, ...place, collection: "instanceGroupManagers" }, filter, maxAgeMs);
  const [templates, regional, { values, outages }] = await Promise.all([
    gce.list({ project, region, collection: "instanceTemplates" }, filter, maxAgeMs),
    groupsIn({ region }),
    readZones(ctx, (zone) => groupsIn({ zone })),
  ]);
  return { values: [...templates, ...regional, ...values.flat()], outages };
}

function listMembers(
  { gce }: ClusterContext,
  group: Group | undefined,
): Promise<ManagedInstance[]> {
  if (!group) return Promise.resolve([]);
  return gce.compute.readAll(refOf(group.selfLink), "listManagedInstances");
}

export function memberIdOf({ instance }: ManagedInstance): string {
  return providerIdOf(refOf(instance));
}

export function templateOfMember(
  { templates }: Pool,
  { version }: ManagedInstance,
): Pool["templates"][number] | undefined {
  return templates.find(({ template }) => template.name === lastOf(version?.instanceTemplate));
}

/** Nobody makes more of them once the pool is Keelson's. */
const INHERITED_MAX_AGE_MS = 10 * 60_000;

/** CAPG names its templates as Keelson does, but they are global, and may serve any cluster of the name. */
async function listCapgTemplates(
  ctx: ClusterContext,
  filter: string,
  maxAgeMs: number,
): Promise<Template[]> {
  const place = { project: ctx.spec.project, collection: "instanceTemplates" } as const;
  return (await ctx.gce.list(place, filter, maxAgeMs)).filter(
    ({ properties }) =>
      properties?.labels?.[capgTag(ctx.cluster)] === "owned" &&
      linksTo(properties.networkInterfaces?.[0]?.network, networkOf(ctx)),
  );
}

export async function readPool(
  ctx: ClusterContext,
  scope: PoolScope<GCPMachinePoolSpec>,
): Promise<Pool> {
  const { object } = scope;
  const { name } = object.metadata;
  const { project, region } = ctx.spec;
  const prefix = templatePrefixOf(name);
  const filter = `name eq "${prefix}-[0-9a-f]+"`;
  const canHaveTemplates = isName(`${prefix}0`);
  const regional = { project, region, collection: "instanceTemplates" } as const;
  const [groups, listed] = await Promise.all([
    findGroups(ctx, scope),
    canHaveTemplates ? ctx.gce.compute.readAll<Template>(regional, "list", { filter }) : [],
  ]);
  const templates = listed
    .flatMap((template) => {
      const tags = isOwned(template, ctx.cluster) ? templateTagsOf(template) : undefined;
      return tags?.pool === name ? { template, tags } : [];
    })
    .toSorted((a, b) => b.tags.serial - a.tags.serial);

  const own = groups.find(
    (each) => isOwned(each, ctx.cluster) && withoutOwnerSuffix(each) === groupDescriptionOf(name),
  );
  const unmarked = groups.filter((each) => !clusterIdOf(each));
  const wasAdopted = annotationOf(object, "keelson.dev/adopted-hash") !== undefined;
  const mayInherit = own
    ? wasAdopted || !refOf(own.instanceTemplate).region
    : wasAdopted || unmarked.length > 0;
  const capgs =
    canHaveTemplates && mayInherit
      ? await listCapgTemplates(ctx, filter, own ? INHERITED_MAX_AGE_MS : 0)
      : [];
  const candidate = unmarked.find((each) =>
    capgs.some(({ selfLink }) => linksTo(each.instanceTemplate, refOf(selfLink))),
  );
  const suspect = isDeleting(object) ? unmarked[0] : undefined;
  // One that is queued for capacity has no zone yet, and so no providerID.
  const found = (await listMembers(ctx, own ?? candidate ?? suspect)).filter(
    ({ instance }) => instance,
  );
  const recorded = (group: Group): boolean =>
    annotationOf(object, "keelson.dev/adopt") === "true" ||
    object.spec.providerID === providerIdOf(refOf(group.selfLink)) ||
    found.some((member) => object.spec.providerIDList?.includes(memberIdOf(member)));
  const group = own ?? (candidate && recorded(candidate) ? candidate : undefined);
  const nameConflict = group ? undefined : groups[0];
  // Beside the pool's own group CAPG's templates can be nobody else's, and beside somebody else's they are.
  const adopted = group ?? (!nameConflict && wasAdopted);

  const members = group ? found : [];
  const recordedIds = new Set(object.spec.providerIDList);
  return {
    ...scope,
    ctx,
    name,
    templates,
    inherited: adopted ? capgs : [],
    group,
    nameConflict,
    strays: group ? [] : found.map(memberIdOf).filter((id) => recordedIds.has(id)),
    members,
    vms: await vmsOf(ctx, members),
  };
}

/** A VM's launch time never changes, so a new token need not wait for a listing that shows nothing new. */
const UNCHANGED_VMS_MAX_AGE_MS = 60_000;

async function vmsOf(ctx: ClusterContext, members: ManagedInstance[]): Promise<Pool["vms"]> {
  const known = await vmsInZonesOf(
    ctx,
    members,
    ctx.cluster.poll ? RECENT_MS : UNCHANGED_VMS_MAX_AGE_MS,
  );
  const isAsListed = ({ instance, id, instanceStatus }: ManagedInstance): boolean => {
    const vm = known.get(lastOf(instance));
    return vm !== undefined && String(vm.id) === String(id) && vm.status === instanceStatus;
  };
  return members.every(isAsListed) ? known : vmsInZonesOf(ctx, members, RECENT_MS);
}

/** The group itself lists its members, so a zone that is down hides only their launch times. */
export async function vmsInZonesOf(
  ctx: ClusterContext,
  members: ManagedInstance[],
  maxAgeMs: number,
): Promise<Pool["vms"]> {
  const zones = [...new Set(members.map(({ instance }) => refOf(instance).zone ?? ""))];
  const { value: vms } = await attempt(
    ctx.gce.zones.read(zones, (zone) => listVms(ctx, zone, maxAgeMs)),
  );
  return new Map(vms?.values.flat().map((vm) => [vm.name ?? "", vm]));
}
