import { invalid } from "./errors.ts";
import { needsToLaunch } from "./instances.ts";
import type { Kind, Request, Write } from "./kind.ts";
import { pageOf } from "./listing.ts";
import {
  converge,
  needsOnlyRefresh,
  refresh,
  replace,
  retire,
  slotsOf,
  vmFrom,
  zonesOf,
} from "./managed-instances.ts";
import { merged, newFingerprint } from "./rules.ts";
import { API, expand, lastOf, pathOf, regionOfZone } from "./state.ts";

function placementOf({ state, project, scope, place, body, resolve }: Request) {
  if (scope === "zones") {
    if (body.distributionPolicy) throw invalid("resource.distributionPolicy", "", "Regional only.");
    return { zone: `${API}projects/${project}/zones/${place}` };
  }
  const usual: string[] = state.get(`projects/${project}/regions/${place}`).zones.slice(0, 3);
  const given = body.distributionPolicy?.zones?.map(({ zone }: any) => zone) ?? usual;
  const zones = given.map((link: string) => {
    const { selfLink } = resolve("resource.distributionPolicy.zones", link, "zones");
    if (regionOfZone(selfLink) !== place)
      throw invalid("resource.distributionPolicy.zones", link, "It is in another region.");
    return { zone: selfLink };
  });
  return { distributionPolicy: { targetShape: "EVEN", ...body.distributionPolicy, zones } };
}

/** `versions` overrides `instanceTemplate`, so a patch of the latter alone changes nothing. */
function groupFrom(request: Request, group: any) {
  const { state, resolve, needs, scope, place } = request;
  const reference = group.versions?.[0].instanceTemplate ?? group.instanceTemplate;
  const template = resolve("resource.instanceTemplate", reference, "instanceTemplates");
  needs("instanceTemplates.useReadOnly");
  needsToLaunch(request, template.properties);
  const region = scope === "zones" ? regionOfZone(place!) : place;
  if (template.region && lastOf(template.region) !== region)
    throw invalid("resource.instanceTemplate", reference, "It is in another region.");
  for (const zone of zonesOf(group)) vmFrom(state, template.selfLink, zone);
  if (scope === "zones" && group.updatePolicy?.instanceRedistributionType)
    throw invalid("resource.updatePolicy.instanceRedistributionType", "", "Regional only.");
  return {
    listManagedInstancesResults: "PAGELESS",
    ...group,
    instanceTemplate: template.selfLink,
    versions: [{ instanceTemplate: template.selfLink }],
    updatePolicy: {
      type: "OPPORTUNISTIC",
      minimalAction: "REPLACE",
      replacementMethod: "SUBSTITUTE",
      ...(scope === "regions" && { instanceRedistributionType: "PROACTIVE" }),
      ...group.updatePolicy,
    },
    instanceLifecyclePolicy: { forceUpdateOnRepair: "NO", ...group.instanceLifecyclePolicy },
    fingerprint: newFingerprint(),
  };
}

const patch: Write = (request, group) => {
  const { state, body, lock } = request;
  if (body.fingerprint) lock(body.fingerprint, () => group.fingerprint);
  if (body.distributionPolicy?.zones)
    throw invalid("resource.distributionPolicy.zones", "", "The zones cannot be changed.");
  const { targetSize: _, ...next } = groupFrom(request, merged(group, body));
  return () => converge(state, Object.assign(group, next));
};

/** Unlike a patch of `instanceTemplate`, this takes the place of `versions` too. */
const setInstanceTemplate: Write = (request, group) => {
  const { instanceTemplate } = request.body;
  const { targetSize: _, ...next } = groupFrom(request, {
    ...group,
    instanceTemplate,
    versions: undefined,
  });
  return () => converge(request.state, Object.assign(group, next));
};

const resize: Write = ({ state, query }, group) => {
  const size = query.get("size") ?? "";
  if (!/^\d+$/.test(size)) throw invalid("size", size, "A size of zero or more is required.");
  return () => converge(state, Object.assign(group, { targetSize: Number(size) }));
};

