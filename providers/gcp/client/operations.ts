import {
  type Applied,
  type ApplyContext,
  backoffMs,
  type BlockedStep,
  type Change,
  type Clock,
  hasCode,
  intentOf,
  isChange,
  msToNextTick,
  type ObjectPatch,
  type Reason,
  refuse,
  type Step,
  tolerating,
  type Unsettled,
  type UserData,
  waiting,
  type ValueChange,
} from "#provider-sdk";
import { actionOf, type Compute } from "./compute.ts";
import { failureOf, FORBIDDEN, NOT_FOUND } from "./errors.ts";
import {
  type Collection,
  describe,
  keyOf,
  type Ref,
  refOf,
  type Resources,
  singularOf,
} from "./resources.ts";

/** One call that starts an operation. */
export interface Call {
  ref: Ref;
  method: string;
  /** For the summary: "repair". */
  verb: string;
  /** Beside the fields that name `ref`. A function makes the write a boot. */
  request?: object | ((data: UserData) => object);
  /** That of `ref` unless given. A resource takes one operation at a time. */
  key?: string;
  needs?: readonly string[];
  summary?: string;
  reason?: Reason;
  upkeep?: boolean;
  /** Nothing but tidying waits for it, so its end is looked for late, and as a rule once. */
  unhurried?: boolean;
  values?: readonly ValueChange[];
  /** Beside `ref`: the template that it is about, where `values` do not tell. */
  target?: unknown;
  /** What later reconciles write because of it. */
  leadsTo?: readonly Write[];
  /** The account need not have the permission. A refusal is reported once, and the call is left out. */
  ifPermitted?: boolean;
  /** An insert that does not wait to be recorded as pending. A repeat is refused for its name. */
  unrecorded?: boolean;
  /** Stored on the object before the call. */
  remember?: ObjectPatch["annotations"];
}

/** A call that neither creates nor deletes its resource says what it changes. */
export type Write = Call & ({ method: "insert" | "delete" } | { values: readonly ValueChange[] });

function bodyOf<C extends Collection>(ref: Ref<C>, body: Resources[C]): object {
  return { [`${singularOf(ref.collection)}Resource`]: body };
}

export function insert<C extends Collection>(
  ref: Ref<C>,
  body: Resources[C] | ((data: UserData) => Resources[C]),
): Write {
  const named = (fields: Resources[C]): object => bodyOf(ref, { ...fields, name: ref.name });
  const request = typeof body === "function" ? (data: UserData) => named(body(data)) : named(body);
  return { ref, method: "insert", verb: "create", request };
}

export function patch<C extends Collection>(ref: Ref<C>, body: Resources[C]): Call {
  return { ref, method: "patch", verb: "update", request: bodyOf(ref, body) };
}

export function remove(ref: Ref, needs?: readonly string[]): Write {
  return { ref, method: "delete", verb: "delete", reason: "Deleting", needs };
}

interface Entry extends Pick<Write, "ref" | "method" | "reason" | "upkeep" | "unhurried"> {
  operation: Resources["operations"];
  summary: string;
  intent: string;
  token: string;
  startedAt: number;
  /** How many times in a row the same write had failed before. */
  failures: number;
  failure?: { result: Unsettled; retryAt: number; generation: number | undefined };
}

const EFFECTS: Partial<Record<string, "create" | "delete">> = {
  insert: "create",
  delete: "delete",
};
const RECHECK_MS = { first: 1000, longest: 10_000 };
/** VMs that are being deleted are looked for on common ticks, and so in one call. */
const VM_DELETION_TICK_MS = 4000;
const TOLERATED_REPEATS = 4;
const RETRY = { firstMs: 1000, longestMs: 5 * 60_000 };
const STALLED_RETRY = { ...RETRY, firstMs: 15_000 };

function recheckMsOf({ ref, method, startedAt, unhurried }: Entry, now: number): number {
  if (unhurried) return RECHECK_MS.longest;
  if (ref.collection === "instances" && method === "delete")
    return msToNextTick(VM_DELETION_TICK_MS, now);
  const halfItsAge = (now - startedAt) / 2;
  return Math.min(Math.max(halfItsAge, RECHECK_MS.first), RECHECK_MS.longest);
}

/**
 * One object's operations. None is awaited: each later reconcile asks how it stands. After a restart
 * a create finds its operation again by its `requestId`, and any other write is safe to repeat.
 */
export class Operations {
  readonly #entries = new Map<string, Entry>();
  /** By key: the last write that succeeded, and how often it has in a row. */
  readonly #successes = new Map<string, { intent: string; times: number; at: number }>();
  /** The keys of calls with `ifPermitted` that were refused. */
  readonly #forbidden = new Set<string>();
  #generation: number | undefined;

  constructor(
    private readonly compute: Compute,
    private readonly clock: Clock,
    private readonly outdate: (ref: Ref) => void,
  ) {}

