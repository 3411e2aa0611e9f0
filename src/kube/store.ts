import { keyOf, type KubeObject } from "./objects.ts";

export type Lookup<T> = (value: string) => T[];

interface Index<T> {
  valueOf: (object: T) => string | undefined;
  entries: Map<string, Map<string, T>>;
}

/** Objects by key, and by whatever else they are indexed on. */
export class Store<T extends KubeObject> {
  readonly #objects = new Map<string, T>();
  readonly #indexes: Index<T>[] = [];

  get(key: string): T | undefined {
    return this.#objects.get(key);
  }

  all(): T[] {
    return [...this.#objects.values()];
  }

  index(valueOf: (object: T) => string | undefined): Lookup<T> {
    const index: Index<T> = { valueOf, entries: new Map() };
    this.#indexes.push(index);
    for (const object of this.#objects.values()) enter(index, object);
    return (value) => [...(index.entries.get(value)?.values() ?? [])];
  }

  /** Undefined removes the key. */
  protected put(key: string, object: T | undefined): void {
    const before = this.#objects.get(key);
    for (const index of this.#indexes) {
      if (before) leave(index, before);
      if (object) enter(index, object);
    }
    if (object) this.#objects.set(key, object);
    else this.#objects.delete(key);
  }
}

function enter<T extends KubeObject>({ valueOf, entries }: Index<T>, object: T): void {
  const value = valueOf(object);
  if (value === undefined) return;
  entries.set(value, (entries.get(value) ?? new Map()).set(keyOf(object.metadata), object));
}

function leave<T extends KubeObject>({ valueOf, entries }: Index<T>, object: T): void {
  const value = valueOf(object);
  if (value === undefined) return;
  entries.get(value)?.delete(keyOf(object.metadata));
  if (entries.get(value)?.size === 0) entries.delete(value);
}
