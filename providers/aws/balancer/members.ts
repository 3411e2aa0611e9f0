import {
  DeregisterTargetsCommand,
  RegisterTargetsCommand,
} from "@aws-sdk/client-elastic-load-balancing-v2";
import type { Change } from "../../../src/cloud/plan.ts";
import type { Member, Observation } from "../../../src/cloud/provider.ts";
import { instanceIdOf, providerIdOf } from "../compute/instances.ts";
import { API_SERVER_PORT } from "../network/ingress.ts";
import { RECENT_MS, type Site } from "../site.ts";

export async function observeMembers(
  { aws, reads }: Site,
  providerID: string,
): Promise<Observation<Member[], "member" | "absent">> {
  const id = instanceIdOf(providerID);
  const [{ groupArn, registered }, instances] = await Promise.all([
    reads.targets.get(RECENT_MS),
    reads.instances.get(RECENT_MS),
  ]);
  const members = registered.map(({ Target, TargetHealth }) => {
    const instance = instances.find(({ InstanceId }) => InstanceId === Target?.Id);
    const theirs = providerIdOf(instance?.Placement?.AvailabilityZone, Target?.Id);
    return {
      providerID: Target?.Id === id ? providerID : theirs,
      serving: TargetHealth?.State === "healthy",
    };
  });

  const input = { TargetGroupArn: groupArn, Targets: [{ Id: id, Port: API_SERVER_PORT }] };
  const change = (summary: string, action: string, send: () => Promise<unknown>): Change => ({
    key: "membership",
    summary,
    action: `elasticloadbalancing:${action}`,
    apply: async () => {
      await reads.targets.writing("", send());
    },
  });
  return {
    facts: members,
    ids: {},
    plan(want) {
      const isMember = members.some((member) => member.providerID === providerID);
      if (isMember === (want === "member")) return [];
      return [
        isMember
          ? change(`remove ${id} from the balancer`, "DeregisterTargets", () =>
              aws.elb.send(new DeregisterTargetsCommand(input)),
            )
          : change(`add ${id} to the balancer`, "RegisterTargets", () =>
              aws.elb.send(new RegisterTargetsCommand(input)),
            ),
      ];
    },
  };
}
