import { CloudExecutor } from "../provider-sdk/executor.ts";
import type { Provider, Settings } from "../provider-sdk/provider.ts";
import type { Component } from "../runtime/manager.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { clusterController } from "./cluster/controller.ts";
import { exportClusterMetrics } from "./cluster/metrics.ts";
import { CredentialGuard } from "./credentials/controller.ts";
import { machineController } from "./machine/controller.ts";
import { poolController } from "./machinepool/controller.ts";
import { ClusterLeases } from "./shared/cluster-leases.ts";
import { Dependencies } from "./shared/dependencies.ts";
import { templateController } from "./template/controller.ts";

/** All the controllers of one provider. */
export async function controllersFor(
  runtime: Runtime,
  provider: Provider,
  settings: Settings,
): Promise<Component> {
  const cloud = await provider.open(runtime, settings);
  const { watchFilter, leader } = runtime;
  const lock = watchFilter && leader ? new ClusterLeases(runtime, leader, provider) : undefined;
  const deps = new Dependencies(runtime, provider, cloud, settings, new CloudExecutor(lock));
  exportClusterMetrics(deps);
  const machines = machineController(deps);
  const controllers = [clusterController(deps), machines];
  if (provider.pool) controllers.push(poolController(deps, provider.pool));
  if (provider.machineTemplate)
    controllers.push(templateController(deps, provider.machineTemplate));
  const queues = [
    ...controllers.flatMap(({ queues }) => queues),
    ...(cloud.attach?.(machines) ?? []),
  ];
  if (provider.credentials) queues.push(new CredentialGuard(deps).queue);
  if (lock) queues.push(lock.queue);
  return { queues, close: () => cloud.close() };
}
