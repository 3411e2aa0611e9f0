import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { inject, onTestFinished } from "vitest";
import { Agent, type AgentOptions } from "../../providers/byoh/agent/agent.ts";
import { bootstrapKubeconfig } from "../../providers/byoh/api/bootstrap-kubeconfig.ts";
import { byoCluster } from "../../providers/byoh/api/cluster.ts";
import { byoHost } from "../../providers/byoh/api/host.ts";
import { installerConfig, installerConfigTemplate } from "../../providers/byoh/api/installer.ts";
import { byoMachine } from "../../providers/byoh/api/machine.ts";
import { byohProvider } from "../../providers/byoh/provider.ts";
import { machines } from "../../src/capi/core.ts";
import { loadKubeconfig } from "../../src/kube/kubeconfig.ts";
import { nodes } from "../../src/kube/node.ts";
import { apiVersionOf } from "../../src/kube/objects.ts";
import { createLogger } from "../../src/runtime/log.ts";
import { joinData } from "../sandbox/capi/bootstrap-data.ts";
import { signApproved } from "../sandbox/client-ca.ts";
import { Server } from "../sandbox/hosts/server.ts";
import { writeKubeconfig } from "../sandbox/kubernetes.ts";
import { workloadCluster } from "./workload-cluster.ts";
import { MINUTE, newNamespace, World } from "./world.ts";

export { bootstrapKubeconfig, byoCluster, byoHost, byoMachine, installerConfig, nodes };

/** From the range that is kept for documentation. Nothing dials it. */
export const ENDPOINT = { host: "192.0.2.1", port: 6443 };

export const INSTALLED = {
  installerRef: {
    apiVersion: apiVersionOf(installerConfigTemplate),
    kind: installerConfigTemplate.kind,
    name: "scripts",
  },
};

/** A world with servers, whose agents run in this process on the world's clock. */
export class HostWorld extends World {
  workload!: Awaited<ReturnType<typeof workloadCluster>>;
  readonly agentLogs: string[] = [];
  readonly servers: Server[] = [];
  readonly #agents = new Map<Server, { agent: Agent; stop: () => Promise<void> }>();
  readonly #registered = new Set<Server>();

  static async create() {
    const world = new HostWorld(await newNamespace(), byohProvider());
    onTestFinished(async () => {
      for (const server of world.servers) await world.stopAgent(server);
    });
    return world.start();
  }

  override start() {
    const kubeconfig = loadKubeconfig(writeKubeconfig(inject("sandbox").managers.byoh!));
    return super.start({ kubeconfig });
  }

  /** A cluster, and an installer whose scripts only note that they ran. */
  async withCluster() {
    this.workload = await workloadCluster(this);
    await this.addCluster({ controlPlaneEndpoint: ENDPOINT });
    const scripts = { install: "act install", uninstall: "act uninstall" };
    await this.create(installerConfigTemplate, "scripts", {
      spec: { template: { spec: scripts } },
    });
    return this;
  }

  /** Resolves to the text of the bootstrap kubeconfig. */
  async openEnrolment(name = "enrol", spec: object = {}): Promise<string> {
    if (!(await this.get(bootstrapKubeconfig, name))) {
      const { server, caFile } = inject("sandbox").admin;
      const api = {
        apiserver: server,
        "certificate-authority-data": readFileSync(caFile, "base64"),
      };
      await this.create(bootstrapKubeconfig, name, { spec: { ...api, ...spec } });
      await super.quiet();
    }
    return (await this.get(bootstrapKubeconfig, name)).status.bootstrapKubeconfigData;
  }

  /** Nodes have no namespace, so the name is made unique. */
  newServer(name = "a") {
    const server = new Server(`${this.namespace}-${name}`);
    this.servers.push(server);
    return server;
  }

  async addServer(name = "a", options: Partial<AgentOptions> = {}) {
    const server = this.newServer(name);
    await this.startAgent(server, options);
    return server;
  }