function slotsNamedIn({ state, project, body }: Request, group: any) {
  if (body.instances.length > 1000) throw invalid("resource.instances", "", "At most 1000.");
  return (body.instances as string[]).flatMap((link) => {
    const instance = API + expand(project, "resource.instances", link, "instances");
    const slot = slotsOf(state, group).find((each) => each.instance === instance);
    if (slot && slot.currentAction !== "DELETING") return slot;
    if (body.skipInstancesOnValidationError) return [];
    throw invalid("resource.instances", link, "It is not a member, or is being deleted.");
  });
}

const applyUpdatesToInstances: Write = (request, group) => {
  const { state, body } = request;
  const { minimalAction = "NONE", mostDisruptiveAllowedAction: most = "REPLACE" } = body;
  const slots = slotsNamedIn(request, group);
  const replaced = slots.filter(
    (slot) => minimalAction === "REPLACE" || !needsOnlyRefresh(state, slot, group),
  );
  if (replaced.length > 0 && most !== "REPLACE")
    throw invalid("resource.mostDisruptiveAllowedAction", most, "The update needs REPLACE.");
  if (minimalAction === "RESTART")
    throw invalid("resource.minimalAction", minimalAction, "Not emulated.");
  return () => {
    for (const slot of slots.filter(({ currentAction }) => currentAction !== "DELETING"))
      (replaced.includes(slot) ? replace : refresh)(state, group, slot);
  };
};

const deleteInstances: Write = (request, group) => {
  const slots = slotsNamedIn(request, group);
  return () => {
    for (const slot of slots.filter(({ currentAction }) => currentAction !== "DELETING")) {
      group.targetSize--;
      retire(request.state, group, slot);
    }
  };
};

function listManagedInstances({ state, query }: Request, group: any) {
  const items = slotsOf(state, group).map(({ template, error, ...slot }) => ({
    ...slot,
    id: state.find(slot.instance)?.id,
    instanceStatus: state.find(slot.instance)?.status,
    version: { instanceTemplate: template },
    lastAttempt: error && { errors: { errors: [{ code: error.code, message: error.message }] } },
  }));
  return group.listManagedInstancesResults === "PAGINATED"
    ? pageOf(items, query, state.pageSize, "managedInstances")
    : { managedInstances: items };
}

export const instanceGroupManagers: Kind = {
  name: "instanceGroupManager",
  iam: { zones: "instanceGroupManagers", regions: "instanceGroupManagers" },
  create(request) {
    const { state, path, body } = request;
    if (!/^[a-z][-a-z0-9]{0,57}$/.test(body.baseInstanceName ?? ""))
      throw invalid("resource.baseInstanceName", body.baseInstanceName, "At most 58 characters.");
    if (!(body.targetSize >= 0)) throw invalid("resource.targetSize", "", "It is required.");
    const group = groupFrom(request, { ...body, ...placementOf(request) });
    state.managed.set(path, []);
    return {
      ...group,
      instanceGroup: API + path.replace("/instanceGroupManagers/", "/instanceGroups/"),
    };
  },
  created(state, group) {
    const description = `This instance group is controlled by Instance Group Manager '${group.name}'.`;
    if (group.zone) state.add(pathOf(group.instanceGroup), "instanceGroup", { description });
    converge(state, group);
  },
  deleted: (state, group) => state.remove(group.instanceGroup),
  deleting: (state, group) => converge(state, Object.assign(group, { targetSize: 0 })),
  durations: ({ delays }) => ({
    insert: delays.operation,
    delete: delays.instanceStop + delays.operation,
  }),
  uses: (group, state) => [
    group.instanceTemplate,
    ...slotsOf(state, group).map(({ template }) => template),
  ],
  derived: (group, state) => ({
    status: { isStable: slotsOf(state, group).every((slot) => slot.currentAction === "NONE") },
  }),
  writes: {
    patch: ["update", patch],
    resize: ["update", resize],
    setInstanceTemplate: ["update", setInstanceTemplate],
    applyUpdatesToInstances: ["update", applyUpdatesToInstances],
    deleteInstances: ["update", deleteInstances],
  },
  reads: { listManagedInstances: ["list", listManagedInstances] },
};
