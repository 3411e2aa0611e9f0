import { LRUCache } from "lru-cache";
import type { Cloud, ClusterScope, Drivers, Settings } from "../../src/cloud/provider.ts";
import type { Runtime } from "../../src/runtime/runtime.ts";
import { Account, type ClientOverrides } from "./account/account.ts";
import { Identities } from "./account/identity.ts";
import type { AWSClusterSpec } from "./api/cluster.ts";
import type { AWSMachineSpec } from "./api/machine.ts";
import type { AWSMachinePoolSpec } from "./api/pool.ts";
import { observeMembers } from "./balancer/members.ts";
import { observeCluster } from "./cluster/driver.ts";
import { readConsole } from "./compute/console.ts";
import { observeMachine } from "./machine/driver.ts";
import { observePool } from "./pool/driver.ts";
import { type SharedReads, sharedReadsOf } from "./site.ts";

/** The reads of a cluster that is gone are dropped after this long without use. */
const IDLE_MS = 30 * 60_000;

export class AwsCloud implements Cloud<AWSClusterSpec, AWSMachineSpec, AWSMachinePoolSpec> {
  readonly #identities: Identities;
  readonly #accounts = new Map<string, Account>();
  readonly #reads = new LRUCache<string, SharedReads>({
    ttl: IDLE_MS,
    ttlAutopurge: true,
    updateAgeOnGet: true,
  });

  constructor(
    private readonly runtime: Runtime,
    private readonly settings: Settings,
    private readonly overrides: ClientOverrides,
  ) {
    this.#identities = new Identities(runtime);
  }

  async connect(
    cluster: ClusterScope<AWSClusterSpec>,
  ): Promise<Drivers<AWSMachineSpec, AWSMachinePoolSpec>> {
    await this.#identities.authorize(cluster.object);
    const { region = "" } = cluster.object.spec;
    const aws =
      this.#accounts.get(region) ??
      new Account(region, this.runtime, this.settings, this.overrides);
    this.#accounts.set(region, aws);
    const readsKey = `${region} ${cluster.id}`;
    const reads = this.#reads.get(readsKey) ?? sharedReadsOf(aws, cluster.id);
    this.#reads.set(readsKey, reads);

    const site = { aws, cluster, spec: cluster.object.spec, reads };
    return {
      budget: aws.budget,
      cluster: () => observeCluster(site),
      machine: (machine) => observeMachine(site, machine),
      pool: (pool) => observePool(site, pool),
      balancer: (providerID) => observeMembers(site, providerID),
      console: (providerID) => readConsole(aws.ec2, providerID),
    };
  }

  close(): void {
    for (const account of this.#accounts.values()) account.close();
  }
}
