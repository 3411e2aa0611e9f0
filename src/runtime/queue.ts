import type { Clock } from "../kube/clock.ts";
import { currentFlow, type Priority } from "../kube/flow.ts";
import { GroupedKeys } from "./grouped-keys.ts";
import { Timetable } from "./timetable.ts";

/** Keys that share a set of workers. */
interface Lane {
  ready: Record<Priority, GroupedKeys>;
  running: Record<Priority, number>;
  /** Of the running changes, those that an event asked for. */
  news: number;
}

/** Work that reads only caches never yields, and thousands in a row would starve the Lease. */
const STARTS_PER_TURN = 8;
const ARRIVALS_PER_TURN = 200;
/** Of this many changes that run in one lane, none is urgent. */
const SMALLEST_CROWD = 8;
/** A fleet's crowd is spread over many lanes, so in a queue that runs this many, fewer events make one. */
const BUSY_QUEUE = { running: 24, newsInLane: 3 };

/**
 * Runs `work` for keys: each key is queued once however often it is added, is never worked on twice
 * at once, and changes go before resyncs. Each lane has `workers` of its own, of which resyncs get
 * half. `work` must not reject.
 */
export class WorkQueue {
  /** Keys get their lane only once the queue runs, when the caches can tell it. */
  readonly #arrived = { change: new Set<string>(), resync: new Set<string>() };
  readonly #lanes = new Map<string, Lane>();
  readonly #waitingIn = new Map<string, Lane>();
  readonly #running = new Map<string, Promise<void>>();
  /** Keys that were added while they ran. */
  readonly #again = new Map<string, Priority>();
  /** Keys that an event has added since their last run began, and not just the clock. */
  readonly #news = new Set<string>();
  /** Keys whose run began before a `suspend`. */
  readonly #outdated = new Set<string>();
  readonly #timetable: Timetable<Priority>;
  #state: "new" | "started" | "stopped" = "new";
  /** What has been done in this turn of the event loop. */
  #turn: { arrivals: number; starts: number } | undefined;
  #dispatchIsDue = false;

  constructor(
    private readonly work: (key: string, priority: Priority) => Promise<void>,
    private readonly workers: number,
    clock: Clock,
    private readonly laneOf: (key: string) => string = () => "",
    /** Keys of one group share their reads, and so are started together. */
    private readonly groupOf: (key: string) => string = (key) => key,
    /** What a key that has a worker still waits for before its work begins. */
    private readonly beforeWork?: () => Promise<void>,
  ) {
    this.#timetable = new Timetable(clock, (key, priority) => this.#enqueue(key, priority));
  }

  /** Keys that are due and wait for a worker. */
  get depth(): number {
    return this.#arrived.change.size + this.#arrived.resync.size + this.#waitingIn.size;
  }

