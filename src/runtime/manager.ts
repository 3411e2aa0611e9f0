import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { hostname } from "node:os";
import { Cache } from "../kube/cache.ts";
import { KubeClient } from "../kube/client.ts";
import { type Clock, pause, systemClock } from "../kube/clock.ts";
import { currentFlow } from "../kube/flow.ts";
import type { KubeConfig } from "../kube/kubeconfig.ts";
import { Election, type LeaseTiming } from "../kube/lease.ts";
import { keyOf, type ObjectName } from "../kube/objects.ts";
import { WorkloadClusters } from "../kube/workload.ts";
import { Recorder } from "./events.ts";
import type { Logger } from "./log.ts";
import { Metrics } from "./metrics.ts";
import type { WorkQueue } from "./queue.ts";
import { FencedError, type Runtime } from "./runtime.ts";

export interface ManagerOptions {
  kubeconfig: KubeConfig;
  log: Logger;
  syncPeriodMs: number;
  reconcileTimeoutMs?: number;
  workers?: Runtime["workers"];
  namespace?: string;
  watchFilter?: string;
  clock?: Clock;
  /** The manager works only while it holds all of these. */
  leadership?: { leases: ObjectName[]; timing: LeaseTiming };
}

/** Controllers that start and stop with the manager. */
export interface Component {
  queues: WorkQueue[];
  close(): void;
}

/** Under the 30 seconds that Kubernetes allows a pod by default. */
const DRAIN_MS = 20_000;

/** Runs controllers while it leads, and makes sure that nothing is written when it does not. */
export class Manager {
  readonly runtime: Runtime;
  readonly #components: Component[] = [];
  readonly #elections: Election[];
  readonly #leaseClient: KubeClient;
  #working = false;
  /** False from a break in any watch until all is listed again. */
  #trusted = false;

  constructor(options: ManagerOptions) {
    const { kubeconfig, log, leadership, clock = systemClock, syncPeriodMs, watchFilter } = options;
    const fence = (): void => {
      const isCurrent = this.#trusted && !currentFlow.getStore()?.isOutdated?.();
      if (!this.#working || !isCurrent || !this.#elections.every(({ leading }) => leading)) {
        throw new FencedError();
      }
    };
    const client = new KubeClient(kubeconfig, { fence });
    const cache = new Cache(client, log, options.namespace);
    const recorder = new Recorder(client, clock);
    const metrics = new Metrics();
    const identity = `${hostname()}_${randomUUID()}`;
    const lease = leadership?.leases[0];
    this.runtime = {
      client,
      cache,
      workloads: new WorkloadClusters(client, cache, { fence }),
      clock,
      log,
      metrics,
      recorder,
      fence,
      syncPeriodMs,
      reconcileTimeoutMs: options.reconcileTimeoutMs || Infinity,
      workers: options.workers ?? {},
      watchFilter,
      leader: lease && { lease, identity, durationMs: leadership.timing.durationMs },
    };

    // Connections of its own, and a short timeout, so that one hung request costs no term.
    const timeoutMs = leadership && Math.ceil(leadership.timing.renewDeadlineMs / 3);
    this.#leaseClient = new KubeClient(kubeconfig, { timeoutMs });
    this.#elections = (leadership?.leases ?? [])
      // One order for all managers, or two could each hold what the other waits for.
      .toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1))
      .map(
        (name) =>
          new Election(this.#leaseClient, name, identity, leadership!.timing, log, () =>
            cache.invalidate(),
          ),
      );
  }

  /** The caches are filled. A standby is ready too, or a rolling update could never finish. */
  get ready(): boolean {
    return this.runtime.cache.informers.every(({ synced }) => synced);
  }

  get idle(): boolean {
    return this.#working && this.#trusted && this.#queues.every(({ idle }) => idle);
  }

  /** It waits for a cache to be listed again, and no reconcile is running. */
  get suspended(): boolean {
    return this.#working && !this.#trusted && this.#queues.every(({ running }) => running === 0);
  }

  add(component: Component): void {
    this.#components.push(component);
  }

  /** Resolves after a clean stop, once `stop` fires. Rejects when a Lease is lost. */
  async run(stop: AbortSignal): Promise<void> {
    const { log, cache, metrics } = this.runtime;
    const ending = new AbortController();
    const renewing = new AbortController();
    const holds: Promise<void>[] = [];
    let lost = false;
    if (stop.aborted) ending.abort();
    stop.addEventListener("abort", () => ending.abort(), { once: true });

    await cache.run(ending.signal);
    for (const election of this.#elections) {
      if (!ending.signal.aborted) log.info("waiting for the Lease");
      await election.acquire(ending.signal);
      if (!election.leading) break;
      const held = election.hold(renewing.signal).then(() => {
        lost ||= !renewing.signal.aborted;
        ending.abort();
      });
      holds.push(held);
    }
    if (!ending.signal.aborted) {
      this.#working = true;
      metrics.leader.set(1);
      // A standby's watches may have hung, unnoticed, on a server that has been restored since.
      if (this.#elections.length > 0) cache.invalidate();
      for (const informer of cache.informers) informer.onCurrencyChange(() => this.#followCache());
      this.#followCache();
      log.info("controllers started");
      await once(ending.signal, "abort");
    }

    const drained = Promise.all(this.#queues.map((queue) => queue.stop())).then(() => true);
    const clean = !lost && (await Promise.race([drained, pause(DRAIN_MS, renewing.signal)]));
    this.halt();
    renewing.abort();
    await Promise.all(holds);
    // With a write possibly still in flight, the Lease is left to run out instead.
    if (clean) await Promise.all(this.#elections.map((election) => election.release()));
    this.#leaseClient.close();
    if (lost)
      throw new Error("the Lease could not be renewed in time, so this manager has stopped");
    log.info("stopped");
  }

  /** Refuses every further write, and cuts the connections of those in flight. */
  halt(): void {
    this.#working = false;
    this.runtime.metrics.leader.set(0);
    for (const component of this.#components) component.close();
    this.runtime.workloads.close();
    this.runtime.client.close();
  }

  /** Works only while the cache is current. Any break in a watch may hide a restore of etcd. */
  #followCache(): void {
    const { cache, log } = this.runtime;
    if (this.#trusted && !cache.current) {
      this.#trusted = false;
      for (const queue of this.#queues) queue.suspend();
      log.info("a watch has broken; no work is done until its kind is listed again");
    } else if (!this.#trusted && this.#working && cache.current) {
      this.#trusted = true;
      for (const queue of this.#queues) queue.start();
    }
  }

  get #queues(): WorkQueue[] {
    return this.#components.flatMap(({ queues }) => queues);
  }
}
