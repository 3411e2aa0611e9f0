import { crc32 } from "node:zlib";
import { lastTickOf } from "../kube/clock.ts";
import type { Priority } from "../kube/flow.ts";
import type { Requeue } from "./requeue.ts";
import type { Result } from "./result.ts";

/** A reconcile that only the clock has asked for. All the objects of an account poll on the same ticks. */
export interface Poll {
  /** A reading that was recent at this time will do, however long the others have taken. */
  dueAt: number;
  periodMs: number;
  /**
   * The object had nothing to do, and was checked in full within the sync period. So what no shared
   * listing shows is not read again.
   */
  isBrief: boolean;
}

/** Accounts poll at different moments, or a fleet's listings would all arrive at once. */
export function pollAnchorOf(account = ""): number {
  return crc32(account);
}

/** A wait that never ends is only a remark, such as a permission that is missed. */
function leavesNothingToDo(result: Result): boolean {
  return result.kind === "settled" || (result.kind === "waiting" && result.recheckMs === Infinity);
}

/** Tells, for one object, which of its reconciles are polls. */
export class PollTracker {
  #next: Poll | undefined;
  #checkedAt = -Infinity;

  constructor(private readonly syncPeriodMs: number) {}

  /** The polls that come before this time are brief. */
  get briefUntil(): number {
    return this.#next?.isBrief ? this.#checkedAt + this.syncPeriodMs : -Infinity;
  }

  /** Call it as a reconcile begins. */
  begin(priority: Priority, now: number): Poll | undefined {
    const due = priority === "resync" ? this.#next : undefined;
    const isBrief = due !== undefined && now < this.briefUntil;
    if (!isBrief) this.#checkedAt = now;
    if (!due) return undefined;
    const lastTick = lastTickOf(due.periodMs, now, due.dueAt);
    return { ...due, dueAt: Math.max(due.dueAt, lastTick), isBrief };
  }

  end(results: readonly Result[], requeue: Requeue | undefined, now: number): void {
    this.#next =
      requeue?.pollMs === undefined
        ? undefined
        : {
            dueAt: now + requeue.delayMs,
            periodMs: requeue.pollMs,
            isBrief: results.every(leavesNothingToDo),
          };
  }
}

/** The age that a reading may have now, to have been at most `recentMs` old when it was due. */
export function maxAgeFor(poll: Poll | undefined, recentMs: number, now: number): number {
  return recentMs + Math.max(0, now - (poll?.dueAt ?? now));
}

/**
 * The age allowed for what no shared listing shows. A brief poll makes do with the last reading, or
 * idle calls would grow with each cluster.
 */
export function unlessBrief(poll: Poll | undefined, maxAgeMs: number): number {
  return poll?.isBrief ? Infinity : maxAgeMs;
}
