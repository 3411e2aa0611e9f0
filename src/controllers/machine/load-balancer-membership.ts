import { type BootstrapConfig, readBootstrapConfig } from "../../capi/bootstrap-config.ts";
import { type Machine, PRE_DRAIN_HOOK } from "../../capi/core.ts";
import { timestamp } from "../../kube/clock.ts";
import { isDeleting } from "../../kube/objects.ts";
import type { Drivers, Member } from "../../provider-sdk/provider.ts";
import { RECHECK_MS } from "../../provider-sdk/steps.ts";
import { annotationOf } from "../../runtime/annotations.ts";
import { conditionFor } from "../../runtime/conditions.ts";
import { patchObject } from "../../runtime/reconcile-context.ts";
import { refuse, type Result, someOf, waiting } from "../../runtime/result.ts";
import type { Scope } from "../shared/scope.ts";
import { unclaimedMembers } from "../shared/unclaimed-instances.ts";
import {
  type Candidate,
  describeGate,
  describeUnproven,
  gateFor,
  hasPassed,
  mayGoFirst,
  mayRefill,
  mustStepBack,
  type Situation,
} from "./health-gate.ts";

export const BALANCER_MEMBER = "BalancerMember";

/** How long the last serving member's deletion waits for a successor to serve. */
const HANDOVER_MS = 10 * 60_000;

/** One control-plane machine's place in the API server's load balancer. */
export class Membership {
  constructor(
    private readonly scope: Scope,
    private machine: Machine,
  ) {}

  /** It has yet to pass its gate. */
  get isUnproven(): boolean {
    return !annotationOf(this.scope.ctx.object, "keelson.dev/joined");
  }

  /** Needs no cloud, and so comes first: no outage there can leave a Machine stuck on our hook. */
  async releaseHookIfPointless(): Promise<void> {
    const { scope, machine } = this;
    if (!isDeleting(machine) || !this.#hooked) return;
    const remainingMs = this.#deadline - scope.ctx.runtime.clock.now();
    const hasSuccessor = this.#peers.some((peer) => !isDeleting(peer.machine));
    if (scope.clusterIsDeleting || remainingMs <= 0 || !hasSuccessor) return this.releaseHook();
    scope.ctx.requeueFor(waiting("WaitingForSuccessor", "the deadline of the hook", remainingMs));
  }

  releaseHook(): Promise<void> {
    return this.#setHook(null);
  }

  /** Before a launch: `kubeadm init` behind the endpoint of a running control plane would split it. */
  async refuseSecondControlPlane(drivers: Drivers): Promise<void> {
    const config = drivers.loadBalancer && (await this.#kubeadmConfig());
    if (!config || config.spec?.joinConfiguration?.controlPlane !== undefined) return;
    const unclaimed = await unclaimedMembers(this.scope, drivers);
    if (unclaimed.length === 0) return;
    const why = `it would start a new control plane, and one still runs on ${someOf(unclaimed)}`;
    refuse("UnclaimedInstances", `not launched: ${why}, which no Machine claims`);
  }

  /** For an instance that runs. A member that has joined stays one, whatever its health. */
  async reconcile(drivers: Drivers, providerID: string): Promise<Result | undefined> {
    const { scope, machine } = this;
    // No cloud lists the members of many load balancers at once, so a resync looks for their drift.
    if (scope.ctx.poll?.isBrief && !this.isUnproven) return undefined;
    const loadBalancer = await drivers.loadBalancer?.(providerID);
    if (!loadBalancer) return undefined;
    scope.reportMissingPermissions(loadBalancer);
    const members = loadBalancer.observed;
    const self = members.find((member) => member.providerID === providerID);
    const become = async (desired: "member" | "absent"): Promise<Result> =>
      (await scope.execute(drivers, loadBalancer, await loadBalancer.plan(desired))).result;

    if (isDeleting(machine)) {
      const replaced = this.#anotherStaysServing(members);
      if (!replaced && self?.serving && this.#hooked) {
        const message = `no other machine serves yet; holding until ${timestamp(this.#deadline)}`;
        return waiting("WaitingForSuccessor", message, RECHECK_MS);
      }
      // The last member stays to the end: Cluster API drains the node through the load balancer.
      const left = replaced ? await become("absent") : undefined;
      // Past the hook its etcd member is removed, and its API server would hang what it is sent.
      if (!left || left.kind === "settled" || left.kind === "stalled") await this.releaseHook();
      return left && left.kind !== "settled" ? left : waiting("Deleting", "the Machine is leaving");
    }

    const { ctx, cluster } = scope;
    const gate = gateFor(cluster, machine);
    const proven = hasPassed(gate, machine, self);
    const situation = { cluster, peers: this.#peers, members };
    if (gate !== "None" && !proven && !(await this.#isExempt(self, situation))) {
      const left = await become("absent");
      if (left.kind !== "settled") return left;
      await this.releaseHook();
      return waiting("WaitingForAPIServer", describeGate(gate, machine));
    }
    // Remembers that it has passed the gate. `keelson.dev/node-joined` is about its Node.
    const annotations = { "keelson.dev/joined": proven ? "true" : undefined };
    const marks = [ctx.patch({ annotations }), this.#setHook("keelson")];
    // Side by side, since the gate waits for both. Neither may outlive the reconcile.
    await Promise.allSettled(marks);
    await Promise.all(marks);
    const result = await become("member");
    const vouchedFor = gate !== "None" && !this.isUnproven;
    if (result.kind !== "settled" || vouchedFor) return result;
    const message = describeUnproven(gate, machine);
    ctx.setCondition({ ...conditionFor(BALANCER_MEMBER, result), message });
    return undefined;
  }

  async #isExempt(member: Member | undefined, situation: Situation): Promise<boolean> {
    const { ctx } = this.scope;
    const self = { machine: this.machine, infra: ctx.object };
    if (member) return !mustStepBack(self, member, situation);
    if (mayRefill(self, situation)) return true;
    if (!(await mayGoFirst(self, situation, () => this.#kubeadmConfig()))) return false;
    await ctx.patch({ annotations: { "keelson.dev/first-member": "true" } });
    return true;
  }

  async #kubeadmConfig(): Promise<BootstrapConfig | undefined> {
    const { metadata, spec } = this.machine;
    const reference = spec.bootstrap?.configRef;
    if (reference?.kind !== "KubeadmConfig") return undefined;
    return readBootstrapConfig(this.scope.ctx.runtime.client, metadata.namespace, reference);
  }

  #anotherStaysServing(members: Member[]): boolean {
    const staying = this.#peers.filter(({ machine }) => !isDeleting(machine));
    return members.some(
      ({ serving, providerID }) =>
        serving && staying.some(({ infra }) => infra?.spec.providerID === providerID),
    );
  }

  get #peers(): Candidate[] {
    const { listers, clusterKey } = this.scope;
    return listers
      .controlPlaneOf(clusterKey)
      .filter(({ metadata }) => metadata.name !== this.machine.metadata.name)
      .map((machine) => ({ machine, infra: listers.infraMachineOf(machine) }));
  }

  get #hooked(): boolean {
    return annotationOf(this.machine, PRE_DRAIN_HOOK) !== undefined;
  }

  get #deadline(): number {
    return Date.parse(this.machine.metadata.deletionTimestamp ?? "") + HANDOVER_MS;
  }

  async #setHook(owner: string | null): Promise<void> {
    const { runtime, listers } = this.scope.deps;
    const annotations = { [PRE_DRAIN_HOOK]: owner };
    this.machine = await patchObject(runtime, listers.machines, this.machine, { annotations });
  }
}
