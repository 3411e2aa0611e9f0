import type { Clock } from "../kube/clock.ts";
import { currentFlow, type Priority } from "../kube/flow.ts";

/** Keys that share a set of workers. */
interface Lane {
  ready: Record<Priority, Set<string>>;
  running: Record<Priority, number>;
}

/** Work that reads only caches never yields, and thousands in a row would starve the Lease. */
const STARTS_PER_TURN = 8;
/** Of this many changes that run in one lane, none is urgent. */
const SMALLEST_CROWD = 8;

/**
 * Runs `work` for keys: each key is queued once however often it is added, is never worked on twice
 * at once, and changes go before resyncs. Each lane has `workers` of its own, of which resyncs get
 * half. `work` must not reject.
 */
export class WorkQueue {
  /** Keys get their lane only once the queue runs, when the caches can tell it. */
  readonly #arrived = new Map<string, Priority>();
  readonly #lanes = new Map<string, Lane>();
  readonly #waitingIn = new Map<string, Lane>();
  readonly #running = new Map<string, Promise<void>>();
  /** Keys that were added while they ran. */
  readonly #again = new Map<string, Priority>();
  /** Keys that an event has added since their last run began, and not just the clock. */
  readonly #news = new Set<string>();
  readonly #timers = new Map<string, { due: number; cancel: () => void }>();
  #state: "new" | "started" | "stopped" = "new";
  #startsThisTurn = 0;

  constructor(
    private readonly work: (key: string, priority: Priority) => Promise<void>,
    private readonly workers: number,
    private readonly clock: Clock,
    private readonly laneOf: (key: string) => string = () => "",
  ) {}

  /** Keys that are due and wait for a worker. */
  get depth(): number {
    return this.#arrived.size + this.#waitingIn.size;
  }

  get running(): number {
    return this.#running.size;
  }

  get idle(): boolean {
    return this.depth === 0 && this.#running.size === 0;
  }

  add(key: string, priority: Priority = "change"): void {
    if (priority === "change") this.#news.add(key);
    this.#enqueue(key, priority);
  }

  /** Of two timers for one key the earlier stays, and a run of the key cancels it. */
  addAfter(key: string, delayMs: number, priority: Priority): void {
    if (delayMs <= 0) return this.#enqueue(key, priority);
    const due = this.clock.now() + delayMs;
    if (this.#state === "stopped" || due >= (this.#timers.get(key)?.due ?? Infinity)) return;
    this.#cancelTimer(key);
    const cancel = this.clock.after(delayMs, () => {
      this.#timers.delete(key);
      this.#enqueue(key, priority);
    });
    this.#timers.set(key, { due, cancel });
  }

  start(): void {
    if (this.#state === "new") this.#state = "started";
    this.#dispatch();
  }

  /** Starts nothing until the next `start`, and then repeats the running work, whose end it awaits. */
  async suspend(): Promise<void> {
    if (this.#state === "started") this.#state = "new";
    for (const key of this.#running.keys()) this.add(key);
    await Promise.all(this.#running.values());
  }

  /** Starts nothing more, and resolves when the running work has ended. */
  async stop(): Promise<void> {
    this.#state = "stopped";
    for (const key of this.#timers.keys()) this.#cancelTimer(key);
    await Promise.all(this.#running.values());
  }

  #enqueue(key: string, priority: Priority): void {
    if (this.#state === "stopped") return;
    const lane = this.#waitingIn.get(key);
    if (lane?.ready.change.has(key) || (lane && priority === "resync")) return;
    lane?.ready.resync.delete(key);
    this.#waitingIn.delete(key);
    const due = this.#running.has(key) ? this.#again : this.#arrived;
    if (priority === "change" && due.get(key) === "resync") due.delete(key);
    if (!due.has(key)) due.set(key, priority);
    // Later, so that all the events of one batch are in the cache before a reconcile reads it.
    queueMicrotask(() => this.#dispatch());
  }

  #dispatch(): void {
    if (this.#state !== "started" || this.#startsThisTurn >= STARTS_PER_TURN) return;
    for (const [key, priority] of this.#arrived) this.#enterLane(key, priority);
    this.#arrived.clear();
    for (const priority of ["change", "resync"] as const) {
      for (const [name, lane] of this.#lanes) {
        const [key] = lane.ready[priority];
        if (key === undefined || !this.#hasWorker(lane, priority)) continue;
        // To the end of the map, where this loop meets it again: lanes take turns.
        this.#lanes.delete(name);
        this.#lanes.set(name, lane);
        this.#run(key, priority, lane);
        if (this.#startsThisTurn >= STARTS_PER_TURN) return;
      }
    }
  }

  #enterLane(key: string, priority: Priority): void {
    const name = this.laneOf(key);
    const lane = this.#lanes.get(name) ?? {
      ready: { change: new Set(), resync: new Set() },
      running: { change: 0, resync: 0 },
    };
    this.#lanes.set(name, lane);
    this.#waitingIn.set(key, lane);
    lane.ready[priority].add(key);
  }

  #hasWorker({ running: { change, resync } }: Lane, priority: Priority): boolean {
    return change + resync < this.workers && (priority === "change" || resync < this.workers / 2);
  }

  #run(key: string, priority: Priority, lane: Lane): void {
    lane.ready[priority].delete(key);
    lane.running[priority]++;
    this.#waitingIn.delete(key);
    this.#cancelTimer(key);
    const isNews = this.#news.delete(key);
    // News that comes while the key runs has to wait for this run.
    const isUrgent = (): boolean =>
      lane.running.change < SMALLEST_CROWD && (isNews || this.#news.has(key));
    const flow = { priority, peers: lane.ready[priority], isUrgent };
    const run = Promise.resolve().then(() => currentFlow.run(flow, this.work, key, priority));
    const finished = run.finally(() => {
      lane.running[priority]--;
      this.#finish(key);
    });
    this.#running.set(key, finished);
    if (this.#startsThisTurn++ > 0) return;
    setImmediate(() => {
      this.#startsThisTurn = 0;
      this.#dropEmptyLanes();
      this.#dispatch();
    });
  }

  #finish(key: string): void {
    this.#running.delete(key);
    const again = this.#again.get(key);
    this.#again.delete(key);
    if (again) this.#enqueue(key, again);
    this.#dispatch();
  }

  #dropEmptyLanes(): void {
    for (const [name, { ready, running }] of this.#lanes) {
      const keys = ready.change.size + ready.resync.size + running.change + running.resync;
      if (keys === 0) this.#lanes.delete(name);
    }
  }

  #cancelTimer(key: string): void {
    this.#timers.get(key)?.cancel();
    this.#timers.delete(key);
  }
}
