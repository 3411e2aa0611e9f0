import DataLoader from "dataloader";
import { timeSlice } from "../kube/time-slice.ts";

const WINDOW_MS = 50;

/** Gathers the requests of reconciles that run side by side into one call. Nothing is cached. */
export function batched<Value, Key = string>(
  maxBatchSize: number,
  call: (keys: readonly Key[]) => Promise<(Value | Error)[]>,
): (key: Key) => Promise<Value> {
  const loader = new DataLoader<Key, Value>(call, {
    cache: false,
    maxBatchSize,
    // Those that wait for their slice by then join it too.
    batchScheduleFn: (dispatch) => setTimeout(() => void timeSlice().then(dispatch), WINDOW_MS),
  });
  return (key) => loader.load(key);
}
