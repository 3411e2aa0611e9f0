import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { inject, onTestFinished } from "vitest";
import { CLUSTER_LABEL } from "../../src/capi/labels.ts";
import { controllersFor } from "../../src/controllers/setup.ts";
import { POLL_MS } from "../../src/controllers/shared/scope.ts";
import type { KubeClient } from "../../src/kube/client.ts";
import { msToNextTick } from "../../src/kube/clock.ts";
import { loadKubeconfig } from "../../src/kube/kubeconfig.ts";
import { keyOf, namespaces, type Resource } from "../../src/kube/objects.ts";
import type { Provider, Settings } from "../../src/provider-sdk/provider.ts";
import { events } from "../../src/runtime/events.ts";
import { createLogger } from "../../src/runtime/log.ts";
import { type Component, Manager, type ManagerOptions } from "../../src/runtime/manager.ts";
import { pollAnchorOf } from "../../src/runtime/poll.ts";
import type { Runtime } from "../../src/runtime/runtime.ts";
import { StandIn } from "../sandbox/capi/stand-in.ts";
import { Tenant } from "../sandbox/capi/tenant.ts";
import { clientFor, writeKubeconfig } from "../sandbox/kubernetes.ts";
import { ManualClock } from "../sandbox/manual-clock.ts";
import { listingsOf, noteWrite, writesSoFar } from "./listings.ts";

export const MINUTE = 60_000;

type KubeInterceptor = (
  request: { method: string; path: string },
  send: () => Promise<unknown>,
) => Promise<unknown>;
type WatchInterceptor = <T>(
  watch: (signal: AbortSignal) => AsyncGenerator<T>,
  stop: AbortSignal,
) => AsyncGenerator<T>;

/** One for all of a worker's tests, which so share its connections. */
let admin: KubeClient | undefined;

export async function newNamespace() {
  const client = (admin ??= clientFor(inject("sandbox").admin));
  const namespace = `t${randomBytes(4).toString("hex")}`;
  await client.create(namespaces, { metadata: { name: namespace } });
  return { client, namespace };
}

/**
 * One test's namespace, with a manager in this process under the shipped role. Resyncs are off and
 * time moves only when the test says, so whatever happens in `quiet` was caused by a watch event.
 */
export class World extends Tenant {
  readonly logs: string[] = [];
  /** The manager's requests to Kubernetes that were not reads. */
  readonly kubeWrites: string[] = [];
  /** For the next `start`. */
  readonly settings: Settings = { quotaShare: 1 };
  /** The provider whose shipped role the manager runs under. */
  role = "aws";
  /** For every later `start`. */
  readonly options: Partial<ManagerOptions> = {};
  /** While a test holds back watch events, `quiet` does not wait for them. */
  cachesMayLag = false;
  /** False from a crash until the next manager is made. */
  working = false;
  componentOf = (runtime: Runtime): Component | Promise<Component> =>
    controllersFor(runtime, this.provider, { ...this.settings });
  manager!: Manager;
  readonly #kubeInterceptors: KubeInterceptor[] = [];
  #watchInterceptor: WatchInterceptor = (watch, stop) => watch(stop);
  readonly #standIn = new StandIn(this.client, this.namespace);
  readonly #neighbours: World[] = [];
  #stop = async () => {};
  /** As `list`, but it does not see what another process has written. */
  readonly listed = listingsOf(this.client, this.namespace);

  constructor(
    { client, namespace }: Awaited<ReturnType<typeof newNamespace>>,
    provider: Provider<any, any, any>,
    readonly clock = new ManualClock(),
  ) {
    super(client, provider, namespace, "demo");
    onTestFinished(() => this.stop());
  }

