import { currentFlow, FairLine } from "./flow.ts";

const SLICE_MS = 10;
/** Urgent work waits for a turn of the event loop with each answer, so its turns are kept short. */
const SLICE_BESIDE_URGENT_MS = 2;
/** An urgent flow that waits longer for an answer may be waiting for a cloud that gives none. */
const URGENT_ANSWER_MS = 200;
/** A turn costs the same however many wait. */
const MOST_WAKES_PER_TURN = 64;

/** These belong to the process's one event loop. */
const patient = new FairLine();
const urgent: (() => void)[] = [];
let callbacks = 0;
let urgentAt = -Infinity;
let slice: { startedAt: number; urgentUntil?: number } | undefined;

export function urgentWorkIsUnderWay(): boolean {
  return performance.now() - urgentAt < URGENT_ANSWER_MS;
}

/** One callback for each wake, since all that a waiter goes on to do runs before the next callback. */
function scheduleWake(): void {
  if (callbacks >= Math.min(MOST_WAKES_PER_TURN, patient.length + urgent.length)) return;
  callbacks++;
  setImmediate(() => {
    callbacks--;
    wakeIfTimeIsLeft(performance.now());
    scheduleWake();
  });
}

function wakeIfTimeIsLeft(now: number): void {
  if (!slice) {
    slice = { startedAt: now };
    setImmediate(() => (slice = undefined));
    // Each slice begins with one that is not urgent, so that those never starve.
    if (!patient.isEmpty) return patient.wakeNext();
  }
  if (urgent.length > 0) {
    if (now < (slice.urgentUntil ??= now + SLICE_MS)) urgent.shift()!();
    return;
  }
  const sliceMs = urgentWorkIsUnderWay() ? SLICE_BESIDE_URGENT_MS : SLICE_MS;
  if (now < slice.startedAt + sliceMs) patient.wakeNext();
}

/**
 * Goes on in a turn of the event loop that has time left, and crowds after the urgent. Hundreds of
 * reconciles would otherwise run without a break, and hold up the Lease, the probes and every change.
 */
export function timeSlice(): Promise<void> {
  const flow = currentFlow.getStore();
  const isPatient = flow && !flow.isUrgent();
  if (flow && !isPatient) urgentAt = performance.now();
  const turn = isPatient ? patient.join(flow) : new Promise<void>((wake) => urgent.push(wake));
  scheduleWake();
  return turn;
}
