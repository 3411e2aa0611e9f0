import { isControlPlane, type Machine } from "../../capi/core.ts";
import { isDeleting } from "../../kube/objects.ts";
import type { Drivers, Instance } from "../../provider-sdk/provider.ts";
import { attempt, mostSevere, type Result, settled, waiting } from "../../runtime/result.ts";
import { connect } from "../shared/connect.ts";
import { checkOutboundAccess, reportOutboundAccess } from "../shared/outbound-access.ts";
import { POLL_MS, type Scope } from "../shared/scope.ts";
import { MachineBootstrap } from "./bootstrap-data.ts";
import { launch } from "./launch.ts";
import { BALANCER_MEMBER, Membership } from "./load-balancer-membership.ts";
import { reportMachineJoin } from "./node-joined.ts";
import { machineScopeOf, observeMachine } from "./observe.ts";
import { drainIfReclaimed } from "./reclaim.ts";
import { restOf } from "./rest.ts";
import { healthOf, healthOfUnseen, setInstanceStatus } from "./status.ts";

export async function reconcileNormal(scope: Scope, machine: Machine | undefined): Promise<Result> {
  if (!machine) return waiting("WaitingForOwner", "waiting for a Machine to own this object");
  const { ctx } = scope;
  const membership = isControlPlane(machine) ? new Membership(scope, machine) : undefined;
  await membership?.releaseHookIfPointless();
  const invalid = scope.validate();
  const machineScope = machineScopeOf(scope, machine);
  const clusterWait = scope.waitForCluster();
  if (clusterWait && !scope.hasFinalizer && !machineScope.providerID) return clusterWait;

  const drivers = await connect(scope);
  const bootstrap = new MachineBootstrap(scope, machine);
  await bootstrap.inspect(machineScope.providerID);
  const { observation, instance, providerID } = await observeMachine(scope, drivers, {
    ...machineScope,
    bootstrapBlocked: bootstrap.blocker,
  });
  if (providerID === undefined) {
    return invalid ?? clusterWait ?? launch(scope, { bootstrap, membership }, drivers, observation);
  }

  await drainIfReclaimed(scope, drivers, machine, instance);
  if (instance && !isDeleting(machine)) await followJoin(scope, bootstrap, drivers, instance);
  const health = instance ? healthOf(instance) : healthOfUnseen(scope, providerID);
  setInstanceStatus(ctx, machine, instance);
  if (invalid) return mostSevere([health, invalid]);

  if (instance?.state === "running") {
    const { value, error } = await attempt(membership?.reconcile(drivers, providerID));
    const result = error ?? value;
    if (result) ctx.conditionResults.set(BALANCER_MEMBER, result);
  } else if (isDeleting(machine)) {
    await membership?.releaseHook();
  }

  const gone = health.kind !== "settled" && health.reason === "InstanceGone";
  // An instance that one read has missed may be listed again, and still need its data.
  const booted = bootstrap.joined || (gone && instance !== undefined);
  const steps = await observation.plan(booted ? "booted" : "booting");
  const { result } = await scope.execute(drivers, observation, steps);
  const outboundAccess = await checkOutboundAccess(scope, observation);
  await reportOutboundAccess(scope, outboundAccess);
  // Any other has more to ask at a poll: about its token, its load balancer or a reclaim.
  const isPlain =
    bootstrap.joined && !membership?.isUnproven && instance && !instance.interruptible;
  if (isPlain && steps.length === 0)
    ctx.rest = restOf(scope, { observation, steps, outboundAccess });
  ctx.requeueFor(health, settled(gone ? undefined : POLL_MS));
  // Routine upkeep, such as a new tag, does not make a running machine unready.
  return result.kind === "stalled" ? mostSevere([health, result]) : health;
}

async function followJoin(
  scope: Scope,
  bootstrap: MachineBootstrap,
  drivers: Drivers,
  instance: Instance,
): Promise<void> {
  if (!bootstrap.expectsNode) return;
  if (instance.state === "running") await reportMachineJoin(scope, drivers, bootstrap, instance);
  if (bootstrap.joined)
    await scope.ctx.patch({ annotations: { "keelson.dev/node-joined": "true" } });
  else if (["pending", "running"].includes(instance.state))
    await bootstrap.repair({ launched: true });
}
