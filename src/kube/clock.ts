import { setTimeout as sleep } from "node:timers/promises";

/** Time as the controllers see it, so that tests can move it by hand. */
export interface Clock {
  /** Milliseconds since the epoch. */
  now(): number;
  /** Returns a function that cancels the timer. */
  after(ms: number, run: () => void): () => void;
  sleep(ms: number): Promise<void>;
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  after(ms, run) {
    // Node fires a longer timer at once.
    const timer = setTimeout(run, Math.min(ms, LONGEST_TIMER_MS));
    return () => clearTimeout(timer);
  },
  sleep: (ms) => sleep(ms),
};

/** Sleeps in real time, and returns early, without an error, when the signal fires. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => undefined);
}

/** Ticks fall whole periods before and after `anchor`, and so are the same for all who share it. */
export function lastTickOf(periodMs: number, now: number, anchor = 0): number {
  return anchor + Math.floor((now - anchor) / periodMs) * periodMs;
}

export function msToNextTick(periodMs: number, now: number, anchor = 0): number {
  return lastTickOf(periodMs, now, anchor) + periodMs - now;
}

/** A time as Kubernetes writes it: RFC 3339, to the second. */
export function timestamp(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+Z$/, "Z");
}
