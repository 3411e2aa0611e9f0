import type { Cluster, Infra } from "../../capi/core.ts";
import { finalizerOf, hasFinalizer, releaseFinalizer } from "../../capi/finalizers.ts";
import { validationResultOf } from "../../capi/validation.ts";
import { timestamp } from "../../kube/clock.ts";
import type { Kind } from "../../kube/kind.ts";
import { isDeleting, keyBeside } from "../../kube/objects.ts";
import { digestOf } from "../../provider-sdk/digest.ts";
import type { Executed, Execution } from "../../provider-sdk/executor.ts";
import {
  pendingCreatesOf,
  pendingCreatesPatch,
  unanswered,
  VISIBILITY_MS,
} from "../../provider-sdk/pending-creates.ts";
import type { Drivers, Observation, Subject } from "../../provider-sdk/provider.ts";
import { RECHECK_MS, type Step } from "../../provider-sdk/steps.ts";
import { annotationOf } from "../../runtime/annotations.ts";
import { conditionOf } from "../../runtime/conditions.ts";
import type { ReconcileContext } from "../../runtime/reconcile-context.ts";
import {
  mostSevere,
  ReconcileError,
  type Result,
  settled,
  type Unsettled,
  waiting,
} from "../../runtime/result.ts";
import { BuiltWith } from "./built-with.ts";
import type { Dependencies } from "./dependencies.ts";
import type { Listers } from "./listers.ts";

/** An instance can stop or be reclaimed without a word to Kubernetes. */
export const POLL_MS = 45_000;

const PERMISSIONS = "PermissionsGranted";

export type InfraContext = ReconcileContext<Infra["spec"]>;
type AnyObservation = Omit<Observation<unknown, never>, "plan">;

interface ExecuteOptions extends Pick<Execution, "readUserData" | "replaces"> {
  /** Nothing follows from these steps, so what they write is read back only at the next poll. */
  isRoutine?: boolean;
}

/** One infrastructure object in its Cluster, and the steps that the reconcile of every kind has. */
export class Scope {
  readonly listers: Listers;
  readonly clusterName: string | undefined;
  readonly cluster: Cluster | undefined;

  constructor(
    readonly deps: Dependencies,
    readonly kind: Kind,
    readonly ctx: InfraContext,
    /** What the object's owner says, when it has one. */
    clusterName: string | undefined,
  ) {
    this.listers = deps.listers;
    this.clusterName = clusterName ?? annotationOf(ctx.object, "keelson.dev/cluster-name");
    this.cluster = this.listers.clusters.get(this.clusterKey);
  }

  get clusterKey(): string {
    return keyBeside(this.ctx.object, this.clusterName ?? "");
  }

  get infraCluster(): Infra | undefined {
    const isCluster = this.kind === this.deps.provider.cluster;
    return isCluster ? this.ctx.object : this.listers.infraClusterOf(this.clusterKey);
  }

  get builtWith(): BuiltWith {
    return BuiltWith.of(this.kind, this.ctx.object);
  }

  get subject(): Subject<Infra["spec"]> {
    return subjectOf(this.kind, this.ctx.object);
  }

  /** Without our finalizer, nothing has been made for the object. */
  get hasFinalizer(): boolean {
    return hasFinalizer(this.ctx.object, this.kind);
  }

  get handedBack(): boolean {
    return annotationOf(this.cluster, "keelson.dev/handed-back") !== undefined;
  }

  get clusterIsDeleting(): boolean {
    return isDeleting(this.cluster) || isDeleting(this.infraCluster);
  }

  /**
   * An externally managed cluster cannot be given an id, so its machines and pools keep one
   * themselves. The endpoint tells it from one of the same name under another management cluster.
   */
  get externalId(): string | undefined {
    const { infraCluster, ctx, clusterKey } = this;
    if (annotationOf(infraCluster, "cluster.x-k8s.io/managed-by") === undefined) return undefined;
    const derived = digestOf([clusterKey, infraCluster?.spec.controlPlaneEndpoint?.host], 32);
    return annotationOf(ctx.object, "keelson.dev/cluster-id") ?? derived;
  }

