import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { peerCrds } from "../sandbox/aws/peer.ts";
import { controlPlanes } from "../sandbox/capi/crds.ts";
import { replaceCrds } from "../sandbox/crds.ts";
import { capgCrds } from "../sandbox/gcp/peer.ts";
import { clientFor, writeKubeconfig } from "../sandbox/kubernetes.ts";
import { Program } from "../sandbox/processes.ts";
import { ROOT, startSandbox } from "../sandbox/sandbox.ts";
import { awsBench, awsFleetBench } from "./aws.ts";
import type { Change } from "./changes.ts";
import type { BenchCloud } from "./cloud.ts";
import { Driver, NAMESPACE, until } from "./driver.ts";
import { gcpBench } from "./gcp.ts";
import { startWorkloads, type Workloads } from "./workloads.ts";

/** Longer than any wait between two looks at something that is pending. */
export const LONGEST_WAIT_MS = 21_000;

/** As in the image, but for the heap's share of a pod's limit, since there is no pod here. */
const IMAGE_OPTIONS = /NODE_OPTIONS="(.*)"/
  .exec(readFileSync(join(ROOT, "deploy/Dockerfile"), "utf8"))![1]!
  .replace(/--max-old-space-size-percentage=\d+/, "");

/** One provider binary, with an API server and a cloud account of its own. */
export class Bench {
  readonly client;
  readonly driver;
  manager!: Program;

  private constructor(
    readonly sandbox: Awaited<ReturnType<typeof startSandbox>>,
    readonly cloud: BenchCloud,
    /** The path of CAPA's or CAPG's manager, to run in place of Keelson's. */
    readonly peer?: string,
    private readonly workloads?: Workloads,
  ) {
    this.client = clientFor(sandbox.address.admin);
    this.driver = new Driver(this.client, cloud, workloads);
  }

  /** With `places`, the cloud is one for a fleet, of that many accounts or projects. */
  static async start(cloud: string, { peer, places }: { peer?: string; places?: number }) {
    const sandbox = await startSandbox();
    const { admin, motoUrl } = sandbox.address;
    const client = clientFor(admin);
    if (peer) {
      await replaceCrds(client, cloud === "aws" ? peerCrds() : capgCrds());
      // CAPA does not register a machine whose control plane it cannot read.
      const metadata = { namespace: NAMESPACE, name: "demo" };
      if (cloud === "aws") await client.create(controlPlanes, { metadata, spec: {} });
    }
    const aws = () => (places ? awsFleetBench(motoUrl, client, places) : awsBench(motoUrl));
    const emulator = await (cloud === "aws" ? aws() : gcpBench(places ?? 1, Boolean(peer)));
    client.close();
    return new Bench(sandbox, emulator, peer, places ? await startWorkloads() : undefined);
  }

  /** In place of any that runs. Keelson is given the whole quota, as a peer takes it. */
  async startManager(...args: string[]) {
    const { cloud, peer, sandbox } = this;
    await this.manager?.stop();
    if (peer) return void (this.manager = await cloud.startPeer(peer, sandbox.address.admin, args));
    const flags = [
      `--provider=${cloud.name}`,
      `--kubeconfig=${writeKubeconfig(sandbox.address.managers[cloud.name]!)}`,
      "--health-addr=0",
      "--diagnostics-address=0",
      "--cloud-quota-share=1",
      ...cloud.manager.args,
      ...args,
    ];
    const NODE_OPTIONS = `${IMAGE_OPTIONS} ${process.env.NODE_OPTIONS ?? ""}`;
    const command = [join(ROOT, "dist/keelson.js"), "manager", ...flags];
    const manager = new Program(process.execPath, command, {
      NODE_OPTIONS,
      ...cloud.manager.environment,
    });
    this.manager = manager;
    await manager.until(() => manager.output.includes("controllers started"));
  }

  /** The calls from the start of `work` until the provider has gone quiet. */
  async callsOf(work: () => Promise<unknown>, quietMs = LONGEST_WAIT_MS) {
    const { calls } = this.cloud;
    const from = calls.length;
    await work();
    const ended = performance.now();
    await until(
      "quiet",
      () => performance.now() - Math.max(ended, calls.at(-1)?.at ?? 0) > quietMs,
    );
    return calls.slice(from);
  }

  async callsWithin(ms: number) {
    const from = this.cloud.calls.length;
    await sleep(ms);
    return this.cloud.calls.slice(from);
  }

  /** Seconds from a change in Kubernetes to the call that answers it; Infinity past the limit. */
  async latencyOf(change: Change, limitMs = 30_000) {
    const { calls } = this.cloud;
    const started = performance.now();
    let [from, answeredAt] = [calls.length, Infinity];
    await change.make();
    await until("an answer", () => {
      const answer = calls.slice(from).find((call) => !call.throttled && change.isAnswer(call));
      [from, answeredAt] = [calls.length, answer?.at ?? Infinity];
      return answer ?? performance.now() - started > limitMs;
    });
    return (answeredAt - started) / 1000;
  }

  async stop() {
    this.driver.stop();
    await this.manager.stop();
    this.cloud.stop();
    this.workloads?.stop();
    this.client.close();
    await this.sandbox.stop();
  }
}
