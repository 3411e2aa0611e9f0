import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { apply } from "../sandbox/kubernetes.ts";
import { mustSkip } from "../support/skipping.ts";
import { whyNoHosts } from "./nodes/host.ts";
import { internalGate } from "./nodes/internal-gate.ts";
import { mainJob } from "./nodes/main-job.ts";
import { KEELSON_NAMESPACE, type Management, startManagement } from "./nodes/management.ts";
import type { Suite } from "./nodes/suite.ts";
import type { Supplies } from "./nodes/supplies.ts";
import { AWS } from "./rig/aws.ts";
import { GCP } from "./rig/gcp.ts";
import { pods, services } from "./rig/kinds.ts";

let supplies: Supplies;
let management: Management;

function awsCloudController(suite: Suite<Awaited<ReturnType<typeof AWS.start>>>) {
  suite.step("the real cloud controller makes a load balancer for a Service", async () => {
    const { cluster } = suite;
    const { client } = cluster.workload;
    const metadata = { namespace: "default", name: "web" };
    const spec = { type: "LoadBalancer", ports: [{ port: 80 }], selector: { app: "web" } };
    await apply(client, { apiVersion: "v1", kind: "Service", metadata, spec });
    await cluster.until(
      "its address",
      async () => (await client.get(services, metadata)).status.loadBalancer.ingress,
    );
    const { LoadBalancerDescriptions: made } =
      await cluster.cloud.account.classic.describeLoadBalancers();
    expect(made).toMatchObject([
      { ListenerDescriptions: [{ Listener: { LoadBalancerPort: 80 } }] },
    ]);
    // The worker, and the one node that the pool has shrunk to.
    expect(made![0]!.Instances).toHaveLength(2);
  });
}

describe.skipIf(mustSkip("real nodes", whyNoHosts()))("real nodes", () => {
  beforeAll(async () => {
    supplies = JSON.parse(process.env.KEELSON_REAL_NODES!);
    management = await startManagement(supplies);
  });
  afterAll(() => management?.stop());

  test("each manager is two ready pods of the image, not root, on a root that it cannot write", async () => {
    const { client } = management.admin;
    const all = await client.list(pods, { namespace: KEELSON_NAMESPACE });
    expect(all.map(({ spec }) => String(spec.serviceAccountName)).toSorted()).toEqual(
      ["aws", "aws", "gcp", "gcp"].map((cloud) => `keelson-${cloud}`),
    );
    const look = `const mounts = fs.readFileSync("/proc/1/mounts", "utf8");
      JSON.stringify([process.versions.node, fs.statSync("/proc/1").uid, mounts.split(/[ ,]/)[3]])`;
    for (const { metadata, spec, status } of all) {
      expect([spec.containers[0].image, spec.hostNetwork]).toEqual([
        supplies.keelson.name,
        undefined,
      ]);
      const log = await management.admin.kubectl(
        "logs",
        `--namespace=${KEELSON_NAMESPACE}`,
        metadata.name,
      );
      expect(log).toContain("waiting for the Lease");
      expect(log).not.toMatch(/deprecated|"level":"error"/);
      expect(status.containerStatuses).toMatchObject([{ ready: true, restartCount: 0 }]);
      const exec = [
        "exec",
        `--namespace=${KEELSON_NAMESPACE}`,
        metadata.name,
        "--",
        "node",
        "--print",
        look,
      ];
      expect(JSON.parse(await management.admin.kubectl(...exec))).toEqual([
        expect.stringMatching(/^24\./),
        65532,
        "ro",
      ]);
    }
  });

  test("neither a host nor a privileged pod can write the machine's settings", async () => {
    // Each is only opened for writing.
    const writable = `for path in /proc/sys/kernel/pid_max /proc/sys/vm/swappiness /sys/class/net/lo/mtu \
      /sys/fs/cgroup/cgroup.procs /proc/sys/net/ipv4/ip_forward; do
      if (: >> $path) 2> /dev/null; then echo $path; fi
    done`;
    const inPod = [
      "exec",
      "--namespace=kube-system",
      "daemonset/kube-proxy",
      "--",
      "sh",
      "-c",
      writable,
    ];
    const own = "/proc/sys/net/ipv4/ip_forward\n";
    expect([await management.host.run(writable), await management.admin.kubectl(...inPod)]).toEqual(
      [own, own],
    );
  });

  describe("on aws", { concurrent: true }, () =>
    mainJob(AWS, () => management, awsCloudController),
  );
  describe("on gcp", { concurrent: true }, () => {
    // This comes first, so that the two clouds' rollouts do not fall together.
    describe("behind the internal load balancer", { concurrent: false }, () =>
      internalGate(() => management),
    );
    describe("from our template", { concurrent: false }, () => mainJob(GCP, () => management));
  });
});
