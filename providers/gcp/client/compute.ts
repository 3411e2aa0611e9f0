import { type CloudCall, type CloudCaller, type Limit, timeSlice } from "#provider-sdk";
import type { Clients } from "./clients.ts";
import { toCloudError } from "./errors.ts";
import { type Collection, type Place, type Ref, type Resources, singularOf } from "./resources.ts";

/** Where IAM's name for a collection depends on its scope. */
const IAM_NAMES: Partial<Record<Collection, Record<string, string>>> = {
  operations: { global: "globalOperations", region: "regionOperations", zone: "zoneOperations" },
  addresses: { global: "globalAddresses" },
  forwardingRules: { global: "globalForwardingRules" },
  healthChecks: { region: "regionHealthChecks" },
  backendServices: { region: "regionBackendServices" },
};

const IAM_VERBS: Record<string, string> = {
  insert: "create",
  patch: "update",
  resize: "update",
  addInstances: "update",
  removeInstances: "update",
  setNamedPorts: "update",
  applyUpdatesToInstances: "update",
  deleteInstances: "update",
  listInstances: "list",
  listManagedInstances: "list",
  getHealth: "get",
};

/** A call, named as the permission that it needs. */
export function actionOf({ collection, zone, region }: Place, method: string): string {
  const name = IAM_NAMES[collection]?.[zone ? "zone" : region ? "region" : "global"] ?? collection;
  // Keelson's only regional address is an internal one, which has permissions of its own.
  const internal = name === "addresses" && method !== "get" ? "Internal" : "";
  return `compute.${name}.${IAM_VERBS[method] ?? method}${internal}`;
}

/** Each group of methods has 1,500 calls in a minute, which a full bucket and its refill make up. */
export function limitOf(action: string): Limit {
  const bucket = /Operations\.get|\.get|\.list/.exec(action)?.[0] ?? "write";
  return { bucket, burst: 300, perSecond: 20 };
}

/** Calls to one project with one cluster's credentials. */
export class Compute {
  constructor(
    private readonly caller: CloudCaller,
    private readonly clients: Clients,
    private readonly headers: () => Promise<Headers>,
  ) {}

  async read<T>(ref: Ref, method: string, request: object = {}): Promise<T> {
    return (await this.#send(ref, method, request))[0] as T;
  }

  async readAll<T>(place: Place, method: string, request: object = {}): Promise<T[]> {
    const items: T[] = [];
    for (let next: object | null | undefined = request; next;) {
      const [page, following] = await this.#send(place, method, next);
      items.push(...(page as T[]));
      next = following;
    }
    return items;
  }

  async write(
    ref: Ref,
    method: string,
    request: { requestId: string },
  ): Promise<Resources["operations"]> {
    const [reply] = await this.#send(ref, method, request, request.requestId);
    return (reply as { latestResponse: Resources["operations"] }).latestResponse;
  }

  async #send(
    target: Place & { name?: string },
    method: string,
    request: object,
    writeId?: string,
  ): Promise<[unknown, (object | null)?]> {
    const { collection, name, ...location } = target;
    const action = actionOf(target, method);
    const input = { ...location, [singularOf(collection)]: name, ...request };
    const headers = Object.fromEntries(await this.headers());
    const client = this.clients.for(target, method);
    const call: CloudCall = {
      action,
      isWrite: writeId !== undefined,
      toCloudError: (thrown) => toCloudError(action, thrown, writeId),
      absenceCode: method === "get" ? "notFound" : undefined,
    };
    const answer = this.caller.call(call, (fence) => {
      fence();
      return client[method]!(input, { autoPaginate: false, otherArgs: { headers } });
    });
    // The SDK hands over in the next turn all that it has decoded in this one.
    return answer.finally(timeSlice);
  }
}
