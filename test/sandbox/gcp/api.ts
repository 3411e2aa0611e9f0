import { balancing } from "./balancers.ts";
import { catalog } from "./catalog.ts";
import {
  alreadyExists,
  forbidden,
  GceError,
  inUse,
  invalid,
  notFound,
  notReady,
} from "./errors.ts";
import { instanceGroups } from "./instance-groups.ts";
import { disks, instances, instanceTemplates } from "./instances.ts";
import type { Kind, Request, Scope, WriteRequest } from "./kind.ts";
import { pageOf } from "./listing.ts";
import { instanceGroupManagers } from "./managed-groups.ts";
import { repair } from "./managed-instances.ts";
import { networking } from "./networks.ts";
import { operations, Operations, type Work } from "./operations.ts";
import { checkFingerprint, checkName } from "./rules.ts";
import { API, collectionOf, pathOf, type State } from "./state.ts";

export const KINDS: Record<string, Kind> = {
  ...catalog,
  ...networking,
  ...balancing,
  disks,
  instances,
  instanceTemplates,
  instanceGroups,
  instanceGroupManagers,
  operations,
};

export interface Call {
  /** The IAM permission that it needs first of all, such as `compute.instances.create`. */
  action: string;
  /** As the API names it: `insert`, `addInstances`. */
  method: string;
  write: boolean;
  httpMethod: string;
  /** From `projects/` on, as it was requested. */
  url: string;
  /** Of the resource, or of the collection for a list. */
  path: string;
  collection: string;
  scope: Scope;
  query: URLSearchParams;
  body: any;
}

const ROUTE =
  /^(projects\/[^/]+(?:\/global|\/(zones|regions)\/[^/]+(?=\/))?\/(\w+))(?:\/([^/]+)(?:\/(\w+))?)?$/;
const ON_ITEM: Record<string, string> = {
  GET: "get",
  DELETE: "delete",
  PATCH: "patch",
  PUT: "update",
};
const STANDARD: Record<string, string> = {
  get: "get",
  list: "list",
  insert: "create",
  delete: "delete",
};

/** The REST surface: what a URL means, and the methods that all collections share. */
export class Api {
  readonly #operations;

  constructor(private readonly state: State) {
    this.#operations = new Operations(state);
  }

  parse(httpMethod: string, target: string, body: any): Call {
    const [url = "", search] = target.split("?");
    const [, list, scope = "global", collection = "", name, verb] = ROUTE.exec(url) ?? [];
    const kind = Object.hasOwn(KINDS, collection) ? KINDS[collection] : undefined;
    const method = verb ?? (name ? ON_ITEM[httpMethod]! : httpMethod === "GET" ? "list" : "insert");
    const write = Boolean(
      method === "insert" || method === "delete" ? kind?.create : kind?.writes?.[method],
    );
    const own = (kind?.writes?.[method] ?? kind?.reads?.[method])?.[0];
    const permission = own ?? (write || httpMethod === "GET" ? STANDARD[method] : undefined);
    const service = kind?.iam[scope as Scope];
    if (!service || !permission)
      throw new GceError(501, "notImplemented", `${httpMethod} ${url} is not emulated`);
    const item = method === "insert" ? String(body.name) : name && decodeURIComponent(name);
    const path = item ? `${list}/${item}` : list!;
    const { addressType } = (method === "insert" ? body : this.state.find(path)) ?? {};
    const suffix = write && !own && addressType === "INTERNAL" ? "Internal" : "";
    const action = `compute.${service}.${permission}${suffix}`;
    const query = new URLSearchParams(search);
    const where = { url, path, collection, scope: scope as Scope };
    return { action, method, write, httpMethod, ...where, query, body };
  }

