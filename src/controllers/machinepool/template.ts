import { blockerIn, type BootstrapSource } from "../../bootstrap/inspector.ts";
import type { Fingerprint } from "../../bootstrap/user-data.ts";
import { readBootstrapConfig } from "../../capi/bootstrap-config.ts";
import type { MachinePool } from "../../capi/core.ts";
import { timestamp } from "../../kube/clock.ts";
import { keyBeside } from "../../kube/objects.ts";
import type { DesiredPool, ObservedPool, PoolObservation } from "../../provider-sdk/provider.ts";
import {
  type LastChange,
  lastChangeSchema,
  noteChange,
  rolloutHash,
} from "../../provider-sdk/rollout-hash.ts";
import { jsonAnnotationOf } from "../../runtime/annotations.ts";
import {
  attempt,
  ReconcileError,
  type Result,
  type Unsettled,
  waiting,
} from "../../runtime/result.ts";
import type { Scope } from "../shared/scope.ts";
import { inspectPoolData, type PoolData, sourceOfPool } from "./bootstrap-data.ts";
import { versionAfter } from "./version.ts";

/** What goes into a pool's template next, and from which Secret. */

export interface TemplateDecision extends DueWrite {
  /** Unset, with `dataBlocker` in its place, while the bootstrap data must not be used. */
  data?: Fingerprint;
  dataBlocker?: Unsettled;
  /** The hash that the spec asks for. `specBlocker` takes its place while it may not be written. */
  spec?: LastChange;
  specBlocker?: Unsettled;
}

export async function decideTemplate(
  scope: Scope,
  pool: MachinePool,
  observation: PoolObservation,
  reading: Promise<PoolData>,
): Promise<TemplateDecision> {
  const { value: data, error: dataBlocker } = await attempt(
    inspectPoolData(scope, pool, observation.observed, reading),
  );
  const { value: spec, error: specBlocker } = await attempt(
    desiredChange(scope, pool, observation),
  );
  const due = await dueWrite(scope, pool, observation.observed.template, {
    data,
    hash: spec?.hash,
  });
  return { ...due, data, dataBlocker, spec, specBlocker };
}

/** The hash that the spec asks for. It throws while a template must not be written from it. */
async function desiredChange(
  { ctx }: Scope,
  pool: MachinePool,
  observation: PoolObservation,
): Promise<LastChange> {
  const { configRef, dataSecretName } = pool.spec.template.spec.bootstrap ?? {};
  const inputs = { ...(await observation.rolloutInputs()), dataSecretName };
  // An upgrade changes version and configRef together, but dataSecretName follows only later.
  if (configRef && rolloutHash(inputs) !== observation.observed.template?.hash) {
    const { client } = ctx.runtime;
    const config = await readBootstrapConfig(client, pool.metadata.namespace, configRef);
    if (!dataSecretName || config?.status?.dataSecretName !== dataSecretName) {
      const message = `waiting for the bootstrap data of ${configRef.kind} ${configRef.name}`;
      throw new ReconcileError(waiting("WaitingForBootstrapData", message));
    }
  }
  const last = jsonAnnotationOf(ctx.object, "keelson.dev/rollout", lastChangeSchema);
  const noted = noteChange(last, inputs, timestamp(ctx.runtime.clock.now()));
  const change = {
    ...noted,
    version: versionAfter(last, noted, pool, observation.observed.policy),
  };
  if (noted !== last || change.version !== last.version)
    await ctx.patch({ annotations: { "keelson.dev/rollout": JSON.stringify(change) } });
  return change;
}

interface DueWrite {
  write: DesiredPool["template"];
  source: BootstrapSource;
}

/** `data` and `hash` are as for `templateWrite`. */
export async function dueWrite(
  scope: Scope,
  pool: MachinePool,
  template: ObservedPool["template"],
  { data, hash }: { data: Fingerprint | undefined; hash: string | undefined },
): Promise<DueWrite> {
  const source = sourceOfPool(pool);
  const refused = scope.deps.refusedRenewals.delete(scope.ctx.object.metadata.uid);
  if (refused && data && hash !== undefined && hash !== template?.hash) {
    return { write: { write: "settings", hash }, source };
  }
  const renewal = template && (await renewalFromFormerSecret(scope, source, template));
  return renewal ?? { write: templateWrite(template, data, hash), source };
}

export function lacksOnlyTheToken(
  template: ObservedPool["template"],
  { write, data, spec }: TemplateDecision,
): boolean {
  return (
    write?.write === "bootstrap" &&
    template?.hash === spec?.hash &&
    template?.content === data?.content
  );
}

/** The last settings may be what the cloud refuses, so new ones get the next turn. */
export function noteRefusedRenewal(
  { deps, ctx }: Scope,
  { write }: DueWrite,
  result: Result,
): void {
  if (write?.write === "bootstrap" && result.kind === "stalled") {
    deps.refusedRenewals.add(ctx.object.metadata.uid);
  }
}

/** Until a switch to another Secret is written, the group heals with the tokens of the old one. */
async function renewalFromFormerSecret(
  { deps: { bootstrap } }: Scope,
  wanted: BootstrapSource,
  template: NonNullable<ObservedPool["template"]>,
): Promise<DueWrite | undefined> {
  const secretName = template.secret?.split("/").at(-1);
  const inNamespace = secretName && template.secret === keyBeside(wanted.owner, secretName);
  if (!inNamespace || secretName === wanted.secretName) return undefined;
  const source = { ...wanted, secretName };
  const { value: data } = await attempt(bootstrap.read(source));
  if (!data || data.fingerprint.content !== template.content) return undefined;
  const write = templateWrite(template, data.fingerprint, undefined);
  return write && !blockerIn(await bootstrap.inspectData(source, data))
    ? { write, source }
    : undefined;
}

/**
 * `data` is undefined while the Secret holds none, and `hash` while the spec cannot be written
 * yet. A new token goes in regardless of the spec, or the group would heal with a dead one.
 */
export function templateWrite(
  template: ObservedPool["template"],
  data: Fingerprint | undefined,
  hash: string | undefined,
): DesiredPool["template"] {
  if (!data) return undefined;
  if (template?.hash && template.secret === data.secret && template.digest !== data.digest) {
    const onlyTheToken = template.content === data.content;
    if (onlyTheToken || hash === undefined || hash === template.hash) {
      return { write: "bootstrap", hash: template.hash };
    }
  }
  const current = template?.hash === hash && template?.digest === data.digest;
  return hash === undefined || current ? undefined : { write: "settings", hash };
}
