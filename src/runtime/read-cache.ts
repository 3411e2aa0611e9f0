import { LRUCache } from "lru-cache";
import type { Clock } from "../kube/clock.ts";
import { currentFlow, type Flow, inFlowWith, isAnyUrgent } from "../kube/flow.ts";
import { timeSlice } from "../kube/time-slice.ts";

interface Reading<T> {
  result: Promise<T>;
  startedAt: number;
  ended?: { at: number; failed: boolean };
  /** Subjects that we have written since this reading began. */
  outdatedFor: Set<string>;
  /** It is a part of a larger read, for which only a poll waits. */
  isJoint: boolean;
  waiters: (Flow | undefined)[];
}

/** A read that takes this long to fail has met a cloud that does not answer. */
const HUNG_MS = 3000;

/**
 * One read that answers for many objects, such as all the instances of a cluster. No caller is
 * given a reading that began before the last write to its own subject had returned.
 */
export class SharedRead<T> {
  #latest: Reading<T> | undefined;
  /** The last reading to end, if it hung. */
  #hung: Reading<T> | undefined;

  constructor(
    private readonly clock: Clock,
    public load: () => Promise<T>,
    private readonly options = { failureSharedMs: 500, failFast: true },
  ) {}

  /** A `maxAgeMs` of zero always reads, and later callers share that reading. */
  get(maxAgeMs: number, subject = "", { awaitsJoint = false } = {}): Promise<T> {
    const latest = this.#latest;
    // One caller waits to see whether the cloud is back, and the others free their workers.
    if (this.options.failFast && this.#hung && !latest?.ended) return this.#hung.result;
    const isTooSlow = latest?.isJoint && !latest.ended && !awaitsJoint;
    if (latest && this.isRecent(maxAgeMs) && !latest.outdatedFor.has(subject) && !isTooSlow) {
      if (latest.ended) return latest.result;
      latest.waiters.push(currentFlow.getStore());
      return latest.result.finally(timeSlice);
    }
    const waiters = [currentFlow.getStore()];
    const isUrgent = (): boolean => isAnyUrgent(waiters);
    return this.#begin(inFlowWith({ isUrgent }, this.load), { isJoint: false, waiters });
  }

  isRecent(maxAgeMs: number): boolean {
    if (!this.#latest) return false;
    const { ended, startedAt } = this.#latest;
    const now = this.clock.now();
    return ended?.failed
      ? now - ended.at < Math.min(maxAgeMs, this.options.failureSharedMs)
      : now - startedAt < maxAgeMs;
  }

  get hasUrgentWaiter(): boolean {
    return isAnyUrgent(this.#latest?.waiters ?? []);
  }

  /** Takes its part of a larger read that begins now. */
  join(result: Promise<T>): void {
    void this.#begin(result, { isJoint: true, waiters: [] });
  }

  /** Wrap each write that changes what this reads. One that fails may have taken effect too. */
  async writing<R>(subject: string, write: Promise<R>): Promise<R> {
    try {
      return await write;
    } finally {
      this.outdate(subject);
    }
  }

  /** For a write that goes on after its call has returned: call it again when the write ends. */
  outdate(subject: string): void {
    this.#latest?.outdatedFor.add(subject);
  }

  #begin(result: Promise<T>, sharing: Pick<Reading<T>, "isJoint" | "waiters">): Promise<T> {
    const startedAt = this.clock.now();
    const reading: Reading<T> = { result, startedAt, outdatedFor: new Set(), ...sharing };
    result.then(
      () => this.#end(reading, false),
      () => this.#end(reading, true),
    );
    this.#latest = reading;
    return result;
  }

  #end(reading: Reading<T>, failed: boolean): void {
    const at = this.clock.now();
    reading.ended = { at, failed };
    reading.waiters.length = 0;
    this.#hung = failed && at - reading.startedAt >= HUNG_MS ? reading : undefined;
  }
}

/** Shared reads, by what they are about and what they ask. The least recently used are dropped. */
export class ReadCache {
  readonly #reads: LRUCache<string, Map<string, SharedRead<unknown>>>;

  constructor(
    private readonly clock: Clock,
    mostTopics: number,
  ) {
    // Unlike `max`, this allocates nothing in advance.
    this.#reads = new LRUCache({ maxSize: mostTopics, sizeCalculation: () => 1 });
  }

  /** `topic` and `question` must determine what `load` reads. */
  of<T>(topic: string, load: () => Promise<T>, question = ""): SharedRead<T> {
    const reads = this.#reads.get(topic) ?? new Map<string, SharedRead<unknown>>();
    const read = reads.get(question) ?? new SharedRead<unknown>(this.clock, load);
    read.load = load;
    this.#reads.set(topic, reads.set(question, read));
    return read as SharedRead<T>;
  }

  outdate(topic: string, subject: string): void {
    for (const read of this.#reads.get(topic)?.values() ?? []) read.outdate(subject);
  }
}