  /** Without `role`, the caller may do anything. */
  answer(call: Call, role?: ReadonlySet<string>, failure?: GceError): object {
    const { state } = this;
    state.catchUp();
    const { path, method, scope, query } = call;
    const kind = KINDS[call.collection]!;
    const [, project = "", , place] = path.split("/");
    const demand = (permission: string) => {
      if (role && !role.has(permission)) throw forbidden(permission, path);
    };
    demand(call.action);
    if (state.list(`projects/${project}/regions`).length === 0)
      throw notFound(`projects/${project}`);
    if (scope !== "global" && !state.find(`projects/${project}/${scope}/${place}`))
      throw invalid(scope.slice(0, -1), place, `Unknown ${scope.slice(0, -1)}.`);

    const shown = (resource: any) => ({ ...resource, ...kind.derived?.(resource, state) });
    if (method === "list") {
      const page: any = pageOf(state.list(path), query, state.pageSize);
      const header = { kind: `compute#${kind.name}List`, id: path, selfLink: API + path };
      return { ...header, ...page, items: page.items?.map(shown) };
    }
    checkName(method === "insert" ? "resource.name" : kind.name, path.split("/").at(-1));
    if (method === "get") return shown(state.get(path));

    const request: Request = {
      state,
      project,
      scope,
      path,
      query,
      body: call.body,
      place: scope === "global" ? undefined : place,
      needs: (...permissions) => permissions.forEach((each) => demand(`compute.${each}`)),
      resolve: state.resolve.bind(state, project),
    };
    if (!call.write) return kind.reads![method]![1](request, state.get(path));
    const type = kind.operationTypes?.[method] ?? method;
    return this.#operations.run(request, type, () => this.#begin(kind, method, request), failure);
  }

  #begin(kind: Kind, method: string, request: Request): Work {
    const { state, path, body } = request;
    if (body.description?.length > 2048)
      throw invalid("resource.description", "", "At most 2048 characters are allowed.");
    if (method === "insert") return this.#insert(kind, request);
    const target = state.get(path);
    if (state.busy.has(path)) throw notReady(path);
    if (method === "delete") return this.#delete(kind, target);
    return this.#change(kind, method, request, target);
  }

  #change(kind: Kind, method: string, request: Request, target: any): Work {
    const { state } = this;
    let checkLock = () => {};
    const lock: WriteRequest["lock"] = (given, current) => {
      checkLock = () => checkFingerprint(given, current());
      checkLock();
    };
    const apply = kind.writes![method]![1]({ ...request, lock }, target);
    const finish = () => {
      checkLock();
      apply();
    };
    const instant = method === "setLabels" && kind !== instances;
    return { target, finish, durationMs: instant ? undefined : state.delays.operation };
  }

  /** The resource is listed at once, and cannot be used until the operation has ended. */
  #insert(kind: Kind, request: Request): Work {
    const { state, path } = request;
    if (state.find(path)) throw alreadyExists(path);
    const target = state.add(path, kind.name, kind.create!(request));
    state.busy.add(path);
    return {
      target,
      durationMs: kind.durations?.(state).insert ?? state.delays.operation,
      finish() {
        kind.created?.(state, target);
        state.busy.delete(path);
      },
      undo: () => state.remove(path),
    };
  }

  #delete(kind: Kind, target: any): Work {
    const { state } = this;
    const path = pathOf(target.selfLink);
    const before = { ...target };
    const checkUnused = () => {
      const user = Object.entries(KINDS)
        .flatMap(([collection, { uses }]) => (uses ? state.all(collection) : []))
        .find((each) =>
          KINDS[collectionOf(each.selfLink)]!.uses!(each, state).includes(target.selfLink),
        );
      if (user) throw inUse(path, pathOf(user.selfLink));
    };
    // A network finds out that it is in use only in the course of the operation.
    if (kind !== networking.networks && kind !== instances) checkUnused();
    state.busy.add(path);
    kind.deleting?.(state, target);
    return {
      target,
      durationMs: kind.durations?.(state).delete ?? state.delays.operation,
      finish() {
        if (kind === networking.networks) checkUnused();
        state.remove(path);
        kind.deleted?.(state, target);
        if (kind === instances) repair(state, target.selfLink);
      },
      undo() {
        Object.assign(target, before);
        state.busy.delete(path);
      },
    };
  }
}
