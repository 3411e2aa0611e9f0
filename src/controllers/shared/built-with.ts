import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { Infra } from "../../capi/core.ts";
import { type FrozenField, siblingOf } from "../../kube/frozen.ts";
import type { Finding, Kind } from "../../kube/kind.ts";
import { keyOf } from "../../kube/objects.ts";
import { valueOfField } from "../../kube/predicate.ts";
import { digestOf } from "../../provider-sdk/digest.ts";
import { jsonAnnotationOf } from "../../runtime/annotations.ts";
import { refuse } from "../../runtime/result.ts";

/** The controller's side of frozen fields, for an edit that the API server has let through. */

const record = z.object({
  /** A copy under another name was not built with these. */
  of: z.string(),
  /** A digest of the paths that were frozen then. Of those, the unset ones are left out. */
  fields: z.string(),
  values: z.record(z.string(), z.unknown()),
});

type Values = Record<string, unknown>;

/** The value in the form in which it is remembered; undefined when it is as good as unset. */
function heldValue(frozenField: FrozenField, spec: unknown): unknown {
  const { path, unset, synonym, once, presence, digest } = frozenField;
  const value = valueOfField(spec, path);
  if (value === undefined || (once && !valueOfField(spec, siblingOf(frozenField, once)))) {
    return undefined;
  }
  if (presence) return {};
  if (value === synonym || isDeepStrictEqual(value, unset)) return undefined;
  return digest ? digestOf([value], 8) : value;
}

function withValue(parent: unknown, [step = "", ...rest]: string[], value: unknown): object {
  const { [step]: child, ...others } = (parent ?? {}) as Values;
  const next = rest.length > 0 ? withValue(child, rest, value) : value;
  const isVoid = next === undefined || (rest.length > 0 && Object.keys(next!).length === 0);
  return isVoid ? others : { ...others, [step]: next };
}

function withValues(spec: object, values: Values, frozenFields: FrozenField[]): object {
  return frozenFields.reduce(
    (result, { path }) => withValue(result, path.split("."), values[path]),
    spec,
  );
}

/** By the object as it is cached, which every poll finds again until somebody changes it. */
const judged = new WeakMap<Infra, BuiltWith>();
const frozenByKind = new WeakMap<Kind, { fields: FrozenField[]; digest: string }>();

function frozenOf(kind: Kind): { fields: FrozenField[]; digest: string } {
  if (!frozenByKind.has(kind)) {
    const fields = kind.frozenFields().filter(({ within }) => !within);
    frozenByKind.set(kind, {
      fields,
      digest: digestOf(fields.map(({ path }) => path).toSorted(), 8),
    });
  }
  return frozenByKind.get(kind)!;
}

/** An object, beside the values that its frozen fields had when something was built from it. */
export class BuiltWith {
  readonly isRecorded: boolean;
  readonly #fields: FrozenField[];
  readonly #values: Values;
  /** Ids that have gone from the spec. That is no edit: they are put back. */
  readonly #lost: FrozenField[];
  readonly #edited: FrozenField[];

  static of(kind: Kind, object: Infra): BuiltWith {
    if (!judged.has(object)) judged.set(object, new BuiltWith(kind, object));
    return judged.get(object)!;
  }

  private constructor(
    private readonly kind: Kind,
    private readonly object: Infra,
  ) {
    this.#fields = frozenOf(kind).fields;
    const stored = jsonAnnotationOf(object, "keelson.dev/built-with", record);
    const own = stored?.of === keyOf(object.metadata) ? stored : undefined;
    this.isRecorded = own !== undefined;
    this.#values = own?.values ?? kind.builtFromStatus?.(object) ?? {};

    const isComplete = own?.fields === frozenOf(kind).digest;
    const differing = this.#fields.filter(
      (each) =>
        (each.path in this.#values || (isComplete && !each.recorded)) &&
        !isDeepStrictEqual(heldValue(each, object.spec), this.#values[each.path]),
    );
    this.#lost = differing.filter((each) => each.recorded && !heldValue(each, object.spec));
    this.#edited = differing.filter((each) => !this.#lost.includes(each));
  }

  get findings(): Finding[] {
    return this.#edited.map(({ path, why, digest, presence, unset }) => {
      const before = this.#values[path] ?? (presence ? undefined : unset || undefined);
      const from = digest ? "" : ` from ${JSON.stringify(before) ?? "unset"}`;
      return { path: `spec.${path}`, problem: `cannot be changed${from}: ${why}` };
    });
  }

  /** The object as its cloud resources know it. */
  get asBuilt(): Infra {
    const restored = [...this.#lost, ...this.#edited].filter(({ digest }) => !digest);
    if (restored.length === 0) return this.object;
    const spec = withValues(this.object.spec, this.#values, restored);
    // Unlike the spec, the annotation has passed no schema.
    const validationResultOf = (each: object): number =>
      this.kind.spec.safeParse(each).error?.issues.length ?? 0;
    if (validationResultOf(spec) > validationResultOf(this.object.spec)) {
      refuse(
        "InvalidSpec",
        `annotation keelson.dev/built-with is damaged: restore it, or remove it`,
      );
    }
    return { ...this.object, spec };
  }

  /** `observed`, with any lost ids. A spec that was edited stays as its user wrote it. */
  specPatch(observed: object): object | undefined {
    return this.#edited.length > 0 ? undefined : withValues(observed, this.#values, this.#lost);
  }

  /** The record of the object as it was built, and with what `added` is about to put in its spec. */
  annotations(added: object = {}): { "keelson.dev/built-with": string } {
    const entries = this.#fields.map((each) => [
      each.path,
      this.#edited.includes(each) || this.#lost.includes(each)
        ? this.#values[each.path]
        : (heldValue(each, this.object.spec) ?? heldValue(each, added)),
    ]);
    const of = keyOf(this.object.metadata);
    const values = Object.fromEntries(entries) as Values;
    return {
      "keelson.dev/built-with": JSON.stringify({ of, fields: frozenOf(this.kind).digest, values }),
    };
  }

  /** The record that would accept the edits of movable fields, if there are any. */
  get afterMove(): { "keelson.dev/built-with": string } | undefined {
    const moved = this.#edited.filter(({ movable }) => movable);
    if (moved.length === 0) return undefined;
    const stored = record.parse(JSON.parse(this.annotations()["keelson.dev/built-with"]));
    for (const each of moved) stored.values[each.path] = heldValue(each, this.object.spec);
    return { "keelson.dev/built-with": JSON.stringify(stored) };
  }
}
