import type { Server } from "node:http";
import { setFlagsFromString } from "node:v8";
import { Command, Option } from "commander";
import { collectDefaultMetrics } from "prom-client";
import { gateController } from "../controllers/pull-secret/controller.ts";
import { controllersFor } from "../controllers/setup.ts";
import { type KubeConfig, loadKubeconfig } from "../kube/kubeconfig.ts";
import { digestOf } from "../provider-sdk/digest.ts";
import type { Providers } from "../provider-sdk/loader.ts";
import { type Address, serve } from "../runtime/endpoints.ts";
import * as parse from "../runtime/flags.ts";
import { createBackgroundLogger } from "../runtime/log.ts";
import { Manager, type ManagerOptions } from "../runtime/manager.ts";

const FEATURE_GATES = { MachinePool: true, MachinePoolMachines: false, PullSecretRollout: false };

interface Flags {
  provider: string[];
  kubeconfig?: string;
  namespace?: string;
  watchFilter?: string;
  leaderElect: boolean;
  leaderElectNamespace?: string;
  leaderElectLeaseDuration: number;
  leaderElectRenewDeadline: number;
  leaderElectRetryPeriod: number;
  syncPeriod: number;
  reconcileTimeout: number;
  healthAddr: Address | "off";
  diagnosticsAddress: Address | "off";
  featureGates: typeof FEATURE_GATES;
  cloudQuotaShare: number;
  repairBootstrap: boolean;
  joinTimeout: number;
  logLevel: string;
}

export function managerCommand(providers: Providers): Command {
  const names = Object.keys(providers);
  const { duration, address, option } = parse;
  const options = [
    option("--leader-elect [bool]", "work only while holding a Lease", parse.boolean, "false"),
    new Option("--leader-elect-namespace <name>", "the Lease's namespace (default: the pod's)"),
    option("--leader-elect-lease-duration <time>", "how long a standby waits", duration, "15s"),
    option("--leader-elect-renew-deadline <time>", "how long a renewal lasts", duration, "10s"),
    option("--leader-elect-retry-period <time>", "time between attempts", duration, "2s"),
    option("--sync-period <time>", "time between full checks; 0 for none", duration, "10m"),
    option(
      "--reconcile-timeout <time>",
      "the deadline of one reconcile; 0 for none",
      duration,
      "10m",
    ),
    option("--health-addr <address>", "for /healthz and /readyz; 0 for none", address, ":9440"),
    option("--diagnostics-address <address>", "for /metrics; 0 for none", address, ":8080"),
    option("--cloud-quota-share <fraction>", "of each API rate limit", parse.fraction, "0.8"),
    option(
      "--repair-bootstrap [bool]",
      "fix lost bootstrap data and tokens",
      parse.boolean,
      "false",
    ),
    option(
      "--join-timeout <time>",
      "for an instance to become a Node; 0 for none",
      duration,
      "15m",
    ),
    new Option("--feature-gates <gates>", "comma-separated Name=true|false")
      .argParser(parse.gates<typeof FEATURE_GATES>)
      .default(FEATURE_GATES, "MachinePool=true,MachinePoolMachines=false,PullSecretRollout=false"),
    new Option("--log-level <level>", "the least that is logged")
      .choices(["debug", "info", "warn", "error"])
      .default("info"),
  ];
  const command = new Command("manager")
    .description("run the controllers")
    .option(
      "--provider <names>",
      `comma-separated: ${names.join(", ")}`,
      parse.namesFrom(names),
      [],
    )
    .option("--kubeconfig <path>", "default: KUBECONFIG, ~/.kube/config or the pod's account")
    .option("--namespace <name>", "reconcile only this namespace")
    .option(
      "--watch-filter <value>",
      "reconcile only objects with this cluster.x-k8s.io/watch-filter label",
    )
    .addHelpText("after", "\nExample:\n  keelson manager --provider aws --leader-elect")
    .action((flags: Flags) => run(providers, flags));
  options.push(
    ...concurrencyFlagsOf(providers).values(),
    ...Object.values(providers).flatMap(({ flags }) => flags?.() ?? []),
  );
  for (const each of options) command.addOption(each);
  return command;
}

/** By the kind whose workers it counts. */
function concurrencyFlagsOf(providers: Providers): Map<string, Option> {
  const all = Object.values(providers).flatMap(({ controllers = [] }) => controllers);
  return new Map(
    [...all, { kind: "PullSecretRollout" }].map(
      ({ kind, flag = `${kind.toLowerCase()}-concurrency` }) => [
        kind,
        new Option(`--${flag} <workers>`, `${kind}s reconciled at once`).argParser(parse.count),
      ],
    ),
  );
}

