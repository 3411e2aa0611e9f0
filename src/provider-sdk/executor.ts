import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { UserData } from "../bootstrap/user-data.ts";
import { timestamp } from "../kube/clock.ts";
import { inFlowWith } from "../kube/flow.ts";
import type { Reason } from "../runtime/reasons.ts";
import type { ReconcileContext } from "../runtime/reconcile-context.ts";
import {
  attempt,
  progressed,
  ReconcileError,
  type Result,
  type Unsettled,
  waiting,
} from "../runtime/result.ts";
import { CloudError } from "./errors.ts";
import { pendingCreatesOf, pendingCreatesPatch, VISIBILITY_MS } from "./pending-creates.ts";
import type { RateLimiter } from "./rate-limiter.ts";
import {
  type Applied,
  type Change,
  type Ids,
  intentOf,
  isChange,
  RECHECK_MS,
  type Step,
} from "./steps.ts";

export interface Execution {
  ctx: Pick<
    ReconcileContext,
    "object" | "runtime" | "patch" | "recordEvent" | "setStatus" | "fence" | "startedAt"
  >;
  rateLimiter: RateLimiter;
  ids: Ids;
  /** What progress is reported as. */
  reason: Reason;
  /** Reads the bootstrap Secret afresh. Plans without a `boot` change need none. */
  readUserData?: () => Promise<UserData>;
  /** The instances that this plan, or a later one, is going to replace. */
  replaces?: { instances: string[]; cause: string };
}

export interface Executed {
  /** By key, for each step that was reached. */
  results: Map<string, Result>;
  ids: Ids;
}

/** Carries out a plan. `keelson plan` gives the reconcilers one that only takes notes. */
export interface Executor {
  run(steps: readonly Step[], execution: Execution): Promise<Executed>;
}

/** Keeps other managers from writing for the same cluster. It throws when it is their turn. */
export interface WriteLock {
  holding<T>(ctx: Execution["ctx"], write: () => Promise<T>): Promise<T>;
}

const IDEMPOTENT_REPEAT_MS = 15_000;

/** Runs a plan in order. A step that cannot go on holds back only the steps that need it. */
export class CloudExecutor implements Executor {
  /** By token: creates whose repeat failed too. The wait after one shows its error, and backs off. */
  readonly #failingCreates = new LRUCache<string, Unsettled>({ max: 4096 });

  constructor(private readonly lock?: WriteLock) {}

  async run(steps: readonly Step[], execution: Execution): Promise<Executed> {
    const ids = { ...execution.ids };
    const results = new Map<string, Result>();
    const undone = new Set(steps.map(({ key }) => key));
    for (const step of steps) {
      if (!isChange(step)) {
        results.set(step.key, step.blocked);
        continue;
      }
      if (step.needs?.some((key) => undone.has(key))) continue;
      const { key, summary, reason = execution.reason } = step;
      const { value: applied, error } = await attempt(this.#runInTurn(step, ids, execution));
      if (error) {
        results.set(key, { ...error, message: `cannot ${summary}: ${error.message}` });
        continue;
      }
      const { id, pending, recheckMs = RECHECK_MS } = applied;
      Object.assign(ids, applied.ids, id !== undefined && { [key]: id });
      execution.ctx.setStatus(applied.status ?? {});
      const message = id === undefined ? summary : `${summary}: ${id}`;
      await execution.ctx.recordEvent({ type: "Normal", reason: "Applied", message });
      results.set(
        key,
        pending
          ? waiting(reason, `in progress: ${summary}`, recheckMs)
          : progressed(reason, summary, intentOf(step)),
      );
      if (!pending) undone.delete(key);
    }
    return { results, ids };
  }

  /** Waits out an earlier create whose result is not known, and then the rate limit. */
  async #runInTurn(change: Change, ids: Ids, execution: Execution): Promise<Applied> {
    const { ctx, rateLimiter } = execution;
    const { key, action, atMostOnce, selfPaced } = change;
    const earlier = pendingCreatesOf(ctx.object)[key];
    if (atMostOnce && earlier) {
      const repeatAt =
        Date.parse(earlier.at) + (atMostOnce.idempotent ? IDEMPOTENT_REPEAT_MS : VISIBILITY_MS);
      if (ctx.runtime.clock.now() < repeatAt) {
        const message = `an earlier request may yet show; asking again at ${timestamp(repeatAt)}`;
        const wait = waiting("WaitingForVisibility", message, RECHECK_MS);
        throw new ReconcileError(this.#failingCreates.get(earlier.token) ?? wait);
      }
    }

    const waitMs = selfPaced ? 0 : rateLimiter.reserve(action, `${ctx.object.metadata.uid} ${key}`);
    if (waitMs > 0) {
      throw new ReconcileError(
        waiting("RateLimited", `in line for the ${action} rate limit`, waitMs),
      );
    }
    try {
      const debtMs = selfPaced ? 0 : rateLimiter.debtMs(action);
      if (debtMs > 0) await ctx.runtime.clock.sleep(debtMs);
      if (earlier) this.#failingCreates.delete(earlier.token);
      // Its token is of no use to others until it is sent, so it does not queue with the rest of its lane.
      const write = (): Promise<Applied> =>
        inFlowWith({ peers: rateLimiter }, () => recordAndWrite(change, ids, execution));
      return await (this.lock?.holding(ctx, write) ?? write());
    } catch (error) {
      if (earlier && error instanceof ReconcileError && error.result.kind === "failed") {
        this.#failingCreates.set(earlier.token, { ...error.result, cloudCall: undefined });
      }
      throw error;
    } finally {
      if (!selfPaced) rateLimiter.release(action);
    }
  }
}

/** Bootstrap data is read here, after every wait, so that it is fresh at the moment of use. */
async function recordAndWrite(change: Change, ids: Ids, execution: Execution): Promise<Applied> {
  const { ctx } = execution;
  const data = "boot" in change ? await execution.readUserData?.() : undefined;

  const pending = pendingCreatesOf(ctx.object);
  const token = (change.atMostOnce && pending[change.key]?.token) ?? randomUUID();
  if (change.atMostOnce) {
    // Conditional on the object's version, so a reconcile of a stale copy stops here.
    const create = { token, at: timestamp(ctx.runtime.clock.now()) };
    await ctx.patch({ annotations: pendingCreatesPatch({ ...pending, [change.key]: create }) });
  }
  const idOf = (key: string): string => {
    const id = ids[key];
    if (id === undefined) throw new Error(`${change.key} needs the id of ${key}, which is unknown`);
    return id;
  };
  const context = { idOf, token, patch: ctx.patch.bind(ctx) };
  try {
    ctx.fence();
    if ("apply" in change) return (await change.apply(context)) ?? {};
    if (!data) throw new Error(`${change.key} needs bootstrap data, and this reconcile has none`);
    return (await change.boot(context, data)) ?? {};
  } catch (error) {
    if (!(error instanceof ReconcileError)) throw error;
    // Only this attempt is known to have failed: an earlier one stays on record, with its token.
    const refused = !(error instanceof CloudError && error.inDoubt);
    if (change.atMostOnce && refused)
      await ctx.patch({ annotations: pendingCreatesPatch(pending) });
    if (!data) throw error;
    throw new ReconcileError({ ...error.result, message: data.scrub(error.result.message) });
  }
}
