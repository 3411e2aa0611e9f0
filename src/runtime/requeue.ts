import { backoffMs } from "../kube/backoff.ts";
import { msToNextTick } from "../kube/clock.ts";
import type { Priority } from "../kube/flow.ts";
import type { Result } from "./result.ts";

export interface Requeue {
  delayMs: number;
  priority: Priority;
  /** Set for a poll. */
  pollMs?: number;
}

interface Timing {
  now: number;
  /** Zero turns resyncs off. */
  syncPeriodMs: number;
  pollAnchor?: number;
  /** How many other objects of its kind have a requeue to come. */
  scheduled?: number;
}

/** With this many waiting, rechecks fall on the account's common ticks, where they share their reads. */
const CROWD = { objects: 128, tickMs: 1000 };

function inStepWithCrowd(delayMs: number, { now, pollAnchor, scheduled = 0 }: Timing): number {
  if (scheduled < CROWD.objects || delayMs === Infinity) return delayMs;
  return delayMs + (msToNextTick(CROWD.tickMs, now + delayMs, pollAnchor) % CROWD.tickMs);
}

function retryMs(firstMs: number, repeats: number): number {
  return backoffMs({ firstMs, longestMs: 5 * 60_000, jitter: 0.1 }, repeats);
}

/** Counts, for one object, how many reconciles in a row have met the same trouble. */
export class BackoffTracker {
  #counts = new Map<string, number>();

  /** How many reconciles before this one ended the same way. */
  repeatsOf(result: Result): number {
    return this.#counts.get(signatureOf(result)) ?? 0;
  }

  record(results: readonly Result[]): void {
    this.#counts = new Map(results.map((each) => [signatureOf(each), this.repeatsOf(each) + 1]));
  }
}

/** Progress that repeats itself is a fight with someone, and backs off like an error. */
function signatureOf(result: Result): string {
  return result.kind === "progressed" ? `progressed ${result.id}` : result.kind;
}

function requeueAfter(result: Result, repeats: number, timing: Timing): Requeue | undefined {
  const { now, pollAnchor } = timing;
  switch (result.kind) {
    case "settled": {
      const { pollMs } = result;
      if (pollMs === undefined) return undefined;
      // Polls fall on common ticks, so that the objects of one account share one read.
      return { delayMs: msToNextTick(pollMs, now, pollAnchor), priority: "resync", pollMs };
    }
    case "progressed":
      return { delayMs: repeats === 0 ? 0 : retryMs(500, repeats), priority: "change" };
    case "waiting":
      if (result.recheckMs === undefined) return { delayMs: 60_000, priority: "resync" };
      return { delayMs: inStepWithCrowd(result.recheckMs, timing), priority: "change" };
    case "failed":
      // What goes on failing must not keep healthy objects from their turn.
      return { delayMs: retryMs(1000, repeats), priority: repeats === 0 ? "change" : "resync" };
    case "stalled":
      return { delayMs: retryMs(15_000, repeats), priority: "resync" };
  }
}

/** The soonest requeue that any result asks for. */
export function nextRequeue(
  results: readonly Result[],
  backoff: BackoffTracker,
  timing: Timing,
): Requeue | undefined {
  const { syncPeriodMs } = timing;
  const requeues = results.flatMap(
    (each) => requeueAfter(each, backoff.repeatsOf(each), timing) ?? [],
  );
  // A short sync period must not cut a backoff short.
  const backingOff = results.some(({ kind }) => kind === "failed" || kind === "stalled");
  if (syncPeriodMs > 0 && !backingOff) requeues.push({ delayMs: syncPeriodMs, priority: "resync" });
  return requeues.toSorted((a, b) => a.delayMs - b.delayMs)[0];
}
