import type { Clock } from "../kube/clock.ts";
import { currentFlow, type Flow } from "../kube/flow.ts";

/** One of the cloud's token buckets. Actions that share a bucket give the same name. */
export interface Limit {
  bucket: string;
  burst: number;
  perSecond: number;
}

interface Place {
  action: string;
  /** Lower rounds are served first; within one, whoever came first. */
  round: number;
  /** When its holder was told to come back. */
  dueAt: number;
}

interface Bucket {
  burst: number;
  /** The rate of refill: lowered when the cloud throttles us, and slowly raised again. */
  perMs: number;
  slowedAt: number;
  tokens: number;
  at: number;
  /** When a read or a batch last took a token. */
  readAt: number;
  /** Admitted writes that may not have reached the cloud yet. */
  underWay: number;
  /** Calls of resyncs that wait for the bucket to be half full. */
  deferred: number;
  /** Who waits for a token, in order of arrival. */
  line: Map<string, Place>;
}

/** Nobody waits for a holder who is this late. */
const AWAITED_MS = 5000;
/** One that only waited for a worker must not go to the back, behind holders who sleep for minutes. */
const PLACE_KEPT_MS = 10 * 60_000;
const URGENCY_CHECK_MS = 200;
const SLOWING = { factor: 0.75, floor: 0.1, onceInMs: 1000, recoveryMs: 120_000 };

/** Actions that share a bucket take turns, so that a crowd of launches holds up no other write. */
function nextRound(action: string, places: Place[]): number {
  const last = places.findLast((place) => place.action === action);
  if (last) return last.round + 1;
  return places.reduce((first, { round }) => Math.min(first, round), places[0]?.round ?? 0);
}

/** Keeps the calls to one account and region within a share of the cloud's rate limits. */
export class RateLimiter {
  readonly #buckets = new Map<string, Bucket>();

  constructor(
    private readonly clock: Clock,
    private readonly limitOf: (action: string) => Limit,
    private readonly share: number,
    /** What the limits apply to, for the metrics: an account and region, or a project. */
    readonly account = "",
  ) {}

  /** How long the cloud takes to give back what one call uses. */
  costOf(action: string): { bucket: string; seconds: number } {
    const { bucket, perSecond } = this.limitOf(action);
    return { bucket, seconds: 1 / perSecond };
  }

  /**
   * For a write. Takes a token and returns 0, or gives `holder` a place in line and returns how
   * long to stay away. Nothing blocks here, so a long line of launches ties up no worker. Each 0 must be
   * followed by a wait of `debtMs`, and by `release`.
   */
  reserve(action: string, holder: string): number {
    const bucket = this.#refilled(action);
    const now = bucket.at;
    const { line } = bucket;
    for (const [other, { dueAt }] of line) if (dueAt + PLACE_KEPT_MS < now) line.delete(other);
    const kept = line.get(holder);
    const places = [...line.values()].filter(
      (each) => each === kept || each.dueAt + AWAITED_MS >= now,
    );
    const place = kept ?? { action, round: nextRound(action, places), dueAt: now };
    const arrival = kept ? places.indexOf(kept) : places.length;
    const ahead = places.filter(
      ({ round }, index) => round < place.round || (round === place.round && index < arrival),
    ).length;
    const waitMs = Math.ceil((ahead + 1 - bucket.tokens) / bucket.perMs - 1e-6);
    // The reads of its own reconcile would take its token each time that it came back, so it borrows one.
    const mayBorrow = kept !== undefined && ahead === 0 && bucket.readAt >= kept.dueAt;
    if (waitMs > 0 && !mayBorrow) {
      line.set(holder, { ...place, dueAt: now + waitMs });
      return waitMs;
    }
    line.delete(holder);
    bucket.tokens--;
    bucket.underWay++;
    return 0;
  }

  /** How long until every token that has been taken is earned. */
  debtMs(action: string): number {
    const { tokens, perMs } = this.#refilled(action);
    return Math.max(0, Math.ceil(-tokens / perMs - 1e-6));
  }

  /** An admitted write has ended, or will not be sent. */
  release(action: string): void {
    this.#refilled(action).underWay--;
  }

  /** For a read or a batch, where ending the reconcile would waste the calls already made. */
  async wait(action: string): Promise<void> {
    const flow = currentFlow.getStore();
    if (flow?.priority === "resync") await this.#leaveHalfForChanges(action, flow);
    const bucket = this.#refilled(action);
    bucket.tokens--;
    bucket.readAt = bucket.at;
    if (bucket.tokens < 0) await this.clock.sleep(this.debtMs(action));
  }

  /** The cloud throttled us, so someone else has spent what we thought we had. */
  throttled(action: string): void {
    const bucket = this.#refilled(action);
    bucket.tokens = Math.min(bucket.tokens, 0) - 1;
    // Calls that were sent together are refused together, and say no more than one would.
    if (bucket.at - bucket.slowedAt < SLOWING.onceInMs) return;
    bucket.slowedAt = bucket.at;
    bucket.perMs = Math.max(bucket.perMs * SLOWING.factor, this.#fullRate(action) * SLOWING.floor);
  }

  /** A fleet's resync would otherwise empty the bucket, and a health gate wait behind it. */
  async #leaveHalfForChanges(action: string, flow: Flow): Promise<void> {
    const bucket = this.#refilled(action);
    const shortfall = Math.floor(bucket.burst / 2) + ++bucket.deferred - bucket.tokens;
    const until = bucket.at + shortfall / bucket.perMs;
    // A change to its object may come to wait for it.
    do {
      const leftMs = flow.isUrgent() ? 0 : until - this.clock.now();
      await (leftMs > 0 ? this.clock.sleep(Math.min(leftMs, URGENCY_CHECK_MS)) : undefined);
    } while (this.clock.now() < until && !flow.isUrgent());
    bucket.deferred--;
  }

  #fullRate(action: string): number {
    return (this.limitOf(action).perSecond * this.share) / 1000;
  }

  #refilled(action: string): Bucket {
    const limit = this.limitOf(action);
    const now = this.clock.now();
    const burst = Math.max(1, limit.burst * this.share);
    const fullRate = this.#fullRate(action);
    const bucket = this.#buckets.get(limit.bucket) ?? {
      burst,
      perMs: fullRate,
      slowedAt: -Infinity,
      tokens: burst,
      at: now,
      readAt: -Infinity,
      underWay: 0,
      deferred: 0,
      line: new Map(),
    };
    this.#buckets.set(limit.bucket, bucket);
    const elapsed = Math.max(0, now - bucket.at);
    const earned = elapsed * bucket.perMs;
    bucket.perMs = Math.min(fullRate, bucket.perMs + (fullRate * elapsed) / SLOWING.recoveryMs);
    // The cloud's bucket stays full until a write arrives, and slow writes could arrive all at once.
    bucket.tokens = Math.min(bucket.burst - bucket.underWay, bucket.tokens + earned);
    bucket.at = now;
    return bucket;
  }
}