  /** The methods that are being followed, or have failed. */
  get methods(): string[] {
    return [...this.#entries.values()].map(({ method }) => method);
  }

  get failedTokens(): string[] {
    return [...this.#entries.values()].flatMap(({ failure, token }) => (failure ? token : []));
  }

  /** Whether all that are followed began in the last `ms`, and are not known to have ended. */
  beganWithin(ms: number): boolean {
    return [...this.#entries.values()].every(
      ({ operation, startedAt }) =>
        operation.status !== "DONE" && this.clock.now() < startedAt + ms,
    );
  }

  /** For when a read has shown the result. */
  forget(): void {
    this.#entries.clear();
  }

  /**
   * Call it before reading, so that what is read shows all that has finished. Resolves to the
   * tokens of those that just did. A new `generation` ends the wait after a failure.
   */
  async refresh(generation?: number): Promise<string[]> {
    if (generation !== this.#generation) this.#successes.clear();
    this.#generation = generation;
    const succeeded = [...this.#entries].map(async ([key, entry]) => {
      if (entry.failure) {
        if (entry.failure.generation !== generation) entry.failure.retryAt = 0;
        return [];
      }
      const operation =
        entry.operation.status === "DONE"
          ? entry.operation
          : await tolerating(
              NOT_FOUND,
              this.compute.read<Resources["operations"]>(refOf(entry.operation.selfLink), "get"),
            );
      if (operation && operation.status !== "DONE") return [];
      this.outdate(entry.ref);
      const result = operation && failureOf(actionOf(entry.ref, entry.method), operation);
      if (!result) {
        this.#entries.delete(key);
        const last = this.#successes.get(key);
        const times = last?.intent === entry.intent ? last.times + 1 : 1;
        this.#successes.set(key, { intent: entry.intent, times, at: this.clock.now() });
        // One that has expired may have gone either way.
        return operation ? [entry.token] : [];
      }
      const backoff = result.kind === "stalled" ? STALLED_RETRY : RETRY;
      const retryAt = this.clock.now() + backoffMs(backoff, entry.failures);
      entry.failure = { result, retryAt, generation };
      return [];
    });
    return (await Promise.all(succeeded)).flat();
  }

  /** Turns writes into steps. An operation that runs, or has lately failed, holds its key. */
  steps(plan: readonly (Write | BlockedStep)[]): Step[] {
    const planned = plan
      .map((each) => ("blocked" in each ? each : this.#paced(this.#change(each))))
      .filter(({ key }) => !this.#forbidden.has(key));
    for (const key of this.#successes.keys()) {
      if (!planned.some((step) => step.key === key)) this.#successes.delete(key);
    }
    const holds = [...this.#entries].flatMap(([key, entry]): BlockedStep[] => {
      const { failure, summary, intent, upkeep } = entry;
      if (!failure) return [{ key, upkeep, blocked: this.#inProgress(entry) }];
      const stillDue = planned.some((step) => isChange(step) && intentOf(step) === intent);
      if (!stillDue) this.#entries.delete(key);
      if (!stillDue || this.clock.now() >= failure.retryAt) return [];
      const message = `cannot ${summary}: ${failure.result.message}`;
      const blocked = { ...failure.result, message };
      // The failure is shown until the retry, but logged only once.
      failure.result = { ...failure.result, cloudCall: undefined };
      return [{ key, upkeep, blocked }];
    });
    return [...holds, ...planned.filter(({ key }) => !holds.some((hold) => hold.key === key))];
  }

  /** A write that succeeds and is due again, time after time, is a fight with someone. */
  #paced(change: Change): Step {
    const { key, summary } = change;
    const last = this.#successes.get(key);
    if (last?.intent !== intentOf(change) || last.times < TOLERATED_REPEATS) return change;
    const remainingMs = last.at + backoffMs(RETRY, last.times) - this.clock.now();
    if (remainingMs <= 0) return change;
    const message = `something keeps undoing this, so it is repeated slowly: ${summary}`;
    return { key, blocked: waiting("Provisioning", message, remainingMs) };
  }

  #inProgress(entry: Entry): Unsettled {
    const { summary, reason = "Provisioning" } = entry;
    return waiting(reason, `in progress: ${summary}`, recheckMsOf(entry, this.clock.now()));
  }

  #change(write: Write): Change {
    const { ref, method, request = {}, needs, reason, upkeep, unhurried } = write;
    const { key = keyOf(ref), summary = `${write.verb} ${describe(ref)}` } = write;
    const start = async ({ token, patch }: ApplyContext, fields: object): Promise<Applied> => {
      await patch({ annotations: write.remember });
      const earlier = this.#entries.get(key);
      const failures = earlier?.failure ? earlier.failures + 1 : 0;
      const operation = await this.#send(write, { ...fields, requestId: token });
      if (!operation) return {};
      const entry = { ref, method, reason, upkeep, unhurried, operation, summary, token, failures };
      this.#entries.set(key, { ...entry, intent: intentOf(header), startedAt: this.clock.now() });
      return { pending: true, recheckMs: unhurried ? RECHECK_MS.longest : RECHECK_MS.first };
    };
    const atMostOnce = method === "insert" && !write.unrecorded ? { idempotent: true } : undefined;
    const effect = EFFECTS[method];
    const leadsTo = write.leadsTo?.map((later) => this.#change(later));
    const action = actionOf(ref, method);
    const { values = [] } = write;
    const header = {
      values,
      target: [keyOf(ref), write.target],
      key,
      needs,
      summary,
      reason,
      upkeep,
      effect,
      atMostOnce,
      leadsTo,
      action,
    };
    return typeof request === "function"
      ? { ...header, boot: (context, data) => start(context, request(data)) }
      : { ...header, apply: (context) => start(context, request) };
  }

  async #send(
    { ref, method, key = keyOf(ref), ifPermitted }: Write,
    request: { requestId: string },
  ): Promise<Entry["operation"] | undefined> {
    try {
      return await this.compute.write(ref, method, request);
    } catch (error) {
      if (method === "delete" && hasCode(error, NOT_FOUND)) return undefined;
      if (ifPermitted && hasCode(error, FORBIDDEN)) this.#forbidden.add(key);
      // Nothing else is created without a look for one of its name.
      if (ref.collection === "instances" && hasCode(error, /^alreadyExists$/)) {
        refuse(
          "NameConflict",
          `a VM of that name exists in ${ref.zone}, and is not this machine's`,
        );
      }
      throw error;
    } finally {
      this.outdate(ref);
    }
  }
}
