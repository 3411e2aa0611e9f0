import { isDeepStrictEqual } from "node:util";
import { systemClock } from "../kube/clock.ts";
import type { Priority } from "../kube/flow.ts";
import type { Informer } from "../kube/informer.ts";
import type { CustomObject } from "../kube/kind.ts";
import { isDeleting, type KubeObject } from "../kube/objects.ts";
import { timeSlice } from "../kube/time-slice.ts";
import { hasStatus } from "../kube/transport.ts";
import { type Condition, conditionFor, conditionOf, type ConditionUpdate } from "./conditions.ts";
import { logCloudErrors, type Logger } from "./log.ts";
import { type Poll, pollAnchorOf, PollTracker } from "./poll.ts";
import { WorkQueue } from "./queue.ts";
import { ReconcileContext } from "./reconcile-context.ts";
import { type ReconcileEnd, type Reconciler, runReconciler } from "./reconciler.ts";
import { messageOf } from "./redact.ts";
import { BackoffTracker, nextRequeue } from "./requeue.ts";
import { RestingObjects } from "./resting-objects.ts";
import { failed, mostSevere, progressed, ReconcileError, type Result } from "./result.ts";
import { FencedError, isInShard, type Runtime } from "./runtime.ts";

/** A condition that is True outlives this many failed reconciles, so that a blip flips no fleet. */
const TOLERATED_FAILURES = 2;

/** Somebody else wrote the object first, and we will have their version in a moment. */
const CONFLICT = progressed("Provisioning", "the object changed during the reconcile", "conflict");

function isConflict(error: unknown): boolean {
  return hasStatus(error, 409) || hasStatus(error, 404);
}

function resultOfAnyError(log: Logger, error: unknown): Result {
  if (error instanceof ReconcileError) return error.result;
  if (isConflict(error)) return CONFLICT;
  if (!(error instanceof FencedError)) log.error({ err: error }, "reconcile failed");
  return failed("ReconcileError", messageOf(error));
}

/** After a restart every object is checked in full. Its status decides only how soon. */
function looksSettled(object: CustomObject): boolean {
  const conditions = (object.status?.conditions ?? []) as Condition[];
  return (
    conditionOf(object, "Ready")?.observedGeneration === object.metadata.generation &&
    conditions.every(({ type, status }) => status === "True" || type === "Paused")
  );
}

/** Tells of each new wait, each new trouble, and of becoming ready. Progress tells of itself. */
async function announce<Spec>(
  ctx: ReconcileContext<Spec>,
  results: Map<string, Result>,
  news: ConditionUpdate[],
): Promise<void> {
  const told = new Set<string>();
  for (const { type, reason = "", message = "ready" } of news) {
    const kind = results.get(type)?.kind;
    const alarming = kind === "stalled" || kind === "failed";
    const notable = alarming || kind === "waiting" || (kind === "settled" && type === "Ready");
    if (!notable || told.has(message)) continue;
    told.add(message);
    await ctx.recordEvent({ type: alarming ? "Warning" : "Normal", reason, message });
  }
}

function untilDeadline<Spec, T>(ctx: ReconcileContext<Spec>, running: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const cancel = systemClock.after(ctx.runtime.reconcileTimeoutMs, () => reject(ctx.expire()));
    running.finally(cancel).then(resolve, reject);
  });
}

/** Writes the status that follows from a reconcile. Resolves to the results that decide the requeue. */
async function report<Spec>(
  reconciler: Reconciler<Spec>,
  ctx: ReconcileContext<Spec>,
  running: Promise<ReconcileEnd>,
  backoff: BackoffTracker,
): Promise<Result[]> {
  const ready = await running.catch((error: unknown) => {
    if (isConflict(error) || error instanceof FencedError) throw error;
    return resultOfAnyError(ctx.log, error);
  });
  const gone = isDeleting(ctx.object) && !ctx.object.metadata.finalizers?.length;
  if (ready === "unmanaged" || gone) return [];

  const shown = new Map(ctx.conditionResults);
  if (ready !== "paused") {
    shown.set("Ready", ready);
    ctx.setStatus(reconciler.statusOf?.(ready) ?? {});
  }
  for (const [type, result] of shown) {
    const blip = result.kind === "failed" && backoff.repeatsOf(result) < TOLERATED_FAILURES;
    if (blip && conditionOf(ctx.object, type)?.status === "True") continue;
    ctx.setCondition(conditionFor(type, result));
  }
  await announce(ctx, shown, await ctx.writeStatus());
  return [...shown.values(), ...ctx.results];
}

/** Reconciles every object of one kind: when it changes, and when its last result says. */
export class Controller<Spec = unknown> {
  readonly queue: WorkQueue;
  readonly #resting: RestingObjects;
  readonly #informer: Informer<CustomObject<Spec>>;
  readonly #histories = new Map<string, { backoff: BackoffTracker; polls: PollTracker }>();

