import { AsyncLocalStorage } from "node:async_hooks";

export type Priority = "change" | "resync";

/** One reconcile, as those who share out the event loop, the API server and the quota see it. */
export interface Flow {
  readonly priority: Priority;
  /** Names its line: as a rule, that of all the reconciles of this priority in its lane. */
  readonly peers: object;
  /** Somebody waits for it. The others get what such flows leave. */
  isUrgent(): boolean;
  /** It began on a cache that has been given up since, and may write no more. */
  isOutdated?(): boolean;
}

/** The flow on whose behalf code runs. Clients serve them all, and cannot be told. */
export const currentFlow = new AsyncLocalStorage<Flow | undefined>();

/** For work that every flow may come to wait for. Like all work outside a flow, it is urgent. */
export function outsideAnyFlow<T>(work: () => T): T {
  return currentFlow.run(undefined, work);
}

/** Runs a part of the current flow's work in another line, or with another urgency. */
export function inFlowWith<T>(changes: Partial<Flow>, work: () => T): T {
  const flow = currentFlow.getStore();
  return currentFlow.run(flow && { ...flow, ...changes }, work);
}

/** Work that serves several flows is as urgent as any of them. */
export function isAnyUrgent(flows: readonly (Flow | undefined)[]): boolean {
  return flows.some((each) => each?.isUrgent());
}

interface Waiter {
  flow: Flow;
  wake: () => void;
}

/** A long line is searched for urgent flows less often, so that a turn costs the same at any length. */
const SEARCHED_PER_TURN = 32;

/** A line in which lanes take turns, however many each has waiting. */
export class FairLine {
  readonly #waiting = new Map<object, Waiter[]>();
  #length = 0;
  #turnsSinceSearch = 0;

  get length(): number {
    return this.#length;
  }

  get isEmpty(): boolean {
    return this.#length === 0;
  }

  join(flow: Flow): Promise<void> {
    const own = this.#waiting.get(flow.peers) ?? [];
    this.#waiting.set(flow.peers, own);
    this.#length++;
    return new Promise((wake) => own.push({ flow, wake }));
  }

  wakeNext(): void {
    const next = this.#urgentByNow() ?? this.#waiting.values().next().value![0]!;
    const { peers } = next.flow;
    const own = this.#waiting.get(peers)!;
    own.splice(own.indexOf(next), 1);
    this.#length--;
    this.#waiting.delete(peers);
    if (own.length > 0) this.#waiting.set(peers, own);
    next.wake();
  }

  #urgentByNow(): Waiter | undefined {
    if (++this.#turnsSinceSearch * SEARCHED_PER_TURN < this.#length) return undefined;
    for (const own of this.#waiting.values()) {
      const found = own.find(({ flow }) => flow.isUrgent());
      if (found) return found;
    }
    this.#turnsSinceSearch = 0;
    return undefined;
  }
}
