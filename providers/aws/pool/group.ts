import {
  type AutoScalingGroup,
  CreateAutoScalingGroupCommand,
  DescribeScalingActivitiesCommand,
  UpdateAutoScalingGroupCommand,
  type UpdateAutoScalingGroupType,
} from "@aws-sdk/client-auto-scaling";
import { tolerating } from "../../../src/cloud/errors.ts";
import { type ApplyContext, type Change, orHold, type Step } from "../../../src/cloud/plan.ts";
import type { PoolWant } from "../../../src/cloud/provider.ts";
import { parseDuration } from "../../../src/kube/duration.ts";
import { refuse, stalled, waiting } from "../../../src/runtime/outcome.ts";
import { blaming } from "../account/errors.ts";
import { differences, sameMembers } from "../compare.ts";
import { clusterSubnets, isPublic, subnetsMatching } from "../compute/placement.ts";
import { tagList } from "../tags.ts";
import { FOLLOWS_TEMPLATE, GROUP, type Pool, TEMPLATE } from "./inventory.ts";

type Settings = Omit<UpdateAutoScalingGroupType, "AutoScalingGroupName">;

/** The group always launches the newest version, so a new token needs no write to the group. */
const LATEST = "$Latest";

async function subnetsOf({ site, object: { spec }, failureDomains }: Pool): Promise<string[]> {
  if (spec.subnets?.length) {
    const matches = await Promise.all(
      spec.subnets.map((each, index) => subnetsMatching(site, each, `spec.subnets[${index}]`)),
    );
    return [...new Set(matches.flat().map(({ SubnetId }) => SubnetId!))];
  }
  const own = spec.availabilityZones ?? [];
  const zones = own.length > 0 ? own : failureDomains;
  // As in CAPA, naming zones brings in their public subnets too.
  const type = spec.availabilityZoneSubnetType ?? (zones.length > 0 ? "all" : "private");
  const subnets = (await clusterSubnets(site))
    .filter((subnet) => type === "all" || isPublic(subnet) === (type === "public"))
    .filter(({ AvailabilityZone }) => zones.length === 0 || zones.includes(AvailabilityZone!));
  const bare = zones.find(
    (zone) => !subnets.some(({ AvailabilityZone }) => AvailabilityZone === zone),
  );
  if (bare !== undefined) {
    const path =
      own.length > 0 ? "spec.availabilityZones" : "the MachinePool's spec.failureDomains";
    refuse("InvalidSpec", `${path}: the cluster has no fitting subnet in ${bare}`);
  }
  return subnets.map(({ SubnetId }) => SubnetId!);
}

function settingsOf({ object: { spec } }: Pool, { replicas }: PoolWant): Settings {
  const seconds = (duration = "5m"): number => Math.round((parseDuration(duration) ?? 0) / 1000);
  return {
    MinSize: spec.minSize,
    MaxSize: spec.maxSize,
    DesiredCapacity: Math.min(Math.max(replicas, spec.minSize), spec.maxSize),
    DefaultCooldown: seconds(spec.defaultCoolDown),
    DefaultInstanceWarmup: seconds(spec.defaultInstanceWarmup),
    CapacityRebalance: spec.capacityRebalance ?? false,
  };
}

export async function planGroup(pool: Pool, want: PoolWant): Promise<Step[]> {
  const { group, template, object } = pool;
  const { minSize, maxSize } = object.spec;
  const steps: Step[] = [];
  if (!want.autoscaled && (want.replicas < minSize || want.replicas > maxSize)) {
    const bounds = `spec.minSize ${minSize} and spec.maxSize ${maxSize}`;
    const message = `the MachinePool's ${want.replicas} replicas are not within ${bounds}`;
    steps.push({ key: "group/bounds", hold: stalled("InvalidSpec", message) });
  }
  if (group) {
    const failures = await orHold("group/launches", () => launchFailures(pool, group));
    return [...steps, ...(await planUpdates(pool, group, want)), ...failures];
  }
  if (!template && !want.template) return steps;
  return [...steps, creation(pool, settingsOf(pool, want), await subnetsOf(pool))];
}