  /** Keys that wait for their time. */
  get scheduled(): number {
    return this.#timetable.size;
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
    if (this.#state !== "stopped") this.#timetable.add(key, delayMs, priority);
  }

  start(): void {
    if (this.#state === "new") this.#state = "started";
    this.#dispatch();
  }

  /** Starts nothing until the next `start`. The running work is outdated, and will be repeated. */
  suspend(): void {
    if (this.#state === "started") this.#state = "new";
    for (const key of this.#running.keys()) {
      this.#outdated.add(key);
      this.add(key);
    }
  }

  /** Starts nothing more, and resolves when the running work has ended. */
  async stop(): Promise<void> {
    this.#state = "stopped";
    this.#timetable.clear();
    await Promise.all(this.#running.values());
  }

  #enqueue(key: string, priority: Priority): void {
    if (this.#state === "stopped") return;
    if (this.#running.has(key)) {
      if (this.#again.get(key) !== "change") this.#again.set(key, priority);
      return;
    }
    const lane = this.#waitingIn.get(key);
    const queued = lane?.ready ?? this.#arrived;
    // The event may be the one that tells its lane, and the lane it waits in may have no worker for long.
    const isMisplaced = priority === "change" && lane && !this.#belongsIn(lane, key);
    if (!isMisplaced && (queued.change.has(key) || queued[priority].has(key))) return;
    queued.change.delete(key);
    queued.resync.delete(key);
    this.#waitingIn.delete(key);
    this.#arrived[priority].add(key);
    // Later, so that all the events of one batch are in the cache before a reconcile reads it.
    if (!this.#dispatchIsDue) queueMicrotask(() => this.#dispatch());
    this.#dispatchIsDue = true;
  }

  #dispatch(): void {
    this.#dispatchIsDue = false;
    if (this.#state !== "started") return;
    for (const priority of ["change", "resync"] as const) {
      for (const key of this.#arrived[priority]) {
        if (this.#thisTurn().arrivals++ >= ARRIVALS_PER_TURN) break;
        this.#arrived[priority].delete(key);
        this.#enterLane(key, priority);
      }
      for (const [name, lane] of this.#lanes) {
        if (lane.ready[priority].size === 0 || !this.#hasWorker(lane, priority)) continue;
        if (this.#thisTurn().starts++ >= STARTS_PER_TURN) return;
        // To the end of the map, where this loop meets it again: lanes take turns.
        this.#lanes.delete(name);
        this.#lanes.set(name, lane);
        const key = lane.ready[priority].take();
        // Its object, or its owner, may have reached the cache since. It must not hang in a lane of others.
        if (this.#belongsIn(lane, key)) this.#run(key, priority, lane);
        else this.#enterLane(key, priority);
      }
    }
  }

  #thisTurn(): { arrivals: number; starts: number } {
    if (!this.#turn) {
      setImmediate(() => {
        this.#turn = undefined;
        this.#dropEmptyLanes();
        this.#dispatch();
      });
    }
    return (this.#turn ??= { arrivals: 0, starts: 0 });
  }

  #enterLane(key: string, priority: Priority): void {
    const name = this.laneOf(key);
    const lane = this.#lanes.get(name) ?? {
      ready: { change: new GroupedKeys(), resync: new GroupedKeys() },
      running: { change: 0, resync: 0 },
      news: 0,
    };
    this.#lanes.set(name, lane);
    this.#waitingIn.set(key, lane);
    lane.ready[priority].add(key, this.groupOf(key));
  }

  #belongsIn(lane: Lane, key: string): boolean {
    return lane === this.#lanes.get(this.laneOf(key));
  }

  #hasWorker({ running: { change, resync } }: Lane, priority: Priority): boolean {
    return change + resync < this.workers && (priority === "change" || resync < this.workers / 2);
  }

  #isCrowded({ running, news }: Lane): boolean {
    const isBusy = this.#running.size >= BUSY_QUEUE.running;
    return running.change >= SMALLEST_CROWD || (isBusy && news >= BUSY_QUEUE.newsInLane);
  }

  #run(key: string, priority: Priority, lane: Lane): void {
    lane.running[priority]++;
    this.#waitingIn.delete(key);
    this.#timetable.remove(key);
    const isNews = this.#news.delete(key);
    if (isNews) lane.news++;
    // News that comes while the key runs has to wait for this run.
    const isUrgent = (): boolean => !this.#isCrowded(lane) && (isNews || this.#news.has(key));
    const isOutdated = (): boolean => this.#outdated.has(key);
    const flow = { priority, peers: lane.ready[priority], isUrgent, isOutdated };
    const workIfStillInLane = async (): Promise<void> => {
      await this.beforeWork?.();
      if (this.#belongsIn(lane, key)) return this.work(key, priority);
      if (isNews) this.#news.add(key);
      this.#enqueue(key, priority);
    };
    const run = currentFlow.run(flow, workIfStillInLane);
    const finished = run.finally(() => {
      lane.running[priority]--;
      if (isNews) lane.news--;
      this.#finish(key);
    });
    this.#running.set(key, finished);
  }

  #finish(key: string): void {
    this.#running.delete(key);
    this.#outdated.delete(key);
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
}
