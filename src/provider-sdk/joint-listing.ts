import type { Clock } from "../kube/clock.ts";
import { currentFlow, type Flow, inFlowWith, isAnyUrgent } from "../kube/flow.ts";
import { maxAgeFor, type Poll } from "../runtime/poll.ts";
import type { SharedRead } from "../runtime/read-cache.ts";
import { batched } from "./batch.ts";

/** One cluster's share of a listing. */
export interface ListingPart<Item> {
  /** What the cloud is asked for, such as the value of a tag. */
  name: string;
  read: SharedRead<Item[]>;
  /** For what `read` leaves out of the items of that name. */
  keeps?: (item: Item) => boolean;
}

interface Member<Item> extends ListingPart<Item> {
  usedAt: number;
  /** The shortest that it has been polled with. */
  periodMs?: number;
}

/** A cluster that has missed two polls is paused or gone. */
const UNUSED_MS = 100_000;

/** A change may come to wait for such a listing, so it has only a page or two. */
const GATHERED = { mostNames: 8, mostItemsEach: 50 };
/** A listing waits for others only if another cluster has asked for one this recently. */
const BUSY_MS = 2000;

interface Ask {
  name: string;
  flow: Flow;
}

/**
 * At a poll, one listing answers for all the clusters that one identity has in one place. Any other
 * reconcile lists its own cluster, or a few small ones, so that a change never waits for a fleet's pages.
 */
export class JointListing<Item> {
  readonly #members = new Map<SharedRead<Item[]>, Member<Item>>();
  #lastAsked = { name: "", at: -Infinity };
  readonly #gather: (ask: Ask) => Promise<Item[]>;

  constructor(
    private readonly clock: Clock,
    private readonly options: {
      /** How many names the cloud takes in one filter. */
      mostNames: number;
      list(names: string[]): Promise<Item[]>;
      namesOf(item: Item): (string | undefined)[];
    },
  ) {
    const mostNames = Math.min(GATHERED.mostNames, options.mostNames);
    this.#gather = batched(mostNames, (asks: readonly Ask[]) => this.#answer(asks));
  }

  /** What a part's `read` loads with. Small clusters whose reconciles are not urgent share the call. */
  loaderOf(name: string): () => Promise<Item[]> {
    let count = 0;
    return async () => {
      const [flow, last] = [currentFlow.getStore(), this.#lastAsked];
      this.#lastAsked = { name, at: this.clock.now() };
      const isBusy = last.name !== name && this.#lastAsked.at - last.at < BUSY_MS;
      const mayShare = isBusy && count <= GATHERED.mostItemsEach && flow && !flow.isUrgent();
      const items = await (mayShare ? this.#gather({ name, flow }) : this.options.list([name]));
      count = items.length;
      return items;
    };
  }

  /** As `part.read.get`. An age of zero always reads. */
  get(
    part: ListingPart<Item>,
    poll: Poll | undefined,
    recentMs: number,
    subject?: string,
  ): Promise<Item[]> {
    if (recentMs === 0) return part.read.get(0, subject);
    const now = this.clock.now();
    const known = this.#members.get(part.read)?.periodMs;
    const periodMs = poll ? Math.min(poll.periodMs, known ?? Infinity) : known;
    this.#members.set(part.read, { ...part, usedAt: now, periodMs });
    const maxAgeMs = maxAgeFor(poll, recentMs, now);
    if (poll && !part.read.isRecent(maxAgeMs)) this.#listAllDue(poll, maxAgeMs, now);
    return part.read.get(maxAgeMs, subject, { awaitsJoint: poll !== undefined });
  }

  #listAllDue(poll: Poll, maxAgeMs: number, now: number): void {
    for (const [read, { usedAt }] of this.#members) {
      if (now - usedAt > UNUSED_MS) this.#members.delete(read);
    }
    const due = [...this.#members.values()].filter(
      ({ read, periodMs = 0 }) => periodMs <= poll.periodMs && !read.isRecent(maxAgeMs),
    );
    while (due.length > 0) {
      const members = due.splice(0, this.options.mostNames);
      const names = [...new Set(members.map(({ name }) => name))];
      const isUrgent = (): boolean => members.some(({ read }) => read.hasUrgentWaiter);
      const listing = inFlowWith({ isUrgent }, () => this.#listByName(names));
      for (const { name, read, keeps = () => true } of members) {
        read.join(listing.then((byName) => byName.get(name)!.filter(keeps)));
      }
    }
  }

  async #answer(asks: readonly Ask[]): Promise<Item[][]> {
    const isUrgent = (): boolean => isAnyUrgent(asks.map(({ flow }) => flow));
    const names = [...new Set(asks.map(({ name }) => name))];
    const byName = await inFlowWith({ isUrgent }, () => this.#listByName(names));
    return asks.map(({ name }) => byName.get(name)!);
  }

  async #listByName(names: string[]): Promise<Map<string | undefined, Item[]>> {
    const byName = new Map<string | undefined, Item[]>(names.map((name) => [name, []]));
    for (const item of await this.options.list(names)) {
      for (const name of this.options.namesOf(item)) byName.get(name)?.push(item);
    }
    return byName;
  }
}