function workersOf(providers: Providers, flags: Flags): ManagerOptions["workers"] {
  const given = new Map<string, number | undefined>(Object.entries(flags));
  return Object.fromEntries(
    [...concurrencyFlagsOf(providers)].map(([kind, flag]) => [
      kind,
      given.get(flag.attributeName()),
    ]),
  );
}

function leadershipOf(flags: Flags, kubeconfig: KubeConfig): ManagerOptions["leadership"] {
  if (!flags.leaderElect) return undefined;
  const durationMs = flags.leaderElectLeaseDuration;
  const renewDeadlineMs = flags.leaderElectRenewDeadline;
  const retryMs = flags.leaderElectRetryPeriod;
  if (!(retryMs > 0 && retryMs < renewDeadlineMs && renewDeadlineMs < durationMs)) {
    throw new Error("leader election needs 0 < retry period < renew deadline < lease duration");
  }
  const context = kubeconfig.getContextObject(kubeconfig.currentContext);
  const namespace = flags.leaderElectNamespace ?? context?.namespace ?? "default";
  // Each shard has a leader of its own.
  const shard = { namespace: flags.namespace, watchFilter: flags.watchFilter };
  const suffix = shard.namespace || shard.watchFilter ? `-${digestOf(shard, 8)}` : "";
  const jobs = [
    ...flags.provider,
    ...(flags.featureGates.PullSecretRollout ? ["pull-secret"] : []),
  ];
  const leases = jobs.map((name) => ({ namespace, name: `keelson-${name}${suffix}` }));
  return { leases, timing: { durationMs, renewDeadlineMs, retryMs } };
}

async function listen(manager: Manager, flags: Flags): Promise<Server[]> {
  const { metrics } = manager.runtime;
  const ok = { code: 200, body: "ok\n" };
  const servers: Server[] = [];
  if (flags.healthAddr !== "off") {
    const routes = {
      "/healthz": () => ok,
      "/readyz": () => (manager.ready ? ok : { code: 503, body: "caches are not filled yet\n" }),
    };
    servers.push(await serve(flags.healthAddr, routes));
  }
  if (flags.diagnosticsAddress !== "off") {
    collectDefaultMetrics({ register: metrics.registry });
    const { contentType } = metrics.registry;
    const routes = {
      "/metrics": async () => ({ code: 200, body: await metrics.render(), contentType }),
    };
    servers.push(await serve(flags.diagnosticsAddress, routes));
  }
  return servers;
}

async function run(providers: Providers, flags: Flags): Promise<void> {
  const gated = flags.featureGates.PullSecretRollout;
  if (flags.provider.length === 0 && !gated) {
    throw new Error(`--provider is required: choose from ${Object.keys(providers).join(", ")}`);
  }
  // Left alone, V8 lets the heap grow to four times what is in use before it collects.
  setFlagsFromString("--heap-growing-percent=30");
  const stop = new AbortController();
  for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => stop.abort());
  const log = createBackgroundLogger(flags.logLevel);
  // Keeps standard error to JSON lines.
  process.removeAllListeners("warning").on("warning", ({ message }) => log.warn(message));

  const kubeconfig = loadKubeconfig(flags.kubeconfig);
  const manager = new Manager({
    kubeconfig,
    log,
    namespace: flags.namespace || undefined,
    watchFilter: flags.watchFilter,
    syncPeriodMs: flags.syncPeriod,
    reconcileTimeoutMs: flags.reconcileTimeout,
    workers: workersOf(providers, flags),
    leadership: leadershipOf(flags, kubeconfig),
  });
  for (const [name, load] of Object.entries(providers)) {
    if (!flags.provider.includes(name)) continue;
    const provider = await load({ ...flags });
    const enabled = flags.featureGates.MachinePool ? provider : { ...provider, pool: undefined };
    const settings = {
      quotaShare: flags.cloudQuotaShare,
      poolMachines: flags.featureGates.MachinePoolMachines,
      repairBootstrap: flags.repairBootstrap,
      joinTimeoutMs: flags.joinTimeout,
    };
    manager.add(await controllersFor(manager.runtime, enabled, settings));
  }
  if (gated) manager.add(gateController(manager.runtime));
  const servers = await listen(manager, flags);
  log.info({ providers: flags.provider }, "starting");
  try {
    await manager.run(stop.signal);
  } finally {
    for (const server of servers) server.close();
  }
}