function following({ idOf }: ApplyContext): Settings {
  return { LaunchTemplate: { LaunchTemplateId: idOf(TEMPLATE), Version: LATEST } };
}

function creation({ site, name, tags }: Pool, settings: Settings, subnets: string[]): Change {
  return {
    key: GROUP,
    needs: [TEMPLATE],
    summary: `create Auto Scaling group ${name} of ${settings.DesiredCapacity}`,
    action: "autoscaling:CreateAutoScalingGroup",
    creates: "deduplicated",
    async apply(context) {
      const command = new CreateAutoScalingGroupCommand({
        ...(settings as Required<Settings>),
        ...following(context),
        AutoScalingGroupName: name,
        VPCZoneIdentifier: subnets.join(","),
        // Instances get their tags from the template, which also tags their volumes.
        Tags: tagList(tags).map((tag) => ({ ...tag, PropagateAtLaunch: false })),
      });
      await site.aws.autoScaling.send(command).catch(blaming("spec.awsLaunchTemplate"));
    },
  };
}

/** Apart, so that a template or a subnet that is amiss does not stop the group from scaling. */
async function planUpdates(pool: Pool, group: AutoScalingGroup, want: PoolWant): Promise<Step[]> {
  const { site, name, template } = pool;
  const update = (what: string, settings: (context: ApplyContext) => Settings): Change => ({
    key: `group/${what}`,
    summary: `set ${what} of Auto Scaling group ${name}`,
    action: "autoscaling:UpdateAutoScalingGroup",
    reason: "Scaling",
    async apply(context) {
      const input = { ...settings(context), AutoScalingGroupName: name };
      await site.aws.autoScaling.send(new UpdateAutoScalingGroupCommand(input));
    },
  });
  const steps: Step[] = [];

  const wanted = settingsOf(pool, want);
  if (want.autoscaled) delete wanted.DesiredCapacity;
  const changed = differences<Settings>({ CapacityRebalance: false, ...group }, wanted);
  if (changed) {
    const what = Object.entries(changed).map(
      ([field, value]) => `${field}=${JSON.stringify(value)}`,
    );
    steps.push(update(what.join(", "), () => changed));
  }

  const { LaunchTemplateId, Version } = group.LaunchTemplate ?? {};
  const follows = template && LaunchTemplateId === template.LaunchTemplateId && Version === LATEST;
  if (!follows && (template || want.template)) {
    steps.push({
      ...update("the launch template", following),
      key: FOLLOWS_TEMPLATE,
      needs: [TEMPLATE],
    });
  }

  const moves = await orHold("group/subnets", async () => {
    const subnets = await subnetsOf(pool);
    const actual = group.VPCZoneIdentifier?.split(",").map((id) => id.trim());
    if (sameMembers(actual, subnets)) return [];
    return [update("the subnets", () => ({ VPCZoneIdentifier: subnets.join(",") }))];
  });
  return [...steps, ...moves];
}

/** A group that cannot launch says so only in its activities, so those are read when it is short. */
async function launchFailures({ site, name }: Pool, group: AutoScalingGroup): Promise<Step[]> {
  const live = group.Instances?.filter(({ LifecycleState }) =>
    /^(Pending|InService)/.test(LifecycleState!),
  );
  if ((live?.length ?? 0) >= (group.DesiredCapacity ?? 0)) return [];
  const command = new DescribeScalingActivitiesCommand({
    AutoScalingGroupName: name,
    MaxRecords: 10,
  });
  const reply = await tolerating(/^AccessDenied/, site.aws.autoScaling.send(command));
  if (!reply) {
    const why = "the cause cannot be read without autoscaling:DescribeScalingActivities";
    return [
      { key: "group/launches", hold: waiting("Scaling", `the group is short; ${why}`, 30_000) },
    ];
  }
  const last = reply.Activities?.find(({ Description }) => Description?.startsWith("Launching"));
  if (last?.StatusCode !== "Failed" && last?.StatusCode !== "Cancelled") return [];
  return refuse("LaunchFailed", `the group cannot launch an instance: ${last.StatusMessage}`);
}
