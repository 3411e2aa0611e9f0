import { expect } from "vitest";
import { machines } from "../../../src/capi/core.ts";
import { leases } from "../../../src/kube/lease.ts";
import { nodes } from "../../../src/kube/node.ts";
import { controlPlanes } from "../../sandbox/capi/crds.ts";
import { GCP } from "../rig/gcp.ts";
import type { Management } from "./management.ts";
import { suiteCluster } from "./suite.ts";

/** Behind GCP's internal load balancer, a joiner that is a member gets its own calls back. */
export function internalGate(management: () => Management) {
  const suite = suiteCluster("internal", GCP, management);
  const joiners = () => [...suite.cluster.dataCenter.instances.values()].slice(1);

  suite.step("its first machine comes up", async () => {
    const { cluster } = suite;
    const shape = { controlPlane: 1, workers: 0 };
    await cluster.create(shape, (first) => {
      first("GCPCluster").spec.loadBalancer = { loadBalancerType: "Internal" };
      // kubeadm would go on trying for five minutes.
      first("KubeadmControlPlane").spec.kubeadmConfigSpec.joinConfiguration.timeouts = {
        discoverySeconds: 30,
      };
    });
    await cluster.installCloudController();
    await cluster.untilShaped(shape);
    expect(await cluster.cloud.dataPath()).toMatchObject({ passthrough: true });
  });

  suite.step("it reboots unharmed, after its bootstrap data has left the metadata", async () => {
    const { cluster } = suite;
    const { dataCenter, cloud, workload } = cluster;
    const [first] = dataCenter.living;
    const cachedData = () =>
      first!.host.read(
        `/var/lib/cloud/instances/${cloud.gce.vm(first!.host.name).id}/user-data.txt`,
      );
    const identity = async () => {
      const [{ metadata }] = (await workload.client.list(nodes)) as any[];
      return [metadata.name, metadata.uid, first!.host.read("/etc/kubernetes/pki/apiserver.crt")];
    };
    expect(cachedData()).toContain("PRIVATE KEY");
    await cluster.until("no data", () => cloud.gce.vms()[0]!.userData === undefined);
    const before = await identity();

    await dataCenter.reboot(first!);
    const rebootedAt = Date.now();
    const lease = { namespace: "kube-node-lease", name: before[0] };
    await cluster.until(
      "the kubelet's heartbeat",
      async () =>
        Date.parse((await workload.client.get(leases, lease))!.spec!.renewTime!) > rebootedAt,
    );
    await cluster.untilShaped({ controlPlane: 1, workers: 0 });
    expect(await identity()).toEqual(before);
    expect(JSON.parse(first!.host.read("/var/lib/cloud/data/result.json")).v1).toEqual({
      datasource: "DataSourceGCE",
      errors: [],
    });
    // It has asked the metadata service again, and has not run kubeadm again.
    expect(cachedData()).not.toContain("PRIVATE KEY");
    expect(first!.host.read("/run/console")).not.toContain("[preflight]");
  });

  suite.step("a joiner that is registered before it boots fails its kubeadm join", async () => {
    const { cluster } = suite;
    const { dataCenter, cloud } = cluster;
    dataCenter.boots = () => false;
    await cluster.patch(controlPlanes, "internal-control-plane", { spec: { replicas: 3 } });
    const early = (await cluster.until("a joiner", () => joiners()[0]))!;
    // As a provider without the gate does, as soon as the VM runs.
    const { selfLink: instance, zone } = cloud.gce.vm(early.host.name);
    const group = cloud.gce.all("instanceGroups").find((each) => each.zone === zone);
    cloud.gce.perform("POST", `${group.selfLink}/addInstances`, { instances: [{ instance }] });
    await cluster.until("it is routed as a member", () =>
      dataCenter.members.includes(early.providerID),
    );
    cluster.doomed.add(early.providerID);
    dataCenter.boots = (each) => each === early;

    await cluster.until("its boot has ended", () =>
      ["failed", "succeeded"].includes(early.bootstrap),
    );
    expect(early.bootstrap).toBe("failed");
    expect(early.host.read("/run/console")).toMatch(/failed to request the cluster-info ConfigMap/);
    const serving = (await cloud.members()).filter((member) => member.serving);
    expect([serving.length, (await cluster.workload.client.list(nodes)).length]).toEqual([1, 1]);
  });

  suite.step("its replacement waits at the gate, and joins", async () => {
    const { cluster } = suite;
    const { providerID } = joiners()[0]!;
    const failed = (await cluster.list(machines)).find(
      ({ spec }) => spec.providerID === providerID,
    );
    await cluster.management.admin.client.delete(machines, failed.metadata);
    cluster.dataCenter.boots = (each) => each === joiners()[1];
    const admitted = await cluster.until("a new member", () =>
      cluster.admissions.find((each) => each.providerID === joiners()[1]?.providerID),
    );
    await cluster.until("its boot has ended", () => joiners()[1]!.bootstrap === "succeeded");
    expect(admitted).toMatchObject({ healthy: true });
    expect(await cluster.workload.client.list(nodes)).toHaveLength(2);
  });

  suite.step("deletion leaves nothing", async () => {
    await suite.cluster.delete();
    expect(await suite.cluster.cloud.everything()).toEqual(suite.emptyAccount);
  });
}
