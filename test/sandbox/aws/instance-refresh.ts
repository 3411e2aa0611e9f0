import { randomUUID } from "node:crypto";
import type { Backend } from "./backend.ts";
import type { GroupMember, ScalingGroup } from "./scaling-group.ts";
import type { Params } from "./wire.ts";

/** A refresh that makes no progress for an hour fails. */
const PATIENCE_MS = 60 * 60_000;

/** Replaces, batch by batch, the instances that the group had when it began. */
export class InstanceRefresh {
  readonly id = randomUUID();
  status = "Pending";
  /** Instances above the group's size, while it launches before it terminates. */
  surge = 0;
  readonly #startedAt: number;
  readonly #originals: Set<GroupMember>;
  #progressAt: number;
  #end: Params = {};

  constructor(
    private readonly backend: Backend,
    private readonly group: ScalingGroup,
    readonly preferences: Params,
  ) {
    this.#startedAt = this.#progressAt = backend.clock.now();
    this.#originals = new Set(group.live);
  }

  get active() {
    return ["Pending", "InProgress", "Cancelling"].includes(this.status);
  }

  cancel() {
    this.status = "Cancelling";
    this.#progressAt = this.backend.clock.now();
  }

  async advance() {
    const { group, preferences } = this;
    const now = this.backend.clock.now();
    if (!this.active || now === this.#progressAt) return;
    if (this.status === "Cancelling") return this.#finish("Cancelled");
    this.status = "InProgress";
    if (now > this.#progressAt + PATIENCE_MS) {
      return this.#finish("Failed", "Instances could not be replaced within an hour.");
    }

    const warmUpMs =
      1000 * Number(preferences.InstanceWarmup ?? group.settings.DefaultInstanceWarmup ?? 0);
    const isWarm = ({ launchedAt }: GroupMember) =>
      now >= launchedAt + this.backend.delays.instanceStart + warmUpMs;
    const replacements = group.live.filter((member) => !this.#originals.has(member));
    if (group.live.length < group.desired + this.surge || !replacements.every(isWarm)) return;

    const originals = group.live.filter((member) => this.#originals.has(member));
    const replaceable = originals.filter(
      (member) => !member.protected || preferences.ScaleInProtectedInstances === "Refresh",
    );
    if (replaceable.length === 0) {
      const waits = originals.length > 0 && preferences.ScaleInProtectedInstances !== "Ignore";
      if (!waits) this.#finish("Successful");
      return;
    }

    const { MinHealthyPercentage: min = 90, MaxHealthyPercentage: max = 100 } = preferences;
    const batch = replaceable.slice(
      0,
      Math.max(1, Math.floor((group.desired * (max - min)) / 100)),
    );
    const launchesFirst = Number(min) === 100 && this.surge === 0;
    this.surge = launchesFirst ? batch.length : 0;
    if (!launchesFirst) for (const member of batch) await group.terminate(member);
    this.#progressAt = now;
  }

  describe() {
    return {
      InstanceRefreshId: this.id,
      AutoScalingGroupName: this.group.name,
      Status: this.status,
      StartTime: new Date(this.#startedAt).toISOString(),
      Preferences: this.preferences,
      ...this.#end,
    };
  }

  #finish(status: string, StatusReason?: string) {
    this.status = status;
    this.surge = 0;
    this.#end = { EndTime: new Date(this.backend.clock.now()).toISOString(), StatusReason };
  }
}
