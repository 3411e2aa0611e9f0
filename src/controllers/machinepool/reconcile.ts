import { type MachinePool, machinePools } from "../../capi/core.ts";
import { type DesiredPool, type ObservedPool, ROLLOUT } from "../../provider-sdk/provider.ts";
import { annotationOf } from "../../runtime/annotations.ts";
import { patchObject } from "../../runtime/reconcile-context.ts";
import { attempt, type Result, settled, type Unsettled, waiting } from "../../runtime/result.ts";
import { checkOutboundAccess, reportOutboundAccess } from "../shared/outbound-access.ts";
import { POLL_MS, type Scope } from "../shared/scope.ts";
import { inspectPoolData, type PoolData, readPoolData } from "./bootstrap-data.ts";
import { planDepartures } from "./departures.ts";
import { instancesOfRound } from "./join-retries.ts";
import { reportPoolJoins } from "./node-joined.ts";
import { type ObservedGroup, observeGroup } from "./observe.ts";
import { PoolMachines } from "./pool-machines.ts";
import { decideRollout, type Rollout } from "./rollout.ts";
import { isTrouble, rolledOutResult, sizeResult, whyNotReady } from "./status.ts";
import {
  decideTemplate,
  dueWrite,
  lacksOnlyTheToken,
  noteRefusedRenewal,
  type TemplateDecision,
} from "./template.ts";
import { checkVersion } from "./version.ts";

type Found = ObservedGroup & { reading: Promise<PoolData> };

export async function reconcileNormal(
  scope: Scope,
  pool: MachinePool | undefined,
): Promise<Result> {
  if (!pool) return waiting("WaitingForOwner", "waiting for a MachinePool to own this object");
  const invalid = scope.validate();
  const clusterWait = scope.waitForCluster();
  if (clusterWait && !scope.hasFinalizer) return clusterWait;

  // Side by side, since a new token waits for both. Neither may outlive the reconcile.
  const [observing, reading] = [observeGroup(scope, pool), readPoolData(scope, pool)];
  await Promise.allSettled([observing, reading]);
  const found = { ...(await observing), reading };
  const { group } = found.observation.observed;
  scope.ctx.requeueFor(settled(POLL_MS));
  await reportOutboundAccess(scope, await checkOutboundAccess(scope, found.observation));
  const machines = new PoolMachines(scope);
  scope.ctx.setStatus({ infrastructureMachineKind: machines.kind });
  if (group) {
    await machines.follow(group.instances, pool);
    const leaving = group.instances.flatMap((each) =>
      each.state === "leaving" ? each.providerID : [],
    );
    await machines.drain(found.drivers, leaving, "the cloud is taking it out of the pool");
  }

  if (invalid) return group ? keepJoinable(scope, pool, found, { machines, invalid }) : invalid;
  if (clusterWait && !group) return clusterWait;
  return converge(scope, pool, found, machines);
}

