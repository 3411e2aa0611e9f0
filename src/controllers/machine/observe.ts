import { type Infra, isControlPlane, type Machine } from "../../capi/core.ts";
import { pendingCreatesOf } from "../../provider-sdk/pending-creates.ts";
import {
  type DesiredMachine,
  type Drivers,
  type Instance,
  INSTANCE,
  type MachineScope,
  type Observation,
} from "../../provider-sdk/provider.ts";
import { type Scope, subjectOf } from "../shared/scope.ts";

export interface ObservedMachine {
  observation: Observation<Instance | "absent", DesiredMachine>;
  instance: Instance | undefined;
  /** Set once an instance is known to have existed. From then on none is ever launched. */
  providerID: string | undefined;
}

/** What the provider is told of a machine: that of the scope, unless another is given. */
export function machineScopeOf(
  { kind, ctx }: Scope,
  machine: Machine | undefined,
  infra: Infra = ctx.object,
): MachineScope {
  const object = subjectOf(kind, infra);
  return {
    object,
    name: (machine ?? object).metadata.name,
    controlPlane: isControlPlane(machine ?? object),
    version: machine?.spec.version,
    failureDomain: machine?.spec.failureDomain || undefined,
    providerID: object.spec.providerID || machine?.spec.providerID || undefined,
    launchToken: pendingCreatesOf(object)[INSTANCE]?.token,
  };
}

/** Reads the instance, and records its providerID before anything is done to it. */
export async function observeMachine(
  scope: Scope,
  drivers: Drivers,
  machine: MachineScope,
): Promise<ObservedMachine> {
  const observation = await drivers.machine(machine);
  const instance = observation.observed === "absent" ? undefined : observation.observed;
  const providerID = machine.providerID ?? instance?.providerID;
  await scope.record(observation, { providerID });
  return { observation, instance, providerID };
}