  constructor(
    private readonly runtime: Runtime,
    private readonly reconciler: Reconciler<Spec>,
    defaultWorkers: number,
  ) {
    this.#informer = runtime.cache.of(reconciler.kind);
    const workers = runtime.workers[reconciler.kind.kind] ?? defaultWorkers;
    const laneOf = (key: string): string => this.#classify(key, "laneOf") ?? "";
    this.queue = new WorkQueue(
      (key, priority) => this.#work(key, priority),
      workers,
      runtime.clock,
      laneOf,
      (key) => this.#classify(key, "groupOf") ?? key,
      timeSlice,
    );
    this.#resting = new RestingObjects(runtime.clock, workers, {
      laneOf,
      viewerOf: (key, poll) => this.#viewerOf(key, poll),
      wake: (key) => this.queue.add(key, "resync"),
      // Alerts compare the failures with all reconciles, of which polls are most.
      onUnchanged: () =>
        runtime.metrics.reconciles.inc({ kind: reconciler.kind.kind, outcome: "settled" }),
    });
    this.#informer.subscribe(({ key, after, source }) => {
      if (source === "own-write") return;
      this.queue.add(key, source === "first-list" && looksSettled(after!) ? "resync" : "change");
    });
    runtime.metrics.onScrape(() => this.#sample());
  }

  /** For the manager to run. A kind whose objects never rest needs only `queue`. */
  get queues(): WorkQueue[] {
    return [this.queue, this.#resting.queue];
  }

  /** Wakes the objects named by `keysOf` when the `relevant` part of another object changes. */
  watch<T extends KubeObject>(
    other: Informer<T>,
    keysOf: (object: T) => string[],
    relevant: (object: T) => unknown,
  ): void {
    other.subscribe(({ before, after, source }) => {
      if (source === "first-list") return;
      if (before && after && isDeepStrictEqual(relevant(before), relevant(after))) return;
      for (const object of [before, after]) {
        for (const key of object ? keysOf(object) : []) this.queue.add(key);
      }
    });
  }

  #classify(key: string, classOf: "laneOf" | "groupOf"): string | undefined {
    const object = this.#informer.get(key);
    try {
      return object && this.reconciler[classOf]?.(object);
    } catch {
      // Its shape is unforeseen, which its reconcile will report.
      return undefined;
    }
  }

  /** It throws for an object that has left the cache. */
  async #viewerOf(key: string, poll: Poll): Promise<(key: string) => Promise<string>> {
    const ctx = new ReconcileContext(this.runtime, this.#informer, this.#informer.get(key)!, poll);
    const viewOf = await this.reconciler.viewerOf!(ctx);
    return (each) => viewOf(this.#informer.get(each)!);
  }

  async #work(key: string, priority: Priority): Promise<void> {
    this.#resting.delete(key);
    const object = this.#informer.get(key);
    if (!object || !isInShard(this.runtime, object)) {
      this.#histories.delete(key);
      return;
    }
    const { clock, metrics, syncPeriodMs } = this.runtime;
    const { kind } = this.reconciler.kind;
    const history = this.#histories.get(key) ?? {
      backoff: new BackoffTracker(),
      polls: new PollTracker(syncPeriodMs),
    };
    this.#histories.set(key, history);
    const { backoff, polls } = history;

    const poll = polls.begin(priority, clock.now());
    const ctx = new ReconcileContext(this.runtime, this.#informer, object, poll);
    const stopTimer = metrics.reconcileSeconds.startTimer({ kind });
    const running = runReconciler(this.reconciler, ctx);
    const results = await report(this.reconciler, ctx, untilDeadline(ctx, running), backoff).catch(
      (error: unknown) => [resultOfAnyError(ctx.log, error)],
    );
    const seconds = stopTimer();
    const { kind: outcome } = mostSevere(results);
    metrics.reconciles.inc({ kind, outcome });
    logCloudErrors(ctx.log, results);

    const now = clock.now();
    const pollAnchor = pollAnchorOf(ctx.account);
    const { scheduled } = this.queue;
    const requeue = nextRequeue(results, backoff, { now, syncPeriodMs, pollAnchor, scheduled });
    backoff.record(results);
    polls.end(results, requeue, now);
    if (ctx.rest && requeue?.pollMs && now + requeue.delayMs < polls.briefUntil) {
      this.#resting.add(
        key,
        ctx.rest,
        { periodMs: requeue.pollMs, anchor: pollAnchor },
        polls.briefUntil,
      );
    } else if (requeue) {
      this.queue.addAfter(key, requeue.delayMs, requeue.priority);
    }
    ctx.log.debug({ outcome, seconds, requeueAfterMs: requeue?.delayMs }, "reconciled");
    // One that is overdue keeps its worker, so that it has no twin and a drain waits for it.
    await running.catch(() => undefined);
  }

  #sample(): void {
    const { objects, queueDepth } = this.runtime.metrics;
    const { kind } = this.reconciler.kind;
    queueDepth.set({ kind }, this.queue.depth);
    // Counted here, since the gauge would check and hash its labels for each object.
    const counts = new Map<string, number>();
    for (const object of this.#informer.all()) {
      const reason = conditionOf(object, "Ready")?.reason;
      if (reason && isInShard(this.runtime, object))
        counts.set(reason, (counts.get(reason) ?? 0) + 1);
    }
    for (const [reason, count] of counts) objects.inc({ kind, reason }, count);
  }
}
