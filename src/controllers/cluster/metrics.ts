import type { Infra } from "../../capi/core.ts";
import { CLUSTER_LABEL } from "../../capi/labels.ts";
import type { Kind } from "../../kube/kind.ts";
import { keyBeside } from "../../kube/objects.ts";
import { timeSlice } from "../../kube/time-slice.ts";
import { conditionOf } from "../../runtime/conditions.ts";
import { isInShard } from "../../runtime/runtime.ts";
import type { Dependencies } from "../shared/dependencies.ts";
import { rememberedCluster } from "../shared/listers.ts";

/** The gauges of each cluster, sampled from the cache at each scrape. */

type Member = { kind: Kind; object: Infra };

function sample(
  { runtime, tokenTimes }: Dependencies,
  labels: Record<string, string>,
  members: Member[],
): void {
  const { metrics, clock } = runtime;
  const count = (
    type: string,
    test: (condition: { status: string; reason?: string }) => boolean,
  ): number => members.flatMap(({ object }) => conditionOf(object, type) ?? []).filter(test).length;

  let ready = 1;
  for (const { kind, object } of members) {
    const condition = conditionOf(object, "Ready");
    if (!condition?.reason || condition.status === "True") continue;
    ready = 0;
    metrics.clusterUnready.inc({ ...labels, kind: kind.kind, reason: condition.reason });
  }
  metrics.clusterReady.set(labels, ready);
  metrics.clusterJoinTimeouts.set(
    labels,
    count("NodeJoined", ({ reason }) => reason === "JoinTimedOut"),
  );
  metrics.clusterRollouts.set(
    labels,
    count("RolledOut", ({ status }) => status === "False"),
  );

  const registered = count("BalancerMember", ({ status }) => status === "True");
  const waiting = count("BalancerMember", ({ status }) => status !== "True");
  if (registered + waiting > 0) {
    metrics.clusterMembers.set({ ...labels, state: "registered" }, registered);
    metrics.clusterMembers.set({ ...labels, state: "waiting" }, waiting);
  }
  const times = members.flatMap(({ object }) => tokenTimes.get(object.metadata.uid ?? "") ?? []);
  if (times.length > 0)
    metrics.clusterTokenAge.set(labels, (clock.now() - Math.min(...times)) / 1000);
}

export function exportClusterMetrics(deps: Dependencies): void {
  const { runtime, listers, provider } = deps;
  runtime.metrics.onScrape(async () => {
    const byCluster = new Map<string, Member[]>();
    for (const kind of [provider.cluster, provider.machine, provider.pool]) {
      for (const object of kind ? listers.informerOf(kind).all() : []) {
        const label = object.metadata.labels?.[CLUSTER_LABEL];
        const key = rememberedCluster(object) ?? (label && keyBeside(object, label));
        if (!key || !isInShard(runtime, object)) continue;
        byCluster
          .set(key, byCluster.get(key) ?? [])
          .get(key)!
          .push({ kind: kind!, object });
      }
    }
    for (const [key, members] of byCluster) {
      await timeSlice();
      const [cluster_namespace = "", cluster_name = ""] = key.split("/");
      sample(deps, { cluster_namespace, cluster_name }, members);
    }
  });
}
