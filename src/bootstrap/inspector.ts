import { LRUCache } from "lru-cache";
import { keyBeside, keyOf, type KubeObject, type ObjectName, secrets } from "../kube/objects.ts";
import { kubeconfigSecretOf } from "../kube/workload.ts";
import {
  attempt,
  ReconcileError,
  type Result,
  resultOfError,
  settled,
  stalled,
  type Unsettled,
} from "../runtime/result.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { JoinToken, type TokenState } from "./join-token.ts";
import { UserData } from "./user-data.ts";
import { WorkloadView } from "./workload-view.ts";

/** Where a machine's or a pool's bootstrap data is, and which cluster it joins. */
export interface BootstrapSource {
  /** The Machine or MachinePool that names the Secret. */
  owner: KubeObject;
  secretName: string | undefined;
  clusterName: string;
}

export interface Inspection {
  /** `failed` says that the token could not be checked, and blocks nothing. */
  result: Result;
  token?: JoinToken;
}

const IDLE_MS = 30 * 60_000;

function resultOf(state: TokenState, { secretName }: BootstrapSource): Result {
  const subject = `the join token in bootstrap Secret ${secretName}`;
  if (state.is === "live") return settled();
  return state.is === "gone"
    ? stalled("JoinTokenGone", `${subject} does not exist in the workload cluster`)
    : stalled("JoinTokenExpired", `${subject} expired at ${state.at}`);
}

/** The part of an inspection that stops a launch or a join. */
export function blockerIn({ result }: Inspection): Unsettled | undefined {
  return result.kind === "waiting" || result.kind === "stalled" ? result : undefined;
}

/** Judges bootstrap data by what exists, never by what its provider's status says. */
export class BootstrapInspector {
  /** By the cache's entry for a Secret, which is a new object for each version. */
  readonly #read = new WeakMap<KubeObject, Inspection>();
  /** By Secret, for one turn of the event loop. */
  readonly #justInspected = new Map<string, UserData>();
  readonly #views = new LRUCache<string, WorkloadView>({
    ttl: IDLE_MS,
    ttlAutopurge: true,
    updateAgeOnGet: true,
  });

  constructor(private readonly runtime: Runtime) {
    runtime.cache.of(secrets).subscribe(({ key }) => this.#views.delete(key));
  }

  viewOf({ owner, clusterName: name }: BootstrapSource): WorkloadView {
    const cluster = { namespace: owner.metadata.namespace, name };
    const key = keyOf(kubeconfigSecretOf(cluster));
    const view = this.#views.get(key) ?? new WorkloadView(this.runtime, cluster);
    this.#views.set(key, view);
    return view;
  }

  /** For every reconcile. It makes no request of its own unless the Secret has changed. */
  async inspect(source: BootstrapSource): Promise<Inspection> {
    const version = this.runtime.cache.of(secrets).get(this.#keyOf(source)) ?? source.owner;
    const known = this.#read.get(version);
    if (known) return known.token ? this.#judge(source, known.token, "never") : known;

    const { value: data, error } = await attempt(this.read(source));
    const [result, token] = [error ?? settled(), data && JoinToken.in(data)];
    // A right that is granted changes no version.
    const forbidden = result.kind === "stalled" && result.reason === "BootstrapDataForbidden";
    if (!forbidden) this.#read.set(version, { result, token });
    return token ? this.#judge(source, token, "if dead") : { result };
  }

  /** For data that has just been read. */
  async inspectData(source: BootstrapSource, data: UserData): Promise<Inspection> {
    const inspection = await this.#judge(source, JoinToken.in(data), "if dead");
    const { secret } = data.fingerprint;
    this.#justInspected.set(secret, data);
    setImmediate(() => this.#justInspected.delete(secret));
    return inspection;
  }

  /** The Secret as it is at this moment, whatever its token. */
  read(source: BootstrapSource): Promise<UserData> {
    return UserData.read(this.runtime.client, this.#nameOf(source));
  }

  /**
   * For the moment of use: the Secret is read again if anything has been waited for since its
   * inspection, the token is asked for in any case, and a dead one throws.
   */
  async readForUse(source: BootstrapSource): Promise<UserData> {
    const data = this.#justInspected.get(this.#keyOf(source)) ?? (await this.read(source));
    const blocker = blockerIn(await this.#judge(source, JoinToken.in(data), "always"));
    if (blocker) throw new ReconcileError(blocker);
    return data;
  }

  async #judge(
    source: BootstrapSource,
    token: JoinToken | undefined,
    confirm: "never" | "if dead" | "always",
  ): Promise<Inspection> {
    if (!token) return { result: settled() };
    const view = this.viewOf(source);
    try {
      const recent = await view.recentStateOf(token);
      const ask = confirm === "always" || (confirm === "if dead" && recent.is !== "live");
      return { token, result: resultOf(ask ? await view.stateOf(token) : recent, source) };
    } catch (error) {
      return { token, result: resultOfError(error) };
    }
  }

  #keyOf({ owner, secretName }: BootstrapSource): string {
    return keyBeside(owner, secretName ?? "");
  }

  #nameOf({ owner, secretName }: BootstrapSource): Partial<ObjectName> {
    return { namespace: owner.metadata.namespace, name: secretName };
  }
}
