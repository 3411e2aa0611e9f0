import { z } from "zod";
import type { KubeObject } from "../kube/objects.ts";
import {
  type AnnotationName,
  type AnnotationPatch,
  jsonAnnotationOf,
} from "../runtime/annotations.ts";

const KEYS = z.array(z.string());

/**
 * A key is remembered from before it is applied until the cloud no longer has it. So one that leaves
 * the spec is removed from the cloud, and one that somebody else put there stays.
 */
export function keysToRemember(
  desired: readonly string[],
  lastApplied: readonly string[],
  present: readonly (string | undefined)[],
): string[] {
  return [
    ...new Set([...desired, ...lastApplied.filter((key) => present.includes(key))]),
  ].toSorted();
}

/** The keys of tags or labels that a spec has asked for, kept as a list in one annotation. */
export class LastApplied {
  readonly keys: string[];

  constructor(
    object: KubeObject,
    private readonly annotation: AnnotationName,
  ) {
    this.keys = jsonAnnotationOf(object, annotation, KEYS) ?? [];
  }

  patch(desired: readonly string[], present: readonly string[]): AnnotationPatch {
    const keys = keysToRemember(desired, this.keys, present);
    return { [this.annotation]: keys.length > 0 ? JSON.stringify(keys) : null };
  }
}
