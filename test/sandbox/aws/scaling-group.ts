import { randomUUID } from "node:crypto";
import type { Backend } from "./backend.ts";
import type { Instances } from "./instances.ts";
import type { LaunchTemplates } from "./launch-templates.ts";
import { AwsError, itemsOf, listOf, type Params, under } from "./wire.ts";

const RETRY_LAUNCH_MS = 60_000;

export interface GroupMember {
  id: string;
  zone: string;
  subnet: string;
  templateId: string;
  version: number;
  type: string;
  launchedAt: number;
  protected: boolean;
}

export interface Compute {
  backend: Backend;
  instances: Instances;
  templates: LaunchTemplates;
}

/** Which a group names directly, or in its mixed instances policy. */
export function templateOf(settings: Params) {
  const mixed = under(settings, "MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification");
  return { ...under(settings, "LaunchTemplate"), ...mixed };
}

/** One Auto Scaling group, which keeps its size with real instances in moto. */
export class ScalingGroup {
  readonly uuid = randomUUID();
  readonly tags = new Map<string, Params>();
  /** Newest first. */
  readonly activities: Params[] = [];
  readonly hooks = new Map<string, Params>();
  readonly suspended = new Set<string>();
  members: GroupMember[] = [];
  deleting = false;
  #noLaunchBefore = 0;

  constructor(
    private readonly compute: Compute,
    readonly name: string,
    /** As on the wire: `MinSize`, `LaunchTemplate.Version` and so on. */
    public settings: Params,
  ) {}

  get desired() {
    return this.deleting ? 0 : Number(this.settings.DesiredCapacity);
  }

  get live() {
    return this.members.filter((member) => this.stateOf(member) !== "Terminating");
  }

  stateOf({ id }: GroupMember) {
    const phase = this.compute.instances.phaseOf(id);
    return phase === "pending" ? "Pending" : phase === "started" ? "InService" : "Terminating";
  }

  /** `surge` is how many instances above its size a refresh lets it run. */
  async keepSize(surge = 0) {
    const { backend, instances } = this.compute;
    const expendable = this.live.filter((member) => this.deleting || !member.protected);
    const frozen = this.suspended.has("Terminate") && !this.deleting;
    const excess = frozen ? 0 : Math.max(0, this.live.length - this.desired - surge);
    for (const member of expendable.slice(0, excess)) await this.terminate(member);
    while (
      !this.suspended.has("Launch") &&
      this.live.length < this.desired + surge &&
      backend.clock.now() >= this.#noLaunchBefore
    ) {
      await this.#launch();
    }
    this.members = this.members.filter(
      ({ id }) => (instances.phaseOf(id) ?? "terminated") !== "terminated",
    );
  }

  async terminate({ id }: GroupMember) {
    await this.compute.backend.ask("ec2", "TerminateInstances", { "InstanceId.1": id });
    this.#record(`Terminating EC2 instance: ${id}`, { StatusCode: "Successful" });
  }

  async #launch() {
    const { backend, templates } = this.compute;
    const load = (subnet: string) => this.live.filter((member) => member.subnet === subnet).length;
    const subnets: string[] = this.settings.VPCZoneIdentifier.split(",").map((id: string) =>
      id.trim(),
    );
    const subnet = subnets.toSorted((a, b) => load(a) - load(b))[0]!;
    const { LaunchTemplateId: templateId, Version } = templateOf(this.settings);
    try {
      const { number: version, data } = templates.resolve(templateId, Version);
      const reply = await backend.ask("ec2", "RunInstances", {
        ...data,
        ...this.#mix(),
        SubnetId: subnet,
        MinCount: 1,
        MaxCount: 1,
      });
      const [{ instanceId: id, instanceType: type, placement }] = itemsOf(reply.instancesSet);
      const launchedAt = backend.clock.now();
      this.members.push({
        id,
        zone: placement.availabilityZone,
        subnet,
        templateId,
        version,
        type,
        launchedAt,
        protected: false,
      });
      this.#record(`Launching a new EC2 instance: ${id}`, { StatusCode: "Successful" });
    } catch (error) {
      if (!(error instanceof AwsError)) throw error;
      this.#noLaunchBefore = backend.clock.now() + RETRY_LAUNCH_MS;
      const StatusMessage = `${error.message} Launching EC2 instance failed.`;
      this.#record(`Launching a new EC2 instance.  Status Reason: ${StatusMessage}`, {
        StatusCode: "Failed",
        StatusMessage,
      });
    }
  }

  /** The first type always has capacity. The on-demand share is rounded up. */
  #mix(): Params {
    const policy = under(this.settings, "MixedInstancesPolicy");
    const [first] = listOf(policy, "LaunchTemplate.Overrides.member");
    const { OnDemandBaseCapacity: base = 0, OnDemandPercentageAboveBaseCapacity: share = 100 } =
      under(policy, "InstancesDistribution");
    const onDemandAmong = (count: number) =>
      Math.min(count, base) + Math.ceil((Math.max(0, count - base) * share) / 100);
    const spot = onDemandAmong(this.live.length + 1) === onDemandAmong(this.live.length);
    return { ...first, ...(spot && { "InstanceMarketOptions.MarketType": "spot" }) };
  }

  #record(Description: string, status: Params) {
    const StartTime = new Date(this.compute.backend.clock.now()).toISOString();
    this.activities.unshift({
      ActivityId: randomUUID(),
      AutoScalingGroupName: this.name,
      Description,
      StartTime,
      ...status,
    });
  }
}
