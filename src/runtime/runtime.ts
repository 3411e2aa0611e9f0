import type { Cache } from "../kube/cache.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Clock } from "../kube/clock.ts";
import type { WorkloadClusters } from "../kube/workload.ts";
import type { Recorder } from "./events.ts";
import type { Logger } from "./log.ts";
import type { Metrics } from "./metrics.ts";

/** What one manager gives all its controllers and providers. */
export interface Runtime {
  client: KubeClient;
  cache: Cache;
  /** Clients of the clusters that Cluster API manages, fenced like `client`. */
  workloads: WorkloadClusters;
  clock: Clock;
  log: Logger;
  metrics: Metrics;
  recorder: Recorder;
  /** Call it just before a write to a cloud: it throws once this manager may no longer write. */
  fence: () => void;
  /** Zero turns resyncs off. */
  syncPeriodMs: number;
  /** When set, only objects whose watch-filter label has this value are reconciled. */
  watchFilter?: string;
}

export class FencedError extends Error {
  override readonly name = "FencedError";
  constructor() {
    super("this manager may no longer write");
  }
}
