import type { CustomObject, Kind } from "../kube/kind.ts";
import type { ReconcileContext } from "./reconcile-context.ts";
import type { Result } from "./result.ts";

/** The result that the Ready condition shows. "paused" leaves Ready as it is. */
export type ReconcileEnd = Result | "paused" | "unmanaged";

/** What a controller does with each object of its kind. */
export interface Reconciler<Spec = unknown> {
  kind: Kind<Spec>;
  /** Objects of one lane share their workers, and never wait for those of another. */
  laneOf?(object: CustomObject<Spec>): string;
  /** Objects of one group share their reads, so those that wait for a worker are started together. */
  groupOf?(object: CustomObject<Spec>): string | undefined;
  /** False for an object that is somebody else's, to which nothing at all is written. */
  manages?(ctx: ReconcileContext<Spec>): boolean;
  /** Sets the fields of status that must be right even while the object is paused. */
  convertStatus?(ctx: ReconcileContext<Spec>): void;
  /** Why the object is paused, if it is. A kind without this has no Paused condition. */
  pausedBecause?(ctx: ReconcileContext<Spec>): string | undefined;
  /** Fields of status that follow from the result that Ready shows. */
  statusOf?(ready: Result): Record<string, unknown>;
  reconcile(ctx: ReconcileContext<Spec>): Promise<ReconcileEnd>;
  /** With `ReconcileContext.rest`: gives the present view of any object that rests in the group of this one. */
  viewerOf?(ctx: ReconcileContext<Spec>): Promise<(object: CustomObject<Spec>) => Promise<string>>;
}

/** The one place where pause is honoured. */
export async function runReconciler<Spec>(
  reconciler: Reconciler<Spec>,
  ctx: ReconcileContext<Spec>,
): Promise<ReconcileEnd> {
  if (reconciler.manages?.(ctx) === false) return "unmanaged";
  reconciler.convertStatus?.(ctx);
  const message = reconciler.pausedBecause?.(ctx);
  if (message !== undefined) {
    ctx.setCondition({ type: "Paused", status: "True", reason: "Paused", message });
    return "paused";
  }
  if (reconciler.pausedBecause) {
    ctx.setCondition({ type: "Paused", status: "False", reason: "NotPaused" });
  }
  return reconciler.reconcile(ctx);
}
