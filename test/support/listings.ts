import { subscribe } from "node:diagnostics_channel";
import type { ClientRequest } from "node:http";
import type { KubeClient } from "../../src/kube/client.ts";
import type { Resource } from "../../src/kube/objects.ts";

/** For each kind that has been listed, by its plural: a number that grows with each write. */
const revisions = new Map<string, number>();

export function noteWrite(plural: string) {
  if (revisions.has(plural)) revisions.set(plural, revisions.get(plural)! + 1);
}

/** It differs from an earlier result when anything that was listed has been written since. */
export const writesSoFar = () => [...revisions.values()].reduce((sum, each) => sum + each, 0);

subscribe("http.client.request.start", (message) => {
  const { request } = message as { request: ClientRequest };
  if (request.method === "GET") return;
  const note = () => request.path.split(/[/?]/).forEach(noteWrite);
  note();
  // A listing made meanwhile may have missed the write.
  request.once("response", note).once("error", note);
});

/** Lists a kind in one namespace, and again only once some client in this process has written it. */
export function listingsOf(client: KubeClient, namespace: string) {
  const kept = new Map<string, { revision: number; items: Promise<any[]> }>();
  return (resource: Resource<any>) => {
    const { plural } = resource;
    const revision = revisions.get(plural) ?? 0;
    revisions.set(plural, revision);
    if (kept.get(plural)?.revision !== revision) {
      kept.set(plural, { revision, items: client.list(resource, { namespace }) });
    }
    return kept.get(plural)!.items;
  };
}
