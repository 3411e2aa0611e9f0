import { setImmediate as nextTurn } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import { backoffMs } from "./backoff.ts";
import type { KubeClient, ListOptions } from "./client.ts";
import { pause } from "./clock.ts";
import { keyOf, type KubeObject, type Resource } from "./objects.ts";
import { type Lookup, Store } from "./store.ts";
import { hasStatus } from "./transport.ts";

export interface Update<T> {
  key: string;
  before: T | undefined;
  /** Undefined when the object is gone. */
  after: T | undefined;
  source: "first-list" | "server" | "own-write";
}

export interface InformerOptions {
  namespace?: string;
  fieldSelector?: string;
  /** Keeps only names, versions and finalizers. Even a Secret's annotations can hold its data. */
  namesOnly?: boolean;
  pageSize?: number;
  /** How long one watch lasts, which bounds how long a frozen connection goes unnoticed. */
  watchSeconds?: number;
}

/** Names the group, such as a cluster, for whose sake an object is not wanted. */
export type Omission<T> = (object: T) => string | undefined;

/** Thousands in one turn of the event loop would put the Lease at risk. */
const OBJECTS_PER_TURN = 250;
/** For the events of a watch, of which one read can bring hundreds. */
const MS_PER_TURN = 5;
/** kubectl's copy of the whole object. */
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
const MAX_RETRY_MS = 15_000;
/** How far from its time a watch may end. No restore fits into either. */
const EARLY_MS = 250;
const LATE_MS = 5000;

function versionOf(object: KubeObject | undefined): bigint {
  return BigInt(object?.metadata.resourceVersion ?? 0);
}

/** After a restore of etcd, a version is given out again for other content. */
function isSame(a: KubeObject | undefined, b: KubeObject | undefined): boolean {
  // The items of a list may lack these two.
  const untyped = { apiVersion: "", kind: "" };
  try {
    return isDeepStrictEqual({ ...a, ...untyped }, { ...b, ...untyped });
  } catch {
    // It is nested too deeply to compare.
    return false;
  }
}

/**
 * A copy of one kind of object, kept current by listing and then watching.
 *
 * An API server on a restored etcd accepts a watch from a version of the lost history, and says
 * nothing. So a watch is resumed only after one that ran its full time; any break means a new list.
 */
export class Informer<T extends KubeObject> extends Store<T> {
  readonly #handlers: ((update: Update<T>) => void)[] = [];
  /** Server events held back while a write of ours is in flight, by key. */
  readonly #writing = new Map<string, { writers: number; held: (() => void)[] }>();
  readonly #currencyHandlers: (() => void)[] = [];
  readonly #omissions: Omission<T>[] = [];
  readonly #omittedGroups = new Set<string>();
  #synced = false;
  #current = false;
  /** One list and the watches that follow it without a break. */
  #stretch = new AbortController();

  constructor(
    private readonly client: KubeClient,
    readonly resource: Resource<T>,
    private readonly log: Logger,
    private readonly options: InformerOptions = {},
  ) {
    super();
  }

  get synced(): boolean {
    return this.#synced;
  }

  /** False from a break in the watch until the next list is in. */
  get current(): boolean {
    return this.#current;
  }

  onCurrencyChange(handler: () => void): void {
    this.#currencyHandlers.push(handler);
  }

