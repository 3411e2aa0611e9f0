import { checkLabels, newFingerprint } from "./rules.ts";
import type { State } from "./state.ts";

export type Scope = "global" | "regions" | "zones";

export interface Request {
  state: State;
  project: string;
  scope: Scope;
  /** The name of the zone or region. */
  place: string | undefined;
  /** Of the resource, also when it is being inserted. */
  path: string;
  query: URLSearchParams;
  body: any;
  /** Refuses the call unless the caller also has `compute.PERMISSION`. */
  needs: (...permissions: string[]) => void;
  /** Finds what a field refers to. */
  resolve: (field: string, reference: unknown, collection: string) => any;
}

export interface WriteRequest extends Request {
  /** An optimistic lock: it refuses a stale fingerprint at once, and again when the operation ends. */
  lock: (given: string | undefined, current: () => string) => void;
}

/** A write checks its request at once, and returns what happens when its operation ends. */
export type Write = (request: WriteRequest, resource: any) => () => void;

/** One collection of the API. */
export interface Kind {
  /** As in `compute#network`. */
  name: string;
  /** The scopes that it exists in, and what IAM calls it in each. */
  iam: Partial<Record<Scope, string>>;
  /** Checks an insert, and returns the fields to store. Without it the kind is read-only. */
  create?: (request: Request) => object;
  /** Runs when the insert ends. If it throws, the operation fails and the resource vanishes. */
  created?(state: State, resource: any): void;
  deleting?(state: State, resource: any): void;
  deleted?(state: State, resource: any): void;
  /** How long a create and a delete take, if not as long as any operation. */
  durations?(state: State): { insert: number; delete: number };
  /** By method, where an operation is not simply named after it. */
  operationTypes?: Record<string, string>;
  /** Links to what cannot be deleted while this exists. */
  uses?: (resource: any, state: State) => (string | undefined)[];
  /** Fields that follow from other resources. */
  derived?(resource: any, state: State): object;
  /** By method, each with the verb of its IAM permission. */
  writes?: Record<string, [permission: string, write: Write]>;
  reads?: Record<string, [permission: string, read: (request: Request, resource: any) => object]>;
}

export const setLabels: Write = ({ body, lock }, resource) => {
  lock(body.labelFingerprint, () => resource.labelFingerprint);
  checkLabels("labels", body.labels);
  return () => Object.assign(resource, { labels: body.labels, labelFingerprint: newFingerprint() });
};
