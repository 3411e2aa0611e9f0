import { blockerIn, type BootstrapSource, type Inspection } from "../../bootstrap/inspector.ts";
import type { Fingerprint } from "../../bootstrap/user-data.ts";
import type { MachinePool } from "../../capi/core.ts";
import type { ObservedPool } from "../../provider-sdk/provider.ts";
import { type Attempt, attempt, ReconcileError } from "../../runtime/result.ts";
import { setBootCondition } from "../shared/boot-diagnosis.ts";
import { renewPoolData } from "../shared/bootstrap-repair.ts";
import type { Scope } from "../shared/scope.ts";

export function sourceOfPool(pool: MachinePool): BootstrapSource & { owner: MachinePool } {
  const { clusterName, template } = pool.spec;
  return { owner: pool, clusterName, secretName: template.spec.bootstrap?.dataSecretName };
}

/** The data in a pool's Secret, or why there is none. */
export type PoolData = Attempt<Fingerprint> & { inspection: Inspection };

/** A pool's data as it is now. This only reads, so it need not wait for the group to be read. */
export async function readPoolData({ deps }: Scope, pool: MachinePool): Promise<PoolData> {
  const source = sourceOfPool(pool);
  const { value: data, error } = await attempt(deps.bootstrap.read(source));
  if (error) return { error, inspection: { result: error } };
  return { value: data.fingerprint, inspection: await deps.bootstrap.inspectData(source, data) };
}

/** It throws while nothing may be written or rolled from the data. */
export async function inspectPoolData(
  scope: Scope,
  pool: MachinePool,
  { template }: ObservedPool,
  reading: Promise<PoolData>,
): Promise<Fingerprint> {
  const { value: data, error, inspection: found } = await reading;
  const inspection = data ? found : await renewPoolData(scope, sourceOfPool(pool), found);
  // Data that is lost says nothing of whether the template's has a token.
  const uid = scope.ctx.object.metadata.uid!;
  if (data) scope.deps.tokenTimes.set(uid, inspection.token && template?.writtenAt);
  setBootCondition(scope, "BootstrapDataReady", inspection.result);
  const blocker = blockerIn(inspection) ?? error;
  if (blocker) throw new ReconcileError(blocker);
  return data!;
}
