import type { Observation } from "../../provider-sdk/provider.ts";
import { annotationOf } from "../../runtime/annotations.ts";
import { conditionFor, conditionOf } from "../../runtime/conditions.ts";
import { attempt, type Result, settled } from "../../runtime/result.ts";
import type { Scope } from "./scope.ts";

export const OUTBOUND_ACCESS = "OutboundAccess";

/** Undefined where the provider cannot tell. */
export async function checkOutboundAccess(
  { infraCluster }: Scope,
  observation: Pick<Observation<unknown, never>, "outboundAccess">,
): Promise<Result | undefined> {
  const intended = annotationOf(infraCluster, "keelson.dev/private-network") === "true";
  const { value, error } = await attempt(intended ? settled() : observation.outboundAccess?.());
  return error ?? value;
}

/**
 * Warns of instances with no route to the internet. A proxy or a mirror may serve them, so this
 * holds nothing back, leaves Ready alone and asks for no earlier reconcile.
 */
export async function reportOutboundAccess(
  { ctx }: Scope,
  result: Result | undefined,
): Promise<void> {
  if (!result) return;
  const before = conditionOf(ctx.object, OUTBOUND_ACCESS);
  const verdict = conditionFor(OUTBOUND_ACCESS, result);
  if (result.kind === "settled") {
    if (before) ctx.setCondition(verdict);
  } else if (result.reason === "PermissionDenied") {
    ctx.setCondition({ ...verdict, status: "Unknown" });
  } else if (result.reason === "NoOutboundRoute") {
    ctx.setCondition(verdict);
    const { reason, message } = result;
    if (before?.message !== message) await ctx.recordEvent({ type: "Warning", reason, message });
  }
}
