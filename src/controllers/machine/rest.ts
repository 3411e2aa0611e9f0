import type { Infra } from "../../capi/core.ts";
import type { Step } from "../../provider-sdk/steps.ts";
import type { Rest } from "../../runtime/resting-objects.ts";
import type { Result } from "../../runtime/result.ts";
import { connect } from "../shared/connect.ts";
import { checkOutboundAccess } from "../shared/outbound-access.ts";
import type { Scope } from "../shared/scope.ts";
import { machineScopeOf, type ObservedMachine } from "./observe.ts";

/** A machine that runs and has joined is reconciled at a poll only if what decides that has changed. */

interface Seen {
  observation: ObservedMachine["observation"];
  steps: Step[];
  outboundAccess: Result | undefined;
}

function viewOf({ observation, steps, outboundAccess }: Seen): string {
  // The observation's methods are left out.
  return JSON.stringify([observation, steps.length, outboundAccess]);
}

export function restOf({ clusterKey, externalId }: Scope, seen: Seen): Rest {
  // These two decide what `connect` gives.
  return { group: JSON.stringify([clusterKey, externalId]), view: viewOf(seen) };
}

export async function viewerOf(scope: Scope): Promise<(object: Infra) => Promise<string>> {
  const { listers } = scope;
  const drivers = await connect(scope);
  return async (object) => {
    const machine = listers.ownerOf(object, listers.machines);
    const observation = await drivers.machine(machineScopeOf(scope, machine, object));
    const steps = await observation.plan("booted");
    return viewOf({
      observation,
      steps,
      outboundAccess: await checkOutboundAccess(scope, observation),
    });
  };
}
