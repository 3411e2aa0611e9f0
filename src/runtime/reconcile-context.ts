import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { Informer } from "../kube/informer.ts";
import type { CustomObject } from "../kube/kind.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";
import type { AnnotationPatch } from "./annotations.ts";
import {
  type Condition,
  conditionOf,
  type ConditionUpdate,
  mergeConditions,
} from "./conditions.ts";
import type { EventInput } from "./events.ts";
import type { Logger } from "./log.ts";
import type { Poll } from "./poll.ts";
import type { Rest } from "./resting-objects.ts";
import type { Result } from "./result.ts";
import { FencedError, isInShard, type Runtime } from "./runtime.ts";

/** Part of an object, as a JSON merge patch: null removes a field, undefined leaves it. */
export interface ObjectPatch {
  spec?: object;
  labels?: Record<string, string | null | undefined>;
  annotations?: AnnotationPatch;
  finalizers?: string[];
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function asJson<T>(value: T): T {
  return JSON.parse(JSON.stringify(value)) as T;
}

function wouldChange(current: unknown, patch: unknown): boolean {
  if (patch === undefined) return false;
  if (patch === null) return current !== undefined;
  if (!isRecord(patch)) return !isDeepStrictEqual(current, asJson(patch));
  const fields = isRecord(current) ? current : {};
  return Object.entries(patch).some(([name, value]) => wouldChange(fields[name], value));
}

/** Writes only what differs, and fails with 409 if anyone has changed the object since. */
export async function patchObject<T extends KubeObject>(
  { client }: Pick<Runtime, "client">,
  informer: Informer<T>,
  object: T,
  change: ObjectPatch,
): Promise<T> {
  const { spec, labels, annotations, finalizers } = change;
  if (!wouldChange(object, { spec, metadata: { labels, annotations, finalizers } })) return object;
  const { resourceVersion } = object.metadata;
  const patch = { spec, metadata: { labels, annotations, finalizers, resourceVersion } };
  return informer.write(keyOf(object.metadata), () =>
    client.patch(informer.resource, object.metadata, patch),
  );
}

/** One run of a controller over one object: its edits, and the status that it has gathered. */
export class ReconcileContext<Spec = unknown> {
  /** Results of parts that have a condition of their own, by its type. */
  readonly conditionResults = new Map<string, Result>();
  /** Set by a reconcile whose brief polls need not run while this view stays the same. */
  rest?: Rest;
  /** Set once the cloud account is known. Its objects share their listings, and so are polled together. */
  account?: string;
  readonly #updates = new Map<string, ConditionUpdate>();
  readonly #status: Record<string, unknown> = {};
  readonly #requeues: Result[] = [];
  #expired: Error | undefined;
  /** Each of its lines names the object, and has an id of this reconcile. */
  readonly log: Logger;
  readonly startedAt: number;

  constructor(
    readonly runtime: Runtime,
    private readonly informer: Informer<CustomObject<Spec>>,
    /** Always the newest version that this reconcile knows. */
    public object: CustomObject<Spec>,
    readonly poll?: Poll,
  ) {
    const { namespace, name } = object.metadata;
    const { kind } = informer.resource;
    this.startedAt = runtime.clock.now();
    this.log = runtime.log.child({ kind, namespace, name, reconcileID: randomUUID() });
  }

  /** Call it just before a write: it throws once this reconcile, or its manager, may not write. */
  fence(): void {
    if (this.#expired) throw this.#expired;
    this.runtime.fence();
    const latest = this.informer.get(keyOf(this.object.metadata)) ?? this.object;
    if (!isInShard(this.runtime, latest)) throw new FencedError();
  }

  /** Marks the deadline as passed, and returns the error that says so. */
  expire(): Error {
    const seconds = this.runtime.reconcileTimeoutMs / 1000;
    this.#expired = new Error(`the reconcile took longer than --reconcile-timeout, ${seconds} s`);
    return this.#expired;
  }

  /** Every result that has a say in the next requeue, besides the one that the reconcile returns. */
  get results(): Result[] {
    return [...this.conditionResults.values(), ...this.#requeues];
  }

  async patch(change: ObjectPatch): Promise<void> {
    if (this.#expired) throw this.#expired;
    this.object = await patchObject(this.runtime, this.informer, this.object, change);
  }

  /** Fields left out keep their last value: a reconcile that could not look reports nothing new. */
  setStatus(status: Record<string, unknown>): void {
    Object.assign(this.#status, status);
  }

  /** For a condition that does not follow from a result. */
  setCondition(verdict: ConditionUpdate): void {
    this.#updates.set(verdict.type, verdict);
  }

  /** Lets results that no condition shows bring the next reconcile forward. */
  requeueFor(...results: Result[]): void {
    this.#requeues.push(...results);
  }

  recordEvent(notice: EventInput): Promise<void> {
    const { runtime, informer, object, log } = this;
    return runtime.recorder.record(informer.resource, object, notice, log);
  }

  /** The one place where status is written. Returns the conditions that say something new. */
  async writeStatus(): Promise<ConditionUpdate[]> {
    const { object, runtime, informer } = this;
    const updates = [...this.#updates.values()];
    const conditions = mergeConditions((object.status?.conditions ?? []) as Condition[], updates, {
      now: runtime.clock.now(),
      generation: object.metadata.generation,
    });
    const status = asJson({ ...object.status, ...this.#status, conditions });
    if (isDeepStrictEqual(status, object.status)) return [];
    const send = (): Promise<CustomObject<Spec>> =>
      runtime.client.replace(informer.resource, { ...object, status }, "status");
    this.object = await informer.write(keyOf(object.metadata), send);
    return updates.filter(({ type, reason, message }) => {
      const before = conditionOf(object, type);
      return before?.reason !== reason || before?.message !== message;
    });
  }
}
