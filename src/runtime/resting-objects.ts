import { type Clock, lastTickOf, msToNextTick } from "../kube/clock.ts";
import { timeSlice } from "../kube/time-slice.ts";
import type { Poll } from "./poll.ts";
import { WorkQueue } from "./queue.ts";

/** What a reconcile that found nothing to do has seen. */
export interface Rest {
  /** Objects of one group are looked at together. */
  group: string;
  /** All that its brief poll would be decided from. */
  view: string;
}

interface Ticks {
  periodMs: number;
  anchor: number;
}

interface Group {
  ticks: Ticks;
  /** By key. `until` is when a full check is due. */
  members: Map<string, { view: string; until: number }>;
}

/** Gives the present view of any object in the group of `key`. */
type Viewer = (key: string, poll: Poll) => Promise<(key: string) => Promise<string>>;

/** Takes the brief polls of a group in one go, and wakes only the objects whose view has changed. */
export class RestingObjects {
  readonly queue: WorkQueue;
  readonly #groups = new Map<string, Group>();
  readonly #groupOf = new Map<string, string>();

  constructor(
    private readonly clock: Clock,
    workers: number,
    private readonly objects: {
      laneOf(key: string): string;
      viewerOf: Viewer;
      wake(key: string): void;
      onUnchanged(): void;
    },
  ) {
    const laneOf = (name: string): string => {
      const [key] = this.#groups.get(name)?.members.keys() ?? [];
      return key === undefined ? "" : objects.laneOf(key);
    };
    this.queue = new WorkQueue((name) => this.#poll(name), workers, clock, laneOf);
  }

  add(key: string, { group: name, view }: Rest, ticks: Ticks, until: number): void {
    const group = this.#groups.get(name) ?? { ticks, members: new Map() };
    // Its cluster may have been given another identity.
    group.ticks = ticks;
    group.members.set(key, { view, until });
    this.#groups.set(name, group);
    this.#groupOf.set(key, name);
    this.#pollAtNextTick(name);
  }

  delete(key: string): void {
    const name = this.#groupOf.get(key);
    if (name === undefined) return;
    const { members } = this.#groups.get(name)!;
    this.#groupOf.delete(key);
    members.delete(key);
    if (members.size === 0) this.#groups.delete(name);
  }

  async #poll(name: string): Promise<void> {
    const group = this.#groups.get(name);
    if (!group) return;
    const { members } = group;
    const { periodMs, anchor } = group.ticks;
    const now = this.clock.now();
    const poll = { dueAt: lastTickOf(periodMs, now, anchor), periodMs, isBrief: true };
    const unchecked = new Map([...members].filter(([, { until }]) => now < until));
    for (const key of members.keys()) if (!unchecked.has(key)) this.#wake(key);
    try {
      let viewOf: Awaited<ReturnType<Viewer>> | undefined;
      for (const [key, rest] of unchecked) {
        const stillRests = (): boolean => members.get(key) === rest;
        await timeSlice();
        if (!stillRests()) continue;
        viewOf ??= await this.objects.viewerOf(key, poll);
        if ((await viewOf(key)) === rest.view) this.objects.onUnchanged();
        else if (stillRests()) this.#wake(key);
        unchecked.delete(key);
      }
    } catch {
      // Their own reconciles meet the error again, and report it.
      for (const key of unchecked.keys()) if (members.has(key)) this.#wake(key);
    }
    this.#pollAtNextTick(name);
  }

  #wake(key: string): void {
    this.delete(key);
    this.objects.wake(key);
  }

  #pollAtNextTick(name: string): void {
    const ticks = this.#groups.get(name)?.ticks;
    if (!ticks) return;
    const delayMs = msToNextTick(ticks.periodMs, this.clock.now(), ticks.anchor);
    this.queue.addAfter(name, delayMs, "resync");
  }
}
