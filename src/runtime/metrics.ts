import pLimit from "p-limit";
import { Counter, Gauge, Histogram, Registry } from "prom-client";
import { timeSlice } from "../kube/time-slice.ts";

type Sampler = () => void | Promise<void>;

const OF_CLUSTER = ["cluster_namespace", "cluster_name"];

/** Every metric that the manager exports. Released names and labels never change. */
export class Metrics {
  readonly registry = new Registry();
  readonly #samplers: Sampler[] = [];
  /** Each scrape resets the sampled gauges. */
  readonly #oneScrapeAtATime = pLimit(1);

  readonly reconciles = new Counter({
    name: "keelson_reconcile_total",
    help: "Reconciles of an object, by how they ended.",
    labelNames: ["kind", "outcome"],
    registers: [this.registry],
  });
  readonly reconcileSeconds = new Histogram({
    name: "keelson_reconcile_duration_seconds",
    help: "How long one reconcile took.",
    labelNames: ["kind"],
    buckets: [0.01, 0.05, 0.25, 1, 5, 30],
    registers: [this.registry],
  });
  readonly queueDepth = new Gauge({
    name: "keelson_queue_depth",
    help: "Objects that are due and wait for a worker.",
    labelNames: ["kind"],
    registers: [this.registry],
  });
  readonly objects = new Gauge({
    name: "keelson_objects",
    help: "Objects, by the reason of their Ready condition.",
    labelNames: ["kind", "reason"],
    registers: [this.registry],
  });
  readonly cloudCalls = new Counter({
    name: "keelson_cloud_calls_total",
    help: "Requests to a cloud, by result: ok, or the reason that the failure is reported under.",
    labelNames: ["provider", "action", "result"],
    registers: [this.registry],
  });
  readonly leader = new Gauge({
    name: "keelson_leader",
    help: "1 while this manager runs the controllers, 0 while it stands by.",
    registers: [this.registry],
  });

  readonly quotaUse = new Counter({
    name: "keelson_cloud_quota_used_seconds_total",
    help: "Seconds of an API rate limit's refill that calls have used. Its rate is the share of the limit in use.",
    labelNames: ["provider", "account", "bucket"],
    registers: [this.registry],
  });

  readonly #sampled: Gauge[] = [this.objects];
  readonly clusterReady = this.#ofCluster(
    "ready",
    "1 if all of a cluster's infrastructure objects are Ready.",
  );
  readonly clusterUnready = this.#ofCluster(
    "unready_objects",
    "A cluster's infrastructure objects that are not Ready, by reason.",
    "kind",
    "reason",
  );
  readonly clusterJoinTimeouts = this.#ofCluster(
    "join_timeouts",
    "Machines and pools with an instance that did not become a Node in time.",
  );
  readonly clusterTokenAge = this.#ofCluster(
    "token_age_seconds",
    "The longest time for which a pool's template has held its join token.",
  );
  readonly clusterRollouts = this.#ofCluster(
    "rollouts",
    "Pools whose spec has not reached all their instances.",
  );
  readonly clusterMembers = this.#ofCluster(
    "load_balancer_members",
    "Control-plane machines that are registered with the load balancer, or are waiting.",
    "state",
  );

  /** `sample` runs before each scrape, to set gauges. */
  onScrape(sample: Sampler): void {
    this.#samplers.push(sample);
  }

  render(): Promise<string> {
    return this.#oneScrapeAtATime(async () => {
      for (const gauge of this.#sampled) gauge.reset();
      for (const sample of this.#samplers) {
        await sample();
        await timeSlice();
      }
      return this.registry.metrics();
    });
  }

  /** No label names a machine, so the series grow with the clusters alone, and go with them. */
  #ofCluster(name: string, help: string, ...labels: string[]): Gauge {
    const labelNames = [...OF_CLUSTER, ...labels];
    const gauge = new Gauge({
      name: `keelson_cluster_${name}`,
      help,
      labelNames,
      registers: [this.registry],
    });
    this.#sampled.push(gauge);
    return gauge;
  }
}
