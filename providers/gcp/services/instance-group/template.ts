import { annotationOf, type DesiredPool, digestOf } from "#provider-sdk";
import { insert, remove, type Write } from "../../client/operations.ts";
import { type InstanceProperties, lastOf, type Ref, refOf } from "../../client/resources.ts";
import { changesOf } from "../../client/value-changes.ts";
import { regionalRef } from "../../context.ts";
import { ownerLabels, tagged, withinLimit } from "../../ownership/owner.ts";
import {
  imageOf,
  type Launch,
  propertiesOf,
  resourceManagerTagsOf,
  withUserData,
} from "../compute/properties.ts";
import { type Pool, templatePrefixOf, type TemplateTags } from "./inventory.ts";

function launchOf({ ctx, object, version }: Pool): Launch {
  return { ctx, spec: object.spec, version, role: "node" };
}

export function rolloutInputsOf(pool: Pool): Record<string, unknown> {
  const { providerID: _id, providerIDList: _ids, ...settings } = pool.object.spec;
  const { additionalLabels, resourceManagerTags } = pool.ctx.spec;
  return {
    ...settings,
    version: settings.image || settings.imageFamily ? undefined : lastOf(imageOf(launchOf(pool))),
    "GCPCluster.additionalLabels": additionalLabels,
    "GCPCluster.resourceManagerTags": resourceManagerTags,
  };
}

/** The name follows from the serial, so a write that is repeated cannot make a second template. */
export function nextTemplateOf({ ctx, name, templates }: Pool): {
  ref: Ref<"instanceTemplates">;
  serial: number;
} {
  const serial = (templates[0]?.tags.serial ?? 0) + 1;
  const suffix = digestOf([ctx.cluster.id, name, serial]);
  return {
    serial,
    ref: regionalRef(ctx, "instanceTemplates", `${templatePrefixOf(name)}-${suffix}`),
  };
}

/** The last template's settings. Resource Manager tags are never given back, so they are the spec's. */
function lastProperties(pool: Pool): InstanceProperties {
  const properties = pool.templates[0]?.template.properties ?? {};
  const resourceManagerTags = resourceManagerTagsOf(launchOf(pool));
  const disks = properties.disks?.map((disk) =>
    disk.type === "SCRATCH"
      ? disk
      : { ...disk, initializeParams: { ...disk.initializeParams, resourceManagerTags } },
  );
  const labels = withinLimit({ ...properties.labels, ...ownerLabels(pool.ctx.cluster) });
  return { ...properties, disks, labels };
}

export function planTemplate(
  pool: Pool,
  { write, hash }: NonNullable<DesiredPool["template"]>,
): Write {
  const { ctx, name, object, inherited } = pool;
  const { ref, serial } = nextTemplateOf(pool);
  const launch = launchOf(pool);
  const properties = {
    ...(write === "settings" ? propertiesOf(launch) : lastProperties(pool)),
    resourceManagerTags: resourceManagerTagsOf(launch),
  };
  const inserting = insert(ref, (data) => {
    const tags: TemplateTags = { pool: name, serial, hash, ...data.fingerprint };
    const description = tagged(ctx.cluster, JSON.stringify(tags));
    return { description, properties: withUserData(properties, data) };
  });
  const adopting =
    inherited.length > 0 && annotationOf(object, "keelson.dev/adopted-hash") === undefined;
  const remember = { "keelson.dev/adopted-hash": adopting ? hash : undefined };
  // Resource Manager tags are never given back, and the metadata holds the bootstrap data.
  const { resourceManagerTags: _, metadata: __, ...settings } = properties;
  const values = pool.templates[0] ? changesOf(lastProperties(pool), settings) : [];
  const upkeep = write === "bootstrap";
  // A token must not wait for the API server. A deletion lists templates again once the group is gone.
  const unrecorded = upkeep && pool.group !== undefined;
  return { ...inserting, values, remember, upkeep, unrecorded };
}

/** Keeps the newest, and those that the group or any of its instances refers to. */
export function planPruning({ templates, inherited, group, members }: Pool): Write[] {
  const users = [group, ...(group?.versions ?? []), ...members.map(({ version }) => version)];
  const used = new Set(users.map((user) => lastOf(user?.instanceTemplate)));
  return [...templates.slice(1).map(({ template }) => template), ...inherited]
    .filter(({ name }) => !used.has(name ?? ""))
    .map(({ selfLink }) => ({
      ...remove(refOf(selfLink)),
      reason: "Provisioning",
      upkeep: true,
      unhurried: true,
    }));
}
