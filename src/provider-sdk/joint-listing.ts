import type { Clock } from "../kube/clock.ts";
import { inFlowWith } from "../kube/flow.ts";
import { maxAgeFor, type Poll } from "../runtime/poll.ts";
import type { SharedRead } from "../runtime/read-cache.ts";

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

/**
 * At a poll, one listing answers for all the clusters that one identity has in one place. Any other
 * reconcile lists only its own cluster, so that a change never waits for a whole fleet's pages.
 */
export class JointListing<Item> {
  readonly #members = new Map<SharedRead<Item[]>, Member<Item>>();

  constructor(
    private readonly clock: Clock,
    private readonly options: {
      /** How many names the cloud takes in one filter. */
      mostNames: number;
      list(names: string[]): Promise<Item[]>;
      namesOf(item: Item): (string | undefined)[];
    },
  ) {}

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

  async #listByName(names: string[]): Promise<Map<string | undefined, Item[]>> {
    const byName = new Map<string | undefined, Item[]>(names.map((name) => [name, []]));
    for (const item of await this.options.list(names)) {
      for (const name of this.options.namesOf(item)) byName.get(name)?.push(item);
    }
    return byName;
  }
}
