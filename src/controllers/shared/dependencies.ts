import { LRUCache } from "lru-cache";
import { BootstrapInspector } from "../../bootstrap/inspector.ts";
import type { Executor } from "../../provider-sdk/executor.ts";
import type { Cloud, Provider, Settings } from "../../provider-sdk/provider.ts";
import { ReadCache } from "../../runtime/read-cache.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { ErasedCreates } from "./erased-creates.ts";
import { Listers } from "./listers.ts";
import { ShardCache } from "./shard-cache.ts";

/** What one provider's controllers share. All that a manager remembers between reconciles is here. */
export class Dependencies {
  readonly bootstrap: BootstrapInspector;
  readonly listers: Listers;
  readonly erasedCreates: ErasedCreates;
  /** Unset when every machine is cached. */
  readonly shardCache: ShardCache | undefined;
  /** What the cloud's tags say of clusters whose id is not confirmed yet. */
  readonly taggedResources: ReadCache;
  /** By the uid of an infrastructure cluster and the key of its Cluster. */
  readonly confirmedIds = new LRUCache<string, string>({ max: 10_000 });
  /** By providerID. Each is read once, so that a stuck instance costs no call on each poll. */
  readonly consoles = new LRUCache<string, { cause?: string; tail: string }>({ max: 2000 });
  /** By the uid of a pool: when its template was given the join token that it holds. */
  readonly tokenTimes = new LRUCache<string, number>({ max: 10_000 });
  /** The uids of pools whose last reconcile could not put a new token into their template. */
  readonly refusedRenewals = new Set<string | undefined>();

  constructor(
    readonly runtime: Runtime,
    readonly provider: Provider,
    readonly cloud: Cloud,
    readonly settings: Settings,
    readonly executor: Executor,
  ) {
    this.bootstrap = new BootstrapInspector(runtime);
    this.listers = new Listers(runtime, provider);
    const { cluster, machine, pool } = provider;
    this.erasedCreates = new ErasedCreates(runtime, [cluster, machine, ...(pool ? [pool] : [])]);
    if (runtime.watchFilter && !provider.sharesHosts) {
      this.shardCache = new ShardCache(runtime, this.listers);
    }
    this.taggedResources = new ReadCache(runtime.clock, 1000);
  }
}
