import { currentFlow, FairLine } from "./flow.ts";

const SLICE_MS = 10;

/** These belong to the process's one event loop. */
const patient = new FairLine();
const urgent: (() => void)[] = [];
let sliceEndsAt: number | undefined;

function wakeNext(): void {
  const isFirst = sliceEndsAt === undefined;
  if (isFirst) setImmediate(() => (sliceEndsAt = undefined));
  sliceEndsAt ??= performance.now() + SLICE_MS;
  if (!isFirst && performance.now() > sliceEndsAt) setImmediate(wakeNext);
  // Each slice begins with one that is not urgent, so that those never starve.
  else if (urgent.length === 0 || (isFirst && !patient.isEmpty)) patient.wakeNext();
  else urgent.shift()!();
}

/**
 * Goes on in a turn of the event loop that has time left, and crowds after the urgent. Hundreds of
 * reconciles would otherwise run without a break, and hold up the Lease, the probes and every change.
 */
export function timeSlice(): Promise<void> {
  // One callback for each, since what a waiter goes on to do runs before the next callback.
  setImmediate(wakeNext);
  const flow = currentFlow.getStore();
  return flow && !flow.isUrgent() ? patient.join(flow) : new Promise((wake) => urgent.push(wake));
}
