import type { UserData } from "../bootstrap/user-data.ts";
import type { Reason } from "../runtime/reasons.ts";
import type { ObjectPatch } from "../runtime/reconcile-context.ts";
import { attempt, type Unsettled } from "../runtime/result.ts";
import type { ValueChange } from "./value-changes.ts";

/** How often something that the cloud is working on is looked at. */
export const RECHECK_MS = 5000;

/** The cloud's ids, by logical key such as `subnet/10.0.0.0/20`. */
export type Ids = Readonly<Record<string, string | undefined>>;

export interface ApplyContext {
  /** The id of something that exists, or that a needed change has just made. */
  idOf: (key: string) => string;
  /** For a change with `atMostOnce`: the same on every attempt, until one is known to have failed. */
  token: string;
  /** Stores on the object what must outlive a crash. Call it before the act. */
  patch: (edit: ObjectPatch) => Promise<void>;
}

export interface Applied {
  /** Of the thing that the change's key names. */
  id?: string;
  /** Other values that later changes look up. */
  ids?: Ids;
  /** The cloud goes on working; what needs this change waits for a later reconcile. */
  pending?: boolean;
  /** When to look at pending work, if it is likely to end sooner than most. */
  recheckMs?: number;
  /** Fields of the object's status that the cloud's reply has outdated. */
  status?: Record<string, unknown>;
}

interface ChangeHeader {
  key: string;
  /** Keys of earlier steps that must be done first. A key that is not in the plan is done. */
  needs?: readonly string[];
  /** In the imperative: "create VPC demo-vpc". */
  summary: string;
  /** The write, as the cloud's access policies name it. It is what the rate limiter is asked for. */
  action: string;
  /** What its progress is reported as, when not as Provisioning or Deleting. */
  reason?: Reason;
  /** Routine work on a pool, which leaves it as ready as it was unless the work fails. */
  upkeep?: boolean;
  /** Writes that go with it, and come first. */
  precededBy?: readonly string[];
  /** Writes that later reconciles make because of it. Only `keelson plan` reads them. */
  leadsTo?: readonly Change[];
  /** What tells it from other writes of the same key and action, where `values` do not. */
  target?: unknown;
  /** The old and new values, for a write to what exists. */
  values?: readonly ValueChange[];
  /** Instances that the cloud replaces by itself because of it. Only `keelson plan` reads this. */
  replaces?: { count: number; cause: string };
  /** The executor reserves no place in the rate limit: a batch takes its own, or none is needed. */
  selfPaced?: boolean;
  /** How `keelson plan` counts it: as "create" if it has `atMostOnce`, and else as "change". */
  effect?: "create" | "change" | "delete";
  /**
   * It creates what `key` names, and is recorded on the object first. `idempotent` says whether the
   * cloud refuses a second one, by token or by name.
   */
  atMostOnce?: { idempotent: boolean };
}

/** A write that neither creates nor deletes must say what it changes, for `keelson plan` to show. */
type Explained =
  | { effect: "create" | "delete" }
  | { atMostOnce: { idempotent: boolean } }
  | { values: readonly ValueChange[] };

export type Change = ChangeHeader &
  Explained &
  (
    | { apply(context: ApplyContext): Promise<Applied | void> }
    | { boot(context: ApplyContext, data: UserData): Promise<Applied | void> }
  );

/** Something that no write can hurry. What needs its key waits too. */
export interface BlockedStep {
  key: string;
  blocked: Unsettled;
  upkeep?: boolean;
}

export type Step = Change | BlockedStep;

export function isChange(step: Step): step is Change {
  return !("blocked" in step);
}

export function effectOf({ effect, atMostOnce }: ChangeHeader): "create" | "change" | "delete" {
  return effect ?? (atMostOnce ? "create" : "change");
}

/** The same for two changes when one repeats the other. */
export function intentOf({ key, action, target, values = [] }: ChangeHeader): string {
  return JSON.stringify([key, action, target, values.map(({ field, to }) => [field, to])]);
}

/** A look-up that throws holds back the part of a plan that needs it, and no more. */
export async function orBlocked(key: string, plan: () => Promise<Step[]>): Promise<Step[]> {
  const { value: steps, error } = await attempt(plan());
  return error ? [{ key, blocked: error }] : steps;
}