/** Template, rollout, size: decided first, then carried out, then reported. */
async function converge(
  scope: Scope,
  pool: MachinePool,
  { drivers, observation, reading }: Found,
  machines: PoolMachines,
): Promise<Result> {
  const { observed } = observation;
  const size = await desiredSize(scope, pool, observed);
  const template = await decideTemplate(scope, pool, observation, reading);
  const rollout = decideRollout(observed, template, {
    drains: machines.enabled,
    rollOnContent: [scope.ctx.object, pool].some(
      (each) => annotationOf(each, "keelson.dev/roll-on-bootstrap-change") === "true",
    ),
  });
  const neverJoined = await instancesOfRound(scope);
  const now = scope.ctx.runtime.clock.now();
  const situation = { ...size, pool, machines, rollout, neverJoined, now };
  const { drain, ...departures } = planDepartures(observed, situation);

  const steps = await observation.plan({
    ...size,
    ...departures,
    ...refreshFor(rollout, template),
    template: template.write,
  });
  const { results, result } = await scope.execute(drivers, observation, steps, {
    readUserData: () => scope.deps.bootstrap.readForUse(template.source),
    replaces: rollout.replaces,
    isRoutine:
      rollout.state === "upToDate" &&
      lacksOnlyTheToken(observed.template, template) &&
      steps.every(({ upkeep }) => upkeep),
  });
  noteRefusedRenewal(scope, template, result);
  const cause = rollout.state === "rollingByKeelson" ? rollout.cause : undefined;
  const unjoined = drain.filter((providerID) => neverJoined.includes(providerID));
  await machines.drain(drivers, unjoined, "it never became a Node");
  const others = drain.filter((providerID) => !unjoined.includes(providerID));
  await machines.drain(drivers, others, cause ?? "the pool is above its size");

  // Last, since these ask the workload cluster, which a new token must not wait for.
  if (observed.group) {
    const mayReplace = template.data && !template.write && !observed.policy.frozen;
    await reportPoolJoins(scope, drivers, pool, {
      ...observed.group,
      data: template.dataBlocker ?? settled(),
      replaceableFrom: mayReplace ? observed.template?.hash : undefined,
    });
  }
  const version = await checkVersion(scope, pool, observed, template.spec);

  const draining = machines.draining(cause ? "RollingOut" : "Scaling");
  // The provider's step knows more of a rollout by the cloud, and is never settled while one runs.
  const rolling = results.get(ROLLOUT) ?? rolledOutResult(rollout, draining);
  const rolledOut = rolling.kind === "settled" ? version : rolling;
  scope.ctx.conditionResults.set("RolledOut", rolledOut);
  const replicas = machines.enabled && !size.autoscaled ? size.replicas : undefined;
  return (
    whyNotReady(template, steps, results, [rolledOut, draining ?? settled()]) ??
    sizeResult(observed.group, replicas)
  );
}

function refreshFor(
  rollout: Rollout,
  { spec }: TemplateDecision,
): Pick<DesiredPool, "refresh" | "upToDateSince"> {
  if (rollout.state === "rollingByCloud") return { refresh: rollout.request };
  const wasEdited = rollout.state === "upToDate" && spec?.changed.length;
  return wasEdited ? { upToDateSince: Date.parse(spec.at) } : {};
}

/** When an autoscaler owns the size, the MachinePool follows the group. */
async function desiredSize(
  { ctx: { runtime } }: Scope,
  pool: MachinePool,
  { group }: ObservedPool,
): Promise<Pick<DesiredPool, "replicas" | "autoscaled">> {
  const autoscaled =
    (annotationOf(pool, "cluster.x-k8s.io/replicas-managed-by") ?? "false") !== "false";
  if (autoscaled && group) {
    await patchObject(runtime, runtime.cache.of(machinePools), pool, {
      spec: { replicas: group.size },
    });
  }
  return { replicas: pool.spec.replicas ?? 1, autoscaled };
}

/** An invalid spec is not applied, but the group's new instances still need a live token. */
async function keepJoinable(
  scope: Scope,
  pool: MachinePool,
  { drivers, observation, reading }: Found,
  { machines, invalid }: { machines: PoolMachines; invalid: Unsettled },
): Promise<Result> {
  const { observed } = observation;
  const { value: data } = await attempt(inspectPoolData(scope, pool, observed, reading));
  const { write, source } = await dueWrite(scope, pool, observed.template, {
    data,
    hash: undefined,
  });
  const sameSize = { replicas: observed.group!.size, autoscaled: true };
  const now = scope.ctx.runtime.clock.now();
  const { terminate, release, hold } = planDepartures(observed, {
    ...sameSize,
    pool,
    machines,
    now,
  });
  const steps = await observation.plan({
    ...sameSize,
    specRefused: true,
    template: write,
    terminate,
    release,
    hold,
  });
  const { result } = await scope.execute(drivers, observation, steps, {
    readUserData: () => scope.deps.bootstrap.readForUse(source),
  });
  return isTrouble(result)
    ? { ...invalid, message: `${invalid.message}; ${result.message}` }
    : invalid;
}
