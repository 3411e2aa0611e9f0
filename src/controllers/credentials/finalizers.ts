import { type Cluster, type Infra, refersTo } from "../../capi/core.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isDeleting, keyOf, type KubeObject } from "../../kube/objects.ts";
import type { CredentialRef, Provider, ReadCredential } from "../../provider-sdk/provider.ts";
import { annotationOf } from "../../runtime/annotations.ts";
import { attempt } from "../../runtime/result.ts";
import { BuiltWith } from "../shared/built-with.ts";

/**
 * A Secret or an identity has a finalizer for each namespace whose clusters use it. So managers of
 * different namespaces can share one, and whoever waits for its deletion can see who holds it.
 */

export function holdPrefixOf({ cluster }: Provider): string {
  return `${cluster.kind.toLowerCase()}.keelson.dev/`;
}

export function idOf({ resource, name }: CredentialRef): string {
  return `${resource.kind} ${keyOf(name)}`;
}

/** A cluster that Keelson has worked on, or puts machines into. */
export function isServed(infraCluster: Infra): boolean {
  const names = ["keelson.dev/cluster-name", "cluster.x-k8s.io/managed-by"] as const;
  return names.some((name) => annotationOf(infraCluster, name) !== undefined);
}

/** Of one namespace's infrastructure clusters, those that have not gone back to upstream. */
export function notHandedBack(provider: Provider, all: Infra[], owners: Cluster[]): Infra[] {
  const handedBack = new Set(
    owners.flatMap((owner) => {
      const reference = owner.spec?.infrastructureRef;
      const back = annotationOf(owner, "keelson.dev/handed-back") !== undefined;
      return back && refersTo(reference, provider.cluster) ? reference.name : [];
    }),
  );
  return all.filter(({ metadata }) => !handedBack.has(metadata.name));
}

/** After an edit that is held back, a cluster goes on with the credentials that it was built with. */
export async function formsOf({ cluster }: Provider, user: Infra): Promise<Infra[]> {
  const asBuilt = async (): Promise<Infra> => BuiltWith.of(cluster, user).asBuilt;
  const { value: built = user } = await attempt(asBuilt());
  return [...new Set([user, built])];
}

export async function credentialsOf(
  provider: Provider,
  users: Infra[],
  read: ReadCredential,
  forms = (user: Infra): Promise<Infra[]> => formsOf(provider, user),
): Promise<Map<string, CredentialRef>> {
  const { credentials } = provider;
  const found = new Map<string, CredentialRef>();
  for (const user of (await Promise.all(users.map(forms))).flat()) {
    for (const each of (await credentials?.of(user, read)) ?? []) found.set(idOf(each), each);
  }
  return found;
}

/** Resolves to whether it wrote. Fails with 409 if `object` has changed since it was read. */
export async function setHold(
  client: KubeClient,
  { resource, name }: CredentialRef,
  object: KubeObject | undefined,
  { finalizer, held }: { finalizer: string; held: boolean },
): Promise<boolean> {
  const { finalizers: present = [], resourceVersion } = object?.metadata ?? {};
  // The API server lets no finalizer be added once a deletion has begun.
  if (!object || present.includes(finalizer) === held || (held && isDeleting(object))) return false;
  const finalizers = held ? [...present, finalizer] : present.filter((each) => each !== finalizer);
  await client.patch(resource, name, { metadata: { finalizers, resourceVersion } });
  return true;
}

/** For when no manager may be running: lets go of what `leaving` uses and `staying` does not. */
export async function releaseCredentials(
  client: KubeClient,
  provider: Provider,
  { leaving, staying }: { leaving: Infra; staying: Infra[] },
): Promise<string[]> {
  const read: ReadCredential = ({ resource, name }) => client.get(resource, name);
  const kept = await credentialsOf(provider, staying, read);
  const finalizer = `${holdPrefixOf(provider)}${leaving.metadata.namespace}`;
  const released: string[] = [];
  for (const [id, each] of await credentialsOf(provider, [leaving], read)) {
    if (kept.has(id)) continue;
    if (await setHold(client, each, await read(each), { finalizer, held: false }))
      released.push(id);
  }
  return released;
}