  /** Starts an agent that remembers nothing, in place of any that runs. It enrols if it must. */
  async startAgent(server: Server, options: Partial<AgentOptions> = {}) {
    await this.stopAgent(server);
    const bootstrap = "/etc/keelson/bootstrap.yaml";
    if (!server.read(bootstrap)) server.write(bootstrap, await this.openEnrolment());
    const stopping = new AbortController();
    const usual = {
      host: server.host,
      clock: this.clock,
      log: createLogger("debug", { write: (line) => this.agentLogs.push(line) }),
      stateDir: server.stateDir,
      bootstrapKubeconfig: server.path(bootstrap),
      labels: {},
      certificateSeconds: 86_400,
      heartbeatMs: 30_000,
      deadlineMs: MINUTE,
      downloadPath: "/var/lib/byoh/bundles",
      skipInstallation: false,
    };
    const agent = await this.signing(Agent.connect({ ...usual, ...options }, stopping.signal));
    // The API server learns of a new grant a moment after it is stored.
    while (!(await agent.client.get(byoHost, agent.name).catch(() => false))) await sleep(10);
    const running = agent.run();
    this.#agents.set(server, { agent, stop: () => (stopping.abort(), running) });
    return agent;
  }

  /** As a kill does: the agent does nothing more, and its scripts run on. */
  async stopAgent(server: Server) {
    const running = this.#agents.get(server);
    this.#agents.delete(server);
    await running?.stop();
  }

  agentOf(server: Server) {
    return this.#agents.get(server)!.agent;
  }

  /** Signs approved certificate requests until `work` has ended. */
  async signing<T>(work: Promise<T>) {
    const ended = work.then(
      () => true,
      () => true,
    );
    while (!(await Promise.race([ended, sleep(15)]))) {
      await signApproved(this.client, inject("sandbox").clientCa);
    }
    return work;
  }

  /** A Machine whose data holds a live token, which is returned. */
  async addWorker(name: string, spec: object = INSTALLED, command?: string) {
    const token = await this.workload.issueToken(60 * MINUTE);
    await this.addMachine(name, spec, { data: joinData(token, command) });
    return token;
  }

  async removeWorker(name: string) {
    await this.delete(machines, name);
    await this.untilGone(machines, name);
  }

  hostOf(server: Server) {
    return this.get(byoHost, server.name);
  }

  untilState(server: Server, state: string) {
    return this.until(async () => (await this.hostOf(server)).status?.progress?.state === state);
  }

  /** Also waits for the agents, up to a gate, and plays each server's kubelet. */
  override async quiet() {
    for (let before = "", now = await this.#hostVersions(); before !== now;) {
      before = now;
      await super.quiet();
      while (!(await this.#agentsRest())) await sleep(3);
      await this.#registerNodes();
      now = await this.#hostVersions();
    }
  }

  async #hostVersions() {
    return JSON.stringify(
      (await this.list(byoHost)).map(({ metadata }) => metadata.resourceVersion),
    );
  }

  async #agentsRest() {
    for (const [server, { agent }] of this.#agents) {
      if (!agent.renewals.idle) await signApproved(this.client, inject("sandbox").clientCa);
      const stored = (await this.hostOf(server))?.metadata.resourceVersion;
      const rests =
        agent.informer.all()[0]?.metadata.resourceVersion === stored &&
        (agent.passes.idle || server.held) &&
        agent.reporter.queue.idle &&
        agent.renewals.idle;
      if (!rests) return false;
    }
    return true;
  }

  async #registerNodes() {
    for (const server of this.servers) {
      const metadata = { name: server.name };
      if (server.host.isNode && !this.#registered.has(server)) {
        this.#registered.add(server);
        if (!(await this.client.get(nodes, metadata)))
          await this.client.create(nodes, { metadata });
      } else if (!server.host.isNode && this.#registered.delete(server)) {
        await this.client.delete(nodes, metadata);
      }
    }
  }
}

export async function hostWorld() {
  return (await HostWorld.create()).withCluster();
}
