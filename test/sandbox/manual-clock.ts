import type { Clock } from "../../src/kube/clock.ts";

/** A clock that moves only when it is told to. */
export class ManualClock implements Clock {
  // The API server stamps deletions with the real time, so this starts from it.
  #now = Date.now();
  readonly #timers = new Set<{ due: number; run: () => void }>();

  now() {
    return this.#now;
  }

  after(ms: number, run: () => void) {
    const timer = { due: this.#now + ms, run };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  }

  /** A pass that waited here for the test would never end, so the time passes at once. */
  async sleep(ms: number) {
    this.advanceTo(this.#now + ms);
  }

  get nextDue() {
    return Math.min(...[...this.#timers].map(({ due }) => due));
  }

  advanceTo(time: number) {
    this.#now = Math.max(this.#now, Math.ceil(time));
    for (const timer of [...this.#timers].toSorted((a, b) => a.due - b.due)) {
      if (timer.due <= this.#now && this.#timers.delete(timer)) timer.run();
    }
  }
}
