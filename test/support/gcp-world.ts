import { expect, onTestFinished } from "vitest";
import { gcpCluster } from "../../providers/gcp/api/cluster.ts";
import { gcpMachine } from "../../providers/gcp/api/machine.ts";
import { gcpMachinePool } from "../../providers/gcp/api/pool.ts";
import type { GcpOptions } from "../../providers/gcp/cloud.ts";
import { gcpProvider } from "../../providers/gcp/provider.ts";
import { GceEmulator, IMAGE, PROJECT, REGION } from "../sandbox/gcp/emulator.ts";
import { SHIPPED_ROLE } from "../sandbox/gcp/role.ts";
import type { DELAYS } from "../sandbox/gcp/state.ts";
import { ManualClock } from "../sandbox/manual-clock.ts";
import { protoFaults, takesRequestId } from "./gcp-protos.ts";
import { newNamespace, World } from "./world.ts";

export { gcpCluster, gcpMachine, gcpMachinePool };

export const ZONE = `${REGION}-a`;
export const CLUSTER = { project: PROJECT, region: REGION, network: { name: "net" } };
export const VM = { instanceType: "n2-standard-2", image: IMAGE };

/** Each wait is one turn of the clock, for tests that are not about how long GCP takes. */
const BRIEF = { operation: 500, instanceStart: 500, instanceStop: 500, healthy: 500 };

/**
 * An empty project. Every test that uses one also proves that the shipped role allows each call,
 * that each write has a `requestId`, and that each reply fits the SDK's protos.
 */
export async function newProject(delays: Partial<typeof DELAYS> = {}) {
  const clock = new ManualClock();
  const gce = await new GceEmulator(clock, { ...BRIEF, ...delays }).start();
  gce.role = SHIPPED_ROLE;
  const faults = new Set<string>();
  gce.observe((call, reply) => {
    if (call.write && takesRequestId(call) && !call.query.has("requestId"))
      faults.add(`${call.action} has no requestId`);
    if (call.status === 200) for (const fault of protoFaults(call, reply)) faults.add(fault);
    const { message = "" } = reply.error ?? {};
    if (gce.role === SHIPPED_ROLE && message.startsWith("Required '")) faults.add(message);
  });
  onTestFinished(() => {
    gce.stop();
    expect([...faults]).toEqual([]);
  });
  return { clock, gce };
}

/** An empty project and a manager for it. */
export async function gcpWorld(delays: Partial<typeof DELAYS> = {}, options: GcpOptions = {}) {
  const { clock, gce } = await newProject(delays);
  const provider = gcpProvider({ endpoint: new URL(gce.url), ...options });
  const world = new World(await newNamespace(), provider, clock);
  world.role = "gcp";
  await world.start();

  /** The manager's calls from now on. An action is named without `compute.`. */
  const record = () => {
    const from = gce.calls.length;
    const calls = (action?: string) =>
      gce.calls.slice(from).filter((call) => !action || call.action === `compute.${action}`);
    const writes = () =>
      calls().flatMap(({ write, action }) => (write ? action.replace("compute.", "") : []));
    return { calls, writes };
  };
  return { world, gce, record };
}

/** The same with a ready cluster. */
export async function gcpClusterWorld(spec: object = {}, delays: Partial<typeof DELAYS> = {}) {
  const setting = await gcpWorld(delays);
  await setting.world.addCluster({ ...CLUSTER, ...spec });
  await setting.world.untilReady(gcpCluster, "demo");
  return setting;
}
