import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { isControlPlane, machinePools, machines } from "../../../src/capi/core.ts";
import { leases } from "../../../src/kube/lease.ts";
import { nodes } from "../../../src/kube/node.ts";
import { secrets } from "../../../src/kube/objects.ts";
import { controlPlanes } from "../../sandbox/capi/crds.ts";
import { apply } from "../../sandbox/kubernetes.ts";
import type { CloudKind, EmulatedCloud } from "../rig/cloud.ts";
import { holds, pods } from "../rig/kinds.ts";
import { MIN_AVAILABLE, whileGuarding } from "./budget.ts";
import { whileCalling } from "./caller.ts";
import type { RealCluster } from "./cluster.ts";
import { BUSYBOX } from "./image-store.ts";
import { KEELSON_NAMESPACE, type Management } from "./management.ts";
import { type Suite, suiteCluster } from "./suite.ts";

const SHAPE = { controlPlane: 3, workers: 1, pool: 1 };

async function leaderOf(cluster: RealCluster, provider: string) {
  const lease = { namespace: KEELSON_NAMESPACE, name: `keelson-${provider}` };
  const holder = (await cluster.management.admin.client.get(leases, lease))?.spec?.holderIdentity;
  return holder?.split("_")[0];
}

async function poolNodes(cluster: RealCluster): Promise<string[]> {
  const [pool] = await cluster.list(machinePools);
  return pool.status.nodeRefs.map(({ name }: any) => name);
}

const tokenIdIn = (userData: string) => /token: "?([a-z0-9]{6})\./.exec(userData)![1]!;

