import type { Clock } from "../kube/clock.ts";

/** When each key is next due. Keys that are due together, as a fleet's polls are, share one timer. */
export class Timetable<Value> {
  readonly #dueOf = new Map<string, number>();
  readonly #slots = new Map<number, { entries: Map<string, Value>; cancel: () => void }>();

  constructor(
    private readonly clock: Clock,
    private readonly onDue: (key: string, value: Value) => void,
  ) {}

  get size(): number {
    return this.#dueOf.size;
  }

  /** Of two times for one key the earlier stays. */
  add(key: string, delayMs: number, value: Value): void {
    const due = this.clock.now() + delayMs;
    if (due >= (this.#dueOf.get(key) ?? Infinity)) return;
    this.remove(key);
    const slot = this.#slots.get(due) ?? {
      entries: new Map(),
      cancel: this.clock.after(delayMs, () => this.#fire(due)),
    };
    slot.entries.set(key, value);
    this.#slots.set(due, slot);
    this.#dueOf.set(key, due);
  }

  remove(key: string): void {
    const due = this.#dueOf.get(key);
    if (due === undefined) return;
    const { entries, cancel } = this.#slots.get(due)!;
    this.#dueOf.delete(key);
    entries.delete(key);
    if (entries.size > 0) return;
    cancel();
    this.#slots.delete(due);
  }

  clear(): void {
    for (const key of this.#dueOf.keys()) this.remove(key);
  }

  #fire(due: number): void {
    for (const [key, value] of this.#slots.get(due)!.entries) {
      this.remove(key);
      this.onDue(key, value);
    }
  }
}
