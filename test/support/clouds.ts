import { isWrite } from "../sandbox/aws/wire.ts";
import { poolMembers, templateData } from "../sandbox/gcp/views.ts";
import { awsWorld, POOL, SMALL_CLUSTER, WORKER } from "./aws-world.ts";
import { CLUSTER, gcpWorld, VM, ZONE } from "./gcp-world.ts";
import type { World } from "./world.ts";

/** An emulated cloud with a manager, in terms that hold for any. Instances go by their short ids. */
export interface CloudWorld {
  world: World;
  specs: { cluster: object; machine: object; pool: object };
  /** An edit that outdates a pool's instances, and the field that it is in. */
  poolChange: { spec: object; field: string };
  /** Every write so far. */
  writes(): string[];
  everything(): Promise<string[]>;
  instances(): Promise<string[]>;
  members(): Promise<string[]>;
  poolInstances(pool: string): Promise<string[]>;
  /** The user data of the pool's templates; first, that which it would launch with. */
  templates(pool: string): Promise<string[]>;
  terminate(instance: string): Promise<unknown>;
  /** From now on, the first reply to each kind of write is lost after the write has been applied. */
  loseFirstReplies(): void;
}

function onceEach() {
  const seen = new Set<string>();
  return (kind: string) =>
    seen.has(kind) || !seen.add(kind) ? undefined : ("lose reply" as const);
}

async function aws(): Promise<CloudWorld> {
  const { world, gateway, aws: account, record } = await awsWorld({ natGateway: 0, balancer: 0 });
  return {
    world,
    specs: { cluster: SMALL_CLUSTER, machine: WORKER, pool: POOL },
    poolChange: {
      spec: { awsLaunchTemplate: { instanceType: "m5.large" } },
      field: "instanceType",
    },
    writes: record().writes,
    everything: () => account.everything(),
    instances: async () =>
      (await account.instances()).map(({ InstanceId }) => InstanceId!).toSorted(),
    members: async () => Object.keys(await account.targets()).toSorted(),
    poolInstances: (pool) => account.memberIds(pool),
    templates: async (pool) =>
      (await account.templateVersions(pool)).map(({ userData }) => userData),
    terminate: (id) => account.ec2.terminateInstances({ InstanceIds: [id] }),
    loseFirstReplies() {
      const lose = onceEach();
      gateway.intercept(({ action }) => (isWrite({ action }) ? lose(action) : undefined));
    },
  };
}

async function gcp(): Promise<CloudWorld> {
  const { world, gce, record } = await gcpWorld();
  return {
    world,
    specs: { cluster: { ...CLUSTER, failureDomains: [ZONE] }, machine: VM, pool: VM },
    poolChange: { spec: { instanceType: "n2-standard-4" }, field: "instanceType" },
    writes: record().writes,
    everything: async () => gce.everything(),
    instances: async () =>
      gce
        .vms()
        .map(({ name }) => name)
        .toSorted(),
    members: async () => gce.balancers().flatMap(({ members }) => members),
    poolInstances: async (pool) => poolMembers(gce, pool),
    templates: async (pool) => templateData(gce, pool),
    terminate: async (name) => gce.perform("DELETE", gce.vm(name).selfLink),
    loseFirstReplies() {
      const lose = onceEach();
      gce.intercept(({ write, action, method }) => (write ? lose(action + method) : undefined));
    },
  };
}

export const CLOUDS = [
  { name: "AWS", start: aws },
  { name: "GCP", start: gcp },
];
