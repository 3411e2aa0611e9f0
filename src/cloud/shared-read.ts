import type { Clock } from "../kube/clock.ts";

interface Reading<T> {
  result: Promise<T>;
  startedAt: number;
  failed: boolean;
  /** Subjects that we have written since this reading began. */
  outdatedFor: Set<string>;
}

const FAILURE_SHARED_MS = 500;

/**
 * One read that answers for many objects, such as all the instances of a cluster. No caller is
 * given a reading that began before the last write to its own subject had returned.
 */
export class SharedRead<T> {
  #latest: Reading<T> | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly load: () => Promise<T>,
  ) {}

  /** A `maxAgeMs` of zero always reads, and later callers share that reading. */
  get(maxAgeMs: number, subject = ""): Promise<T> {
    const latest = this.#latest;
    const now = this.clock.now();
    if (latest && !latest.outdatedFor.has(subject)) {
      const limit = latest.failed ? Math.min(maxAgeMs, FAILURE_SHARED_MS) : maxAgeMs;
      if (now - latest.startedAt < limit) return latest.result;
    }
    const reading: Reading<T> = {
      result: this.load(),
      startedAt: now,
      failed: false,
      outdatedFor: new Set(),
    };
    reading.result.catch(() => (reading.failed = true));
    this.#latest = reading;
    return reading.result;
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
}