/** What Getting started promises, from the first machine to the deletion. */
export function mainJob<Cloud extends EmulatedCloud>(
  kind: CloudKind<Cloud>,
  management: () => Management,
  beforeDeletion?: (suite: Suite<Cloud>) => void,
) {
  const suite = suiteCluster(kind.name, kind, management);
  const { step } = suite;

  step("the leader's pod is deleted in mid-build, and the standby goes on", async () => {
    const { cluster } = suite;
    const leader = (await cluster.until("a leader", () => leaderOf(cluster, kind.name)))!;
    const creating = cluster.create(SHAPE);
    while (cluster.cloud.writes().length < 3)
      await Promise.race([creating.then(() => sleep(20)), sleep(20)]);
    await cluster.management.admin.client.delete(pods, {
      namespace: KEELSON_NAMESPACE,
      name: leader,
    });
    await creating;
    await cluster.until(
      "another leader",
      async () => ![undefined, "", leader].includes(await leaderOf(cluster, kind.name)),
    );
    const successor = (await leaderOf(cluster, kind.name))!;
    await cluster.until("a ready network", async () =>
      holds(await cluster.get(cluster.cloud.kinds.cluster, cluster.name), "Ready"),
    );
    const log = await cluster.management.admin.kubectl(
      "logs",
      `--namespace=${KEELSON_NAMESPACE}`,
      successor,
    );
    expect(log).toMatch(/"kind":"(AWS|GCP)Cluster".*"reason":"Applied"/);
  });

  step(
    "three control-plane machines, a worker and a pool node become Ready, each made once",
    async () => {
      const { cluster } = suite;
      await cluster.installCloudController();
      await cluster.untilShaped(SHAPE);
      expect([await cluster.cloud.launches(), await cluster.cloud.duplicates()]).toEqual([5, []]);
      const registered = await cluster.workload.client.list(nodes);
      expect(registered.map(({ spec }) => spec!.providerID!).toSorted()).toEqual(
        [...cluster.dataCenter.instances.keys()].toSorted(),
      );
      expect(cluster.admissions.map(({ healthy }) => healthy)).toEqual([false, true, true]);
    },
  );

  step("a pod runs on the pool node", async () => {
    const { cluster } = suite;
    const [node] = await poolNodes(cluster);
    const metadata = { namespace: "default", name: "hello" };
    const fields = [{ key: "metadata.name", operator: "In", values: [node] }];
    const terms = { nodeSelectorTerms: [{ matchFields: fields }] };
    const spec = {
      affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: terms } },
      containers: [{ name: "hello", image: BUSYBOX, args: ["-c", "echo $((6 * 7))"] }],
      restartPolicy: "Never",
    };
    const { client } = cluster.workload;
    await apply(client, { apiVersion: "v1", kind: "Pod", metadata, spec });
    await cluster.until(
      "it has run",
      async () => (await client.get(pods, metadata)).status.phase === "Succeeded",
    );
    expect((await client.get(pods, metadata)).spec.nodeName).toBe(node);
    expect(await cluster.workload.kubectl("logs", "hello")).toBe("42\n");
  });

  step("a control-plane rollout loses no request that one retry does not recover", async () => {
    const { cluster } = suite;
    const old = (await cluster.list(machines)).filter(isControlPlane);
    const { sent, retried, lost } = await whileCalling(cluster.workload.kubeconfig, async () => {
      const rollout = { after: new Date().toISOString().replace(/\.\d+/, "") };
      await cluster.patch(controlPlanes, `${cluster.name}-control-plane`, { spec: { rollout } });
      await cluster.until("the old machines are gone", async () => {
        const names = (await cluster.list(machines)).map(({ metadata }) => metadata.name);
        return !old.some(({ metadata }) => names.includes(metadata.name));
      });
      await cluster.untilShaped(SHAPE);
    });
    console.log(`${kind.name}: ${sent} requests, ${retried.length} sent twice`, retried);
    expect(lost).toEqual([]);
    expect(sent).toBeGreaterThan(100);
    expect(await cluster.cloud.launches()).toBe(8);
    expect(cluster.admissions.slice(3).map(({ healthy }) => healthy)).toEqual([true, true, true]);
  });

  step(
    "a pool node that is added after the first token has expired joins with a newer one",
    async () => {
      const { cluster } = suite;
      const tokenOf = async (name: string) => {
        const { spec } = (await cluster.workload.client.get(nodes, { name }))!;
        const { host } = cluster.dataCenter.instances.get(spec!.providerID!)!;
        return tokenIdIn(host.read("/run/kubeadm/kubeadm-join-config.yaml"));
      };
      const [first] = await poolNodes(cluster);
      const firstToken = {
        namespace: "kube-system",
        name: `bootstrap-token-${await tokenOf(first!)}`,
      };
      await cluster.until(
        "it has expired",
        async () => !(await cluster.workload.client.get(secrets, firstToken)),
      );
      await cluster.patch(machinePools, `${cluster.name}-pool`, { spec: { replicas: 2 } });
      await cluster.untilShaped({ ...SHAPE, pool: 2 });
      const tokens = await Promise.all((await poolNodes(cluster)).map(tokenOf));
      expect([new Set(tokens).size, await cluster.cloud.launches()]).toEqual([2, 9]);
    },
  );

  step("a disruption budget holds through all that takes a pool node away", async () => {
    const { cluster } = suite;
    const { cloud, name } = cluster;
    const replacing = async (change: () => Promise<unknown>, gone: string[], pool: number) => {
      await change();
      await cluster.until("the old instances are gone", () =>
        cluster.dataCenter.living.every(({ providerID }) => !gone.includes(providerID)),
      );
      await cluster.untilShaped({ ...SHAPE, pool });
    };
    const instances = async (): Promise<string[]> =>
      (await cluster.get(cloud.kinds.pool, `${name}-pool`)).spec.providerIDList;
    const launches = await cloud.launches();

    const { fewest, samples } = await whileGuarding(cluster, await poolNodes(cluster), async () => {
      const roll = () => cluster.patch(cloud.kinds.pool, `${name}-pool`, { spec: kind.poolChange });
      await replacing(roll, await instances(), 2);
      const [sick] = await instances();
      if (cloud.failHealthCheck) await replacing(() => cloud.failHealthCheck!(sick!), [sick!], 2);
      await replacing(
        () => cluster.patch(machinePools, `${name}-pool`, { spec: { replicas: 1 } }),
        [],
        1,
      );
    });
    console.log(`${kind.name}: at least ${fewest} pods were ready in ${samples} samples`);
    expect(fewest).toBeGreaterThanOrEqual(MIN_AVAILABLE);
    expect(samples).toBeGreaterThan(20);
    expect((await cloud.launches()) - launches).toBe(cloud.failHealthCheck ? 3 : 2);
  });

  beforeDeletion?.(suite);

  step("deletion leaves nothing", async () => {
    const { cluster } = suite;
    await cluster.delete();
    expect(await cluster.cloud.everything()).toEqual(suite.emptyAccount);
    expect(await cluster.infraObjects()).toEqual([]);
  });
}
