import { type Member, type Observation, refuse, type Step } from "#provider-sdk";
import { outdating } from "../client/api-call.ts";
import { instanceIdOf, providerIdOf, withId } from "../client/instances.ts";
import { type ClusterContext, RECENT_MS, type Targets } from "../context.ts";
import { isAnothers } from "../ownership/tags.ts";

export async function observeMembers(
  { cluster, reads }: ClusterContext,
  providerID: string,
): Promise<Observation<Member[], "member" | "absent">> {
  const id = instanceIdOf(providerID);
  const [targets, instances] = await Promise.all([
    reads.targets.get(RECENT_MS),
    reads.polledInstances(cluster.poll, RECENT_MS),
  ]);
  const serves = ({ registered }: Targets, instanceId: string): boolean =>
    registered.some((target) => target.id === instanceId && target.serving);
  // As in CAPA, a machine joins every group; but not one that serves somebody else's instances.
  const mayJoin = ({ registered, optional }: Targets): boolean =>
    !optional || registered.every((target) => withId(instances, target.id));
  // Another member can take this one's place only if it serves each of its ports that it may join.
  const served = [targets, ...(targets.besides?.values() ?? [])].filter(
    (each) => serves(each, id) && mayJoin(each),
  );
  const members = targets.registered.map((target) => {
    const instance = withId(instances, target.id);
    const theirs = providerIdOf(instance?.Placement?.AvailabilityZone, target.id);
    const serving = target.serving && served.every((group) => serves(group, target.id));
    return { providerID: target.id === id ? providerID : theirs, serving };
  });
  return {
    observed: members,
    ids: {},
    missingPermissions: targets.missingPermissions ?? [],
    plan(desired) {
      const moveIn = (group: Targets, key: string, name: string): Step[] => {
        const isMember = group.registered.some((target) => target.id === id);
        if (isMember === (desired === "member")) return [];
        const summary = isMember ? `remove ${id} from ${name}` : `add ${id} to ${name}`;
        const call = outdating(reads.targets, "", isMember ? group.remove(id) : group.add(id));
        return [
          {
            key,
            summary,
            values: [{ field: `member ${id}`, from: isMember, to: !isMember }],
            action: call.action,
            async apply(context) {
              if (!isMember && isAnothers(await group.readTags(), cluster)) {
                refuse("NameConflict", "it belongs to another cluster");
              }
              await call.apply(context);
            },
          },
        ];
      };
      const besides = [...(targets.besides ?? [])].filter(
        ([, group]) => desired === "absent" || mayJoin(group),
      );
      return [
        ...moveIn(targets, "membership", "the load balancer"),
        ...besides.flatMap(([name, group]) =>
          moveIn(group, `membership/${name}`, `target group ${name}`),
        ),
      ];
    },
  };
}
