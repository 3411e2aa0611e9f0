import type { Member, Observation } from "../../../src/cloud/provider.ts";
import { instanceIdOf, providerIdOf } from "../compute/instances.ts";
import { RECENT_MS, type Site } from "../site.ts";

export async function observeMembers(
  { reads }: Site,
  providerID: string,
): Promise<Observation<Member[], "member" | "absent">> {
  const id = instanceIdOf(providerID);
  const [targets, instances] = await Promise.all([
    reads.targets.get(RECENT_MS),
    reads.instances.get(RECENT_MS),
  ]);
  const members = targets.registered.map((target) => {
    const instance = instances.find(({ InstanceId }) => InstanceId === target.id);
    const theirs = providerIdOf(instance?.Placement?.AvailabilityZone, target.id);
    return { providerID: target.id === id ? providerID : theirs, serving: target.serving };
  });
  return {
    facts: members,
    ids: {},
    lacks: targets.lacks ?? [],
    plan(want) {
      const isMember = members.some((member) => member.providerID === providerID);
      if (isMember === (want === "member")) return [];
      const move = isMember ? "remove" : "add";
      return [
        {
          key: "membership",
          summary: `${move} ${id} ${isMember ? "from" : "to"} the balancer`,
          action: `elasticloadbalancing:${targets.actions[move]}`,
          apply: async () => {
            await reads.targets.writing("", targets[move](id));
          },
        },
      ];
    },
  };
}