  /** Starts a manager that remembers nothing, in place of any that runs. */
  async start(options: Partial<ManagerOptions> = {}) {
    await this.stop();
    const manager = new Manager({
      kubeconfig: loadKubeconfig(writeKubeconfig(inject("sandbox").managers[this.role]!)),
      log: createLogger("debug", { write: (line) => this.logs.push(line) }),
      clock: this.clock,
      namespace: this.namespace,
      syncPeriodMs: 0,
      ...this.options,
      ...options,
    });
    const { client } = manager.runtime;
    const call = client.call.bind(client);
    client.call = (request) => {
      if (request.method !== "GET") this.kubeWrites.push(`${request.method} ${request.path}`);
      const send = this.#kubeInterceptors.reduce<() => Promise<any>>(
        (next, interceptor) => () => interceptor(request, next),
        () => call(request),
      );
      return send();
    };
    const watch = client.watch.bind(client);
    client.watch = (resource, scope, from) =>
      this.#watchInterceptor(
        (signal) => watch(resource, { ...scope, signal }, from),
        scope.signal!,
      );
    manager.add(await this.componentOf(manager.runtime));
    const stopping = new AbortController();
    const running = manager.run(stopping.signal);
    this.manager = manager;
    this.working = true;
    this.#stop = () => (stopping.abort(), running);
    return this;
  }

  /** A second manager over the same objects, cloud and clock. This world's waits cover it too. */
  async startBeside(options: Partial<ManagerOptions>) {
    const other = new World(this, this.provider, this.clock);
    other.role = this.role;
    Object.assign(other.settings, this.settings);
    this.#neighbours.push(other);
    return other.start(options);
  }

  stop() {
    return this.#stop();
  }

  /** Stops the manager at this instant, with its writes in flight, and starts another. */
  async crash() {
    this.working = false;
    this.manager.halt();
    await this.start();
  }

  /** Stands between the manager and each of its requests to Kubernetes, watches aside. */
  interceptKube(interceptor: KubeInterceptor) {
    this.#kubeInterceptors.push(interceptor);
  }

  /** For watches that begin from now on. */
  interceptWatches(interceptor: WatchInterceptor) {
    this.#watchInterceptor = interceptor;
  }

  /** Resolves when neither the manager nor the stand-in has anything to do at this moment. */
  async quiet() {
    do {
      for (let settled = false; !settled;) {
        while (!this.#rests) await sleep(1);
        const writes = writesSoFar();
        settled = (await this.#caughtUp()) && this.#rests && writes === writesSoFar();
      }
    } while (await this.#standIn.step(this.listed));
  }

  /** Lets time pass, timer by timer. */
  async advance(ms: number) {
    const end = this.clock.now() + ms;
    await this.quiet();
    while (this.clock.now() < end) await this.#nextTimer(end);
  }

  /** `account` is as the metrics name it. */
  msToNextPollOf(account: string) {
    return msToNextTick(POLL_MS, this.clock.now(), pollAnchorOf(account));
  }

  /** Lets time pass until `probe` holds; fails with what every object says if it never does. */
  async until(probe: () => unknown, limitMs = 30 * MINUTE) {
    const end = this.clock.now() + limitMs;
    await this.quiet();
    while (!(await probe())) {
      if (this.clock.now() >= end)
        throw new Error(`never held: ${String(probe)}\n${await this.#report()}`);
      await this.#nextTimer(end);
    }
  }

  async untilReason(resource: Resource<any>, name: string, reason: string, type = "Ready") {
    await this.until(async () => (await this.condition(resource, name, type))?.reason === reason);
    return this.condition(resource, name, type);
  }

  untilReady(resource: Resource<any>, name: string) {
    return this.untilReason(resource, name, "Ready");
  }

  /** In steps of several seconds, since each object of a fleet has a timer of its own. */
  async untilAllReady() {
    const allReady = async () =>
      (await this.infraObjects()).every(({ object }) =>
        object.status?.conditions?.some(
          ({ type, status }: any) => type === "Ready" && status === "True",
        ),
      );
    for (await this.quiet(); !(await allReady()); await this.quiet())
      this.clock.advanceTo(this.clock.now() + 5000);
  }

  untilGone(resource: Resource<any>, name: string) {
    return this.until(async () => !(await this.get(resource, name)));
  }

  async infraObjects(list = (kind: Resource<any>) => this.list(kind)) {
    const { cluster, machine, pool } = this.provider;
    const kinds = pool ? [cluster, machine, pool] : [cluster, machine];
    const lists = kinds.map(async (kind) => (await list(kind)).map((object) => ({ kind, object })));
    return (await Promise.all(lists)).flat();
  }

  /** As `clusterctl move` and a restore from backup do. */
  async wipeStatus() {
    for (const { kind, object } of await this.infraObjects()) {
      await this.patch(kind, object.metadata.name, { status: null }, "status");
    }
  }

  /** All that an operator could read: logs, Events, metrics, and the objects themselves. */
  async everythingShown() {
    const objects = (await this.infraObjects()).map(({ object }) => object);
    return JSON.stringify([
      this.logs,
      await this.list(events),
      objects,
      await this.manager.runtime.metrics.render(),
    ]);
  }

  get #rests(): boolean {
    const rests = this.manager.idle || (this.cachesMayLag && this.manager.suspended);
    return rests && this.#neighbours.every((other) => other.#rests);
  }

  async #nextTimer(end: number) {
    this.clock.advanceTo(Math.min(this.clock.nextDue, end));
    await this.quiet();
  }

  /** Whether the manager's caches hold what the API server does. */
  async #caughtUp(): Promise<boolean> {
    if (this.cachesMayLag) return true;
    const matches = this.manager.runtime.cache.informers.map(async (informer) => {
      const isOmitted = ({ metadata, spec }: any) =>
        !informer.get(keyOf(metadata)) &&
        informer.lacks(
          `${this.namespace}/${spec?.clusterName ?? metadata.labels?.[CLUSTER_LABEL]}`,
        );
      const stored = (await this.listed(informer.resource)).filter((each) => !isOmitted(each));
      const same =
        stored.length === informer.all().length &&
        stored.every(
          ({ metadata }) =>
            informer.get(keyOf(metadata))?.metadata.resourceVersion === metadata.resourceVersion,
        );
      // It may be the listing that is behind, when another process has written.
      if (!same) noteWrite(informer.resource.plural);
      return same;
    });
    const others = this.#neighbours.map((other) => other.#caughtUp());
    return (await Promise.all([...matches, ...others])).every(Boolean);
  }

  async #report() {
    const lines = (await this.infraObjects()).flatMap(({ kind, object }) =>
      (object.status?.conditions ?? [])
        .filter(({ message }: any) => message)
        .map(
          ({ type, reason, message }: any) =>
            `${kind.kind} ${object.metadata.name} ${type} ${reason}: ${message}`,
        ),
    );
    return [...lines, ...this.logs.slice(-5)].join("\n");
  }
}
