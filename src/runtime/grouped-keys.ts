interface Batch {
  group: string;
  keys: Set<string>;
}

/**
 * Keys in order of arrival, except that a key joins those of its group that are already waiting.
 * A batch whose turn has come takes no more, so a busy group cannot hold the front.
 */
export class GroupedKeys {
  readonly #batches = new Set<Batch>();
  readonly #openBatches = new Map<string, Batch>();
  readonly #batchOf = new Map<string, Batch>();

  get size(): number {
    return this.#batchOf.size;
  }

  has(key: string): boolean {
    return this.#batchOf.has(key);
  }

  /** For a key that it does not have. */
  add(key: string, group: string): void {
    const batch = this.#openBatches.get(group) ?? { group, keys: new Set() };
    batch.keys.add(key);
    this.#batches.add(batch);
    this.#openBatches.set(group, batch);
    this.#batchOf.set(key, batch);
  }

  delete(key: string): void {
    const batch = this.#batchOf.get(key);
    if (!batch) return;
    this.#batchOf.delete(key);
    batch.keys.delete(key);
    if (batch.keys.size > 0) return;
    this.#close(batch);
    this.#batches.delete(batch);
  }

  /** Removes the next key. There must be one. */
  take(): string {
    const [batch] = this.#batches;
    const [key] = batch!.keys;
    this.#close(batch!);
    this.delete(key!);
    return key!;
  }

  #close(batch: Batch): void {
    if (this.#openBatches.get(batch.group) === batch) this.#openBatches.delete(batch.group);
  }
}
