import DataLoader from "dataloader";
import { timeSlice } from "../kube/time-slice.ts";

const WINDOW_MS = 50;

/** Gathers the requests of reconciles that run side by side into one call. Nothing is cached. */
export function batched<Value>(
  maxBatchSize: number,
  call: (keys: readonly string[]) => Promise<(Value | Error)[]>,
): (key: string) => Promise<Value> {
  const loader = new DataLoader<string, Value>(call, {
    cache: false,
    maxBatchSize,
    // Those that wait for their slice by then join it too.
    batchScheduleFn: (dispatch) => setTimeout(() => void timeSlice().then(dispatch), WINDOW_MS),
  });
  return (key) => loader.load(key);
}
