import type { Instance as GroupInstance } from "@aws-sdk/client-auto-scaling";
import { orHold, type Step } from "../../../src/cloud/plan.ts";
import type {
  PoolFacts,
  PoolInstance,
  PoolObservation,
  PoolScope,
  PoolWant,
} from "../../../src/cloud/provider.ts";
import { refuse } from "../../../src/runtime/outcome.ts";
import type { AWSMachinePoolSpec } from "../api/pool.ts";
import { instanceIdOf, providerIdOf } from "../compute/instances.ts";
import { ec2Tagger, groupTagger, retag } from "../retag.ts";
import type { Site } from "../site.ts";
import { formerUserTags, rememberUserTags, tagOf } from "../tags.ts";
import { planGroup } from "./group.ts";
import { GROUP, type Pool, readPool, TEMPLATE } from "./inventory.ts";
import { CONTENT_TAG, HASH_TAG, marksOf } from "./marks.ts";
import { planRefresh } from "./refresh.ts";
import { holdWhileDeleting, planPoolRemoval } from "./removal.ts";
import {
  planPruning,
  planTemplateWrite,
  resolve,
  type Resolved,
  rolloutInputsOf,
} from "./template.ts";

function stateOf({
  LifecycleState: state,
  ProtectedFromScaleIn,
}: GroupInstance): PoolInstance["state"] {
  if (/Terminat|Detach/.test(state!)) return "leaving";
  if (state?.startsWith("Pending")) return "pending";
  return state === "InService" && !ProtectedFromScaleIn ? "running" : "held";
}

function factsOf({ group, versions: [latest], instances }: Pool): PoolFacts {
  const members = (group?.Instances ?? [])
    .filter(
      ({ LifecycleState }) => LifecycleState !== "Terminated" && LifecycleState !== "Detached",
    )
    .map((member) => ({
      providerID: providerIdOf(member.AvailabilityZone, member.InstanceId),
      state: stateOf(member),
      hash: tagOf(instances.get(member.InstanceId!), HASH_TAG),
      content: tagOf(instances.get(member.InstanceId!), CONTENT_TAG),
      launchedAt: instances.get(member.InstanceId!)?.LaunchTime?.getTime(),
    }));
  return {
    template: latest && marksOf(latest),
    group: group && {
      providerID: group.AutoScalingGroupARN!,
      size: group.DesiredCapacity ?? 0,
      instances: members,
    },
  };
}

export async function observePool(
  site: Site,
  scope: PoolScope<AWSMachinePoolSpec>,
): Promise<PoolObservation> {
  const pool = await readPool(site, scope);
  const { object, template, group, versions } = pool;
  const facts = factsOf(pool);
  // Once a pass, so that the template is written from the very values that were hashed.
  let resolving: Promise<Resolved> | undefined;
  const resolved = (): Promise<Resolved> => (resolving ??= resolve(pool));

  const userTags = [site.spec.additionalTags, object.spec.additionalTags];
  const instanceIds = facts.group?.instances.map(({ providerID }) => instanceIdOf(providerID));
  return {
    facts,
    ids: { [TEMPLATE]: template?.LaunchTemplateId, [GROUP]: group?.AutoScalingGroupARN },
    record: { annotations: rememberUserTags(object, userTags, [template, group]) },
    status: {
      launchTemplateID: template?.LaunchTemplateId,
      launchTemplateVersion: versions[0]?.VersionNumber?.toString(),
      asgStatus: group?.Status,
      instances: instanceIds?.toSorted().map((instanceID) => ({ instanceID })),
    },
    rolloutInputs: async () => rolloutInputsOf(pool, await resolved()),
    plan: (want) =>
      want === "absent"
        ? planPoolRemoval(site.aws, group ? [group] : [], template ? [template] : [])
        : planPool(pool, want, resolved),
  };
}

async function planPool(
  pool: Pool,
  want: PoolWant,
  resolved: () => Promise<Resolved>,
): Promise<Step[]> {
  const { site, name, tags, template, group, namesake } = pool;
  if (namesake)
    refuse("NameConflict", `${namesake} exists and is not this pool's; rename the pool`);
  const deleting = group && holdWhileDeleting(group);
  if (deleting) return [deleting];

  const { template: write } = want;
  const former = formerUserTags(pool.object);
  return [
    ...(await orHold(TEMPLATE, async () =>
      write ? [await planTemplateWrite(pool, write, resolved)] : [],
    )),
    ...(await planGroup(pool, want)),
    ...planRefresh(pool, want.rollout),
    ...planPruning(pool, write !== undefined),
    ...(template
      ? retag(ec2Tagger(site.aws, template.LaunchTemplateId!), template, tags, former)
      : []),
    ...(group ? retag(groupTagger(site.aws, name), group, tags, former) : []),
  ];
}
