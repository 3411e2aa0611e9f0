import { currentFlow, FairLine } from "./flow.ts";

const SLICE_MS = 10;
/** Urgent work waits for a turn of the event loop with each answer, so its turns are kept short. */
const SLICE_BESIDE_URGENT_MS = 2;
/** An urgent flow that waits longer for an answer may be waiting for a cloud that gives none. */
const URGENT_ANSWER_MS = 200;

/** These belong to the process's one event loop. */
const patient = new FairLine();
const urgent: (() => void)[] = [];
let isServing = false;
let urgentAt = -Infinity;

/** Resolves when the code that it wakes has run up to its next real wait. */
function serve(wake: () => void): Promise<void> {
  wake();
  return new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));
}

async function serveSlice(): Promise<void> {
  const startedAt = performance.now();
  const wakePatient = (): void => patient.wakeNext();
  // Each slice begins with one that is not urgent, so that those never starve.
  if (!patient.isEmpty) await serve(wakePatient);
  const urgentUntil = performance.now() + SLICE_MS;
  while (urgent.length > 0 && performance.now() < urgentUntil) await serve(urgent.shift()!);
  const isBesideUrgent = performance.now() - urgentAt < URGENT_ANSWER_MS;
  const until = startedAt + (isBesideUrgent ? SLICE_BESIDE_URGENT_MS : SLICE_MS);
  while (!patient.isEmpty && performance.now() < until) await serve(wakePatient);
  isServing = urgent.length > 0 || !patient.isEmpty;
  if (isServing) setImmediate(() => void serveSlice());
}

/**
 * Goes on in a turn of the event loop that has time left, and crowds after the urgent. Hundreds of
 * reconciles would otherwise run without a break, and hold up the Lease, the probes and every change.
 */
export function timeSlice(): Promise<void> {
  if (!isServing) setImmediate(() => void serveSlice());
  isServing = true;
  const flow = currentFlow.getStore();
  if (flow && !flow.isUrgent()) return patient.join(flow);
  if (flow) urgentAt = performance.now();
  return new Promise((wake) => urgent.push(wake));
}