  /**
   * What is wrong with the spec, if anything. It is thrown for an object for which nothing was made.
   * Any other is still observed and reported on, though none of its spec is applied.
   */
  validate(): Unsettled | undefined {
    const result = validationResultOf(this.kind, this.subject, this.builtWith.findings);
    if (result && !this.hasFinalizer) throw new ReconcileError(result);
    return result;
  }

  /** Why a machine or a group may not be made yet, if it may not. */
  waitForCluster(): Unsettled | undefined {
    const provisioned = this.cluster?.status?.initialization?.infrastructureProvisioned;
    if (provisioned && !this.clusterIsDeleting) return undefined;
    const why = this.clusterIsDeleting ? "is being deleted" : "has no infrastructure yet";
    return waiting("WaitingForCluster", `Cluster ${this.clusterName} ${why}`);
  }

  /** Stores what was observed, with the finalizer, before anything is changed. */
  async record(observation: AnyObservation, spec?: object): Promise<void> {
    const { ctx, kind, builtWith } = this;
    const { record, ids, failedTokens = [], status = {}, conditionResults = {} } = observation;
    const { finalizers = [] } = ctx.object.metadata;
    ctx.setStatus(status);
    this.reportMissingPermissions(observation);
    for (const [type, result] of Object.entries(conditionResults))
      ctx.conditionResults.set(type, result);
    const launched = kind === this.deps.provider.machine && observation.observed !== "absent";
    const pending = { ...this.deps.erasedCreates.of(ctx.object), ...pendingCreatesOf(ctx.object) };
    await ctx.patch({
      spec: builtWith.specPatch({ ...record?.spec, ...spec }),
      annotations: {
        "keelson.dev/cluster-id": this.externalId,
        "keelson.dev/cluster-name": this.clusterName,
        ...(launched && builtWith.annotations(spec)),
        ...record?.annotations,
        ...pendingCreatesPatch(unanswered(pending, ids, failedTokens)),
      },
      finalizers: this.hasFinalizer ? undefined : [...finalizers, finalizerOf(kind)],
    });
  }

  /** The condition appears with the first permission that is missed, and leaves Ready alone. */
  reportMissingPermissions({
    missingPermissions: missing,
  }: Pick<AnyObservation, "missingPermissions">): void {
    const { conditionResults, object } = this.ctx;
    if (missing?.length) {
      const parts = missing.map(({ permission, effect }) => `without ${permission}, ${effect}`);
      conditionResults.set(PERMISSIONS, waiting("PermissionDenied", parts.join("; "), Infinity));
    } else if (missing && conditionOf(object, PERMISSIONS)) {
      conditionResults.set(PERMISSIONS, settled());
    }
  }

  async execute(
    { rateLimiter }: Drivers,
    { ids }: AnyObservation,
    steps: Step[],
    { isRoutine, ...options }: ExecuteOptions = {},
  ): Promise<Executed & { result: Result }> {
    const { ctx, deps } = this;
    const reason = isDeleting(ctx.object) ? "Deleting" : "Provisioning";
    const executed = await deps.executor.run(steps, { ctx, rateLimiter, ids, reason, ...options });
    const results = [...executed.results.values()];
    ctx.requeueFor(...results.filter(({ kind }) => !isRoutine || kind !== "progressed"));
    return { ...executed, result: mostSevere(results) };
  }

  /** The finalizer goes only when a read shows nothing, and no create can still come to light. */
  async tearDown(drivers: Drivers, observation: AnyObservation, steps: Step[]): Promise<Result> {
    const { ctx, kind } = this;
    if (steps.length > 0) return (await this.execute(drivers, observation, steps)).result;

    for (const [key, { at }] of Object.entries(pendingCreatesOf(ctx.object))) {
      const until = Date.parse(at) + VISIBILITY_MS;
      if (ctx.runtime.clock.now() >= until) continue;
      const message = `${key} may have been created; looking for it until ${timestamp(until)}`;
      return waiting("WaitingForVisibility", message, RECHECK_MS);
    }
    return releaseFinalizer(ctx, kind);
  }
}

/** Status is output and never input, so no provider is given it. */
export function withoutStatus({ status: _, ...subject }: Infra): Subject<Infra["spec"]> {
  return subject;
}

/** The object as a provider sees it. */
export function subjectOf(kind: Kind, object: Infra): Subject<Infra["spec"]> {
  return withoutStatus(BuiltWith.of(kind, object).asBuilt);
}
