import type { GceEmulator } from "./emulator.ts";
import { userDataOf } from "./instances.ts";
import { slotsOf } from "./managed-instances.ts";

/** What tests ask about a pool, answered from the emulator's own records. */

export const groupOf = (gce: GceEmulator, pool: string) =>
  gce.all("instanceGroupManagers").find(({ baseInstanceName }) => baseInstanceName === pool);

/** The names of its instances, also of those that are coming or going. */
export function poolMembers(gce: GceEmulator, pool: string) {
  const group = groupOf(gce, pool);
  return (group ? slotsOf(gce.state, group) : []).map(({ name }) => name).toSorted();
}

/** The user data of each of its templates: the one that the group launches from, then the rest. */
export function templateData(gce: GceEmulator, pool: string) {
  const inUse = (template: any) =>
    Number(template.selfLink === groupOf(gce, pool)?.instanceTemplate);
  return gce
    .all("instanceTemplates")
    .filter(({ name }) => name.slice(0, -17) === pool.slice(0, 46))
    .toSorted((a, b) => inUse(b) - inUse(a))
    .map(({ properties }) => userDataOf(properties) ?? "");
}