  /** Stops trusting the copy, and lists again. */
  invalidate(): void {
    this.#stretch.abort();
    for (const { held } of this.#writing.values()) held.length = 0;
    this.#setCurrent(false);
  }

  /** An object of an unforeseen shape is left out, or it would freeze the cache of its kind. */
  override index(valueOf: (object: T) => string | undefined): Lookup<T> {
    return super.index((object) => {
      try {
        return valueOf(object);
      } catch (error) {
        const key = keyOf(object.metadata);
        this.log.error({ kind: this.resource.kind, key, err: error }, "cannot index an object");
        return undefined;
      }
    });
  }

  /** Leaves objects out. No subscriber hears of one that leaves, so none takes it for deleted. */
  omit(omission: Omission<T>): void {
    this.#omissions.push(omission);
  }

  get isPartial(): boolean {
    return this.#omissions.length > 0;
  }

  /** Whether an object of this group has been left out since the last list began. */
  lacks(group: string): boolean {
    return this.#omittedGroups.has(group);
  }

  /** Drops those of these objects that are no longer wanted. */
  evict(objects: T[]): void {
    for (const object of objects) {
      if (this.#omits(object)) this.put(keyOf(object.metadata), undefined);
    }
  }

  subscribe(handler: (update: Update<T>) => void): void {
    this.#handlers.push(handler);
  }

  /**
   * Stores the reply to a write at once, so that the next reconcile reads what this one wrote, and lets
   * subscribers tell our write from other people's even when its watch event outruns the reply.
   */
  async write(key: string, send: () => Promise<T>): Promise<T> {
    const entry = this.#writing.get(key) ?? { writers: 0, held: [] };
    this.#writing.set(key, entry);
    entry.writers++;
    try {
      const { signal } = this.#stretch;
      const written = await send();
      const newer = !signal.aborted && versionOf(written) > versionOf(this.get(key));
      if (newer) this.#take(key, written, "own-write");
      return written;
    } finally {
      if (--entry.writers === 0) {
        this.#writing.delete(key);
        for (const replay of entry.held) replay();
      }
    }
  }

  /** Runs until the signal fires; no failure ends it. */
  async run(signal: AbortSignal, onSynced?: () => void): Promise<void> {
    const { namespace, fieldSelector, namesOnly } = this.options;
    signal.addEventListener("abort", () => this.#stretch.abort(), { once: true });
    let failures = 0;
    while (!signal.aborted) {
      const started = performance.now();
      this.#stretch = new AbortController();
      const stretch = this.#stretch.signal;
      const scope: ListOptions = {
        namespace,
        fieldSelector,
        metadataOnly: namesOnly,
        signal: stretch,
      };
      try {
        let version: string | undefined = await this.#list(scope);
        this.#setCurrent(true);
        onSynced?.();
        while ((version = await this.#watch(scope, version)) !== undefined) failures = 0;
      } catch (error) {
        // 410 and 504: the server no longer has our version, or does not have it yet.
        const expected = stretch.aborted || hasStatus(error, 410) || hasStatus(error, 504);
        if (!expected) {
          this.log.warn({ kind: this.resource.kind, err: error }, "cannot watch; retrying");
        }
      }
      if (signal.aborted) return;
      // A stretch that lasted says that the trouble is a new one.
      if (performance.now() - started > MAX_RETRY_MS) failures = 0;
      if (!stretch.aborted) failures++;
      this.invalidate();
      const spacing = backoffMs(
        { firstMs: 75, longestMs: MAX_RETRY_MS * 0.75, jitter: 2 / 3 },
        failures,
      );
      await pause(Math.max(0, started + spacing - performance.now()), signal);
    }
  }

  #setCurrent(current: boolean): void {
    if (this.#current === current) return;
    this.#current = current;
    for (const handler of this.#currencyHandlers) handler();
  }

  /** Changes nothing until the last page is in: half a list would read as deletions. */
  async #list(scope: ListOptions): Promise<string> {
    const earlier = new Map(this.all().map((object) => [keyOf(object.metadata), object]));
    const listed = new Map<string, T | "omitted">();
    const unchanged = new Set<string>();
    this.#omittedGroups.clear();
    let version = "";
    const { pageSize = OBJECTS_PER_TURN } = this.options;
    for await (const page of this.client.pages(this.resource, scope, pageSize)) {
      for (const item of page.items) {
        const key = keyOf(item.metadata);
        const cached = earlier.get(key);
        if (this.#omits(item)) {
          if (cached) listed.set(key, "omitted");
          continue;
        }
        const object = this.#trim(item);
        if (isSame(cached, object)) unchanged.add(key);
        // Even the same entry is replaced: what was read of a Secret is remembered by its entry.
        // It shares its parts with the old one, or a second list would double the memory.
        listed.set(key, unchanged.has(key) ? { ...cached! } : object);
      }
      version = page.metadata.resourceVersion;
    }
    const source = this.#synced ? "server" : "first-list";
    let done = 0;
    for (const key of new Set([...earlier.keys(), ...listed.keys()])) {
      if (done++ % OBJECTS_PER_TURN === 0) await nextTurn();
      scope.signal?.throwIfAborted();
      const [cached, object] = [this.get(key), listed.get(key)];
      const isUntouched = cached === earlier.get(key);
      if (!isUntouched && versionOf(cached) > BigInt(version)) continue;
      if (object === "omitted") this.put(key, undefined);
      else if (isUntouched && unchanged.has(key)) this.put(key, object);
      else this.#update(key, object, source);
    }
    scope.signal?.throwIfAborted();
    this.#synced = true;
    return version;
  }

  /** Resolves to the version to go on from, unless the watch ended before its time or long after. */
  async #watch(scope: ListOptions, from: string): Promise<string | undefined> {
    const seconds = this.options.watchSeconds ?? 30 + Math.floor(Math.random() * 15);
    // The time of day, because a monotonic clock stands still while the machine sleeps.
    const due = Date.now() + seconds * 1000;
    let reached = from;
    const events = this.client.watch(this.resource, scope, { resourceVersion: from, seconds });
    let turnedAt = performance.now();
    for await (const { type, object } of events) {
      scope.signal?.throwIfAborted();
      if (type !== "BOOKMARK") this.#receive(object, type === "DELETED");
      reached = object.metadata.resourceVersion ?? reached;
      if (performance.now() - turnedAt < MS_PER_TURN) continue;
      await nextTurn();
      turnedAt = performance.now();
    }
    const lateMs = Date.now() - due;
    return lateMs > -EARLY_MS && lateMs < LATE_MS ? reached : undefined;
  }

  #receive(object: T, deleted: boolean): void {
    const key = keyOf(object.metadata);
    const inFlight = this.#writing.get(key);
    if (inFlight) inFlight.held.push(() => this.#receive(object, deleted));
    else if (versionOf(object) < versionOf(this.get(key))) return;
    else if (deleted) this.#update(key, undefined, "server");
    else if (versionOf(object) > versionOf(this.get(key))) this.#take(key, object, "server");
  }

  #omits(object: T): boolean {
    const group = this.#omissions.map((omission) => omission(object)).find(Boolean);
    if (group) this.#omittedGroups.add(group);
    return Boolean(group);
  }

  #take(key: string, object: T, source: Update<T>["source"]): void {
    if (this.#omits(object)) this.put(key, undefined);
    else this.#update(key, this.#trim(object), source);
  }

  #update(key: string, object: T | undefined, source: Update<T>["source"]): void {
    const update = { key, before: this.get(key), after: object, source };
    if (!update.before && !update.after) return;
    this.put(key, object);
    for (const handler of this.#handlers) {
      try {
        handler(update);
      } catch (error) {
        this.log.error({ kind: this.resource.kind, key, err: error }, "event handler failed");
      }
    }
  }

  #trim(object: T): T {
    if (this.options.namesOnly) {
      const { name, namespace, resourceVersion, finalizers } = object.metadata;
      return {
        metadata: { name, namespace, resourceVersion, ...(finalizers && { finalizers }) },
      } as T;
    }
    const { managedFields: _, ...metadata } = object.metadata;
    if (metadata.annotations?.[LAST_APPLIED] !== undefined) {
      const { [LAST_APPLIED]: _copy, ...annotations } = metadata.annotations;
      metadata.annotations = annotations;
    }
    const trimmed = { ...object, metadata };
    return this.resource.partToCache?.(trimmed) ?? trimmed;
  }
}
