import { type Infra, isControlPlane, refersTo } from "../../capi/core.ts";
import { releaseFinalizer } from "../../capi/finalizers.ts";
import { pauseReasonOf } from "../../capi/pause.ts";
import type { Kind } from "../../kube/kind.ts";
import { isDeleting, keyBeside } from "../../kube/objects.ts";
import type { Reconciler } from "../../runtime/reconciler.ts";
import type { Result } from "../../runtime/result.ts";
import type { Dependencies } from "./dependencies.ts";
import { clusterKeyOf, rememberedCluster } from "./listers.ts";
import { NotOwner } from "./ownership.ts";
import { type InfraContext, Scope } from "./scope.ts";

export type InfraReconciler = Reconciler<Infra["spec"]>;

/** What differs between the controllers of clusters, machines, pools and templates. */
export interface InfraPhases {
  /** As the object's owner says. */
  clusterNameOf(object: Infra): string | undefined;
  manages?(scope: Scope): boolean;
  convertStatus?(scope: Scope): void;
  reconcileNormal(scope: Scope): Promise<Result>;
  /** A kind without it has no finalizer. */
  reconcileDelete?(scope: Scope): Promise<Result>;
  viewerOf?(scope: Scope): Promise<(object: Infra) => Promise<string>>;
}

export function infraReconciler(
  deps: Dependencies,
  kind: Kind,
  phases: InfraPhases,
): InfraReconciler {
  const scopeOf = (ctx: InfraContext): Scope =>
    new Scope(deps, kind, ctx, phases.clusterNameOf(ctx.object));
  async function reconcile(ctx: InfraContext): Promise<Result> {
    if (!isDeleting(ctx.object)) return phases.reconcileNormal(scopeOf(ctx));
    try {
      return await phases.reconcileDelete!(scopeOf(ctx));
    } catch (error) {
      // The deletion of a copy ends at once, and leaves the cloud as it is.
      if (!(error instanceof NotOwner)) throw error;
      const message = `nothing in the cloud is deleted with it: ${error.message}`;
      await ctx.recordEvent({ type: "Warning", reason: error.result.reason, message });
      return releaseFinalizer(ctx, kind);
    }
  }
  return {
    kind: kind as Kind<Infra["spec"]>,
    laneOf(object) {
      const { provider, listers } = deps;
      const name = phases.clusterNameOf(object);
      const clusterKey = name === undefined ? rememberedCluster(object) : keyBeside(object, name);
      const infraCluster =
        kind === provider.cluster ? object : listers.infraClusterOf(clusterKey ?? "");
      // A control plane's health gate must not queue behind a crowd of workers.
      const controlPlane = isControlPlane(listers.ownerOf(object, listers.machines) ?? object);
      return JSON.stringify([
        infraCluster && provider.locationOf?.(infraCluster.spec),
        controlPlane,
      ]);
    },
    groupOf: clusterKeyOf,
    manages(ctx) {
      const scope = scopeOf(ctx);
      const reference = scope.cluster?.spec?.infrastructureRef;
      if (reference && !refersTo(reference, deps.provider.cluster)) return false;
      if (isDeleting(ctx.object) && !(phases.reconcileDelete && scope.hasFinalizer)) return false;
      return phases.manages?.(scope) ?? true;
    },
    statusOf(ready) {
      const isInvalid = ready.kind === "stalled" && ready.reason === "InvalidSpec";
      // Only the kinds that are built have frozen fields, and a place in status for these.
      return { invalidFields: isInvalid && kind.isBuilt ? ready.fields : undefined };
    },
    convertStatus: (ctx) => phases.convertStatus?.(scopeOf(ctx)),
    pausedBecause(ctx) {
      const { handedBack, cluster } = scopeOf(ctx);
      return handedBack
        ? `the Cluster has annotation keelson.dev/handed-back`
        : pauseReasonOf(ctx.object, cluster);
    },
    viewerOf: phases.viewerOf && ((ctx) => phases.viewerOf!(scopeOf(ctx))),
    reconcile: (ctx) =>
      deps.shardCache?.whileCached(ctx.object, () => reconcile(ctx)) ?? reconcile(ctx),
  };
}
