import {
  type AnnotationPatch,
  belongsTo,
  type ClusterScope,
  type KubeObject,
  LastApplied,
  namesAnotherOwner,
  ownerKeyOf,
  type OwnerTags,
} from "#provider-sdk";
import type { Filter, ResourceType, TagSpecification } from "@aws-sdk/client-ec2";
import type { AWSClusterSpec } from "../api/cluster.ts";
import { exactly } from "../client/describe.ts";

export type Tags = Record<string, string>;

export interface Tagged {
  Tags?: { Key?: string; Value?: string }[];
}

export const CAPA = "sigs.k8s.io/cluster-api-provider-aws";
/** CAPA's tag for a cluster is this and the cluster's name, with the value "owned". */
const CLUSTER_TAG_PREFIX = `${CAPA}/cluster/`;
export const ROLE_TAG = `${CAPA}/role`;
/** These two are the proof of ownership. Users' tags cannot start with `keelson.dev/`. */
export const OWNER_TAG = "keelson.dev/cluster-id";
export const OWNER_NAME_TAG = "keelson.dev/owner";
/** What a resource is to its cluster: the key of the change that created it. */
export const KEY_TAG = "keelson.dev/key";

export const MAX_TAGS = 50;

export interface Label {
  key: string;
  name: string;
  role: string;
  /** It also gets the tag that the workload cluster's cloud controller looks for. If false, never. */
  forCloudController?: boolean;
  /** Users' tags for this resource alone. */
  own?: Tags;
}

/** Users' tags may replace `Name`, as with CAPA, but nothing that says whose the resource is. */
export function tagsFor(cluster: ClusterScope<AWSClusterSpec>, label: Label): Tags {
  const controllerTag = `kubernetes.io/cluster/${cluster.name}`;
  const shared = { ...cluster.object.spec.additionalTags };
  if (label.forCloudController === false) delete shared[controllerTag];
  return withinLimit({
    Name: label.name,
    ...shared,
    ...label.own,
    ...(label.forCloudController && { [controllerTag]: "owned" }),
    [CLUSTER_TAG_PREFIX + cluster.name]: "owned",
    [ROLE_TAG]: label.role,
    ...ownershipTags(cluster, label.key),
  });
}

export function ownershipTags(cluster: ClusterScope, key: string): Tags {
  return { [OWNER_TAG]: cluster.id, [OWNER_NAME_TAG]: ownerKeyOf(cluster), [KEY_TAG]: key };
}

/** A resource whose other tags leave no room goes without the owner's name, and keeps the id. */
export function withinLimit(wanted: Tags, resource?: Tagged): Tags {
  if (Object.keys(wanted).length + (resource?.Tags?.length ?? 0) <= MAX_TAGS) return wanted;
  const keys = Object.keys({ ...tagsOf(resource), ...wanted });
  if (keys.filter((key) => !key.startsWith("aws:")).length <= MAX_TAGS) return wanted;
  const { [OWNER_NAME_TAG]: _, ...rest } = wanted;
  return rest;
}

export function tagsOf(resource: Tagged | undefined): Tags {
  return Object.fromEntries((resource?.Tags ?? []).map(({ Key, Value }) => [Key, Value ?? ""]));
}

export function tagOf(resource: Tagged | undefined, key: string): string | undefined {
  return resource?.Tags?.find(({ Key }) => Key === key)?.Value;
}

export function withKey<T extends Tagged>(resources: readonly T[], key: string): T | undefined {
  return resources.find((resource) => tagOf(resource, KEY_TAG) === key);
}

export function ownerTagsOf(resource: Tagged | undefined): OwnerTags {
  return { id: tagOf(resource, OWNER_TAG), owner: tagOf(resource, OWNER_NAME_TAG) };
}

export function isOwned(
  resource: Tagged | undefined,
  cluster: ClusterScope,
  key?: string,
): boolean {
  const keyMatches = key === undefined || tagOf(resource, KEY_TAG) === key;
  return keyMatches && belongsTo(ownerTagsOf(resource), cluster);
}

/** CAPA or Keelson made it for a cluster of this name, which need not be this cluster. */
export function hasClusterName(resource: Tagged | undefined, cluster: ClusterScope): boolean {
  return tagOf(resource, CLUSTER_TAG_PREFIX + cluster.name) === "owned";
}

/** The name of the cluster that CAPA or Keelson made it for. */
export function clusterNameOf({ Tags = [] }: Tagged): string | undefined {
  const tag = Tags.find(
    ({ Key, Value }) => Key?.startsWith(CLUSTER_TAG_PREFIX) && Value === "owned",
  );
  return tag?.Key?.slice(CLUSTER_TAG_PREFIX.length);
}

/** Keelson made or took it over for another cluster. */
export function isAnothers(resource: Tagged | undefined, cluster: ClusterScope): boolean {
  return tagOf(resource, OWNER_TAG) !== undefined && !isOwned(resource, cluster);
}

/** For a list that was read by the id, which a copy of the cluster's object has too. */
export async function withoutOthers<T extends Tagged>(
  cluster: ClusterScope,
  listing: Promise<T[]>,
): Promise<T[]> {
  return (await listing).filter((each) => !namesAnotherOwner(ownerTagsOf(each), cluster));
}

export function tagList(tags: Tags): { Key: string; Value: string }[] {
  return Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));
}

export function keyList(keys: string[]): { Key: string }[] {
  return keys.map((Key) => ({ Key }));
}

export function tagSpecifications(tags: Tags, ...types: ResourceType[]): TagSpecification[] {
  return types.map((ResourceType) => ({ ResourceType, Tags: tagList(tags) }));
}

export function ownedBy(...clusterIds: readonly string[]): Filter[] {
  return [exactly(`tag:${OWNER_TAG}`, ...clusterIds)];
}

export function taggedWithName(cluster: ClusterScope): Filter {
  return exactly(`tag:${CLUSTER_TAG_PREFIX}${cluster.name}`, "owned");
}

export function formerUserTags(object: KubeObject): string[] {
  return new LastApplied(object, "keelson.dev/user-tags").keys;
}

export function rememberUserTags(
  object: KubeObject,
  desired: readonly (Tags | undefined)[],
  resources: readonly (Tagged | undefined)[],
): AnnotationPatch {
  return new LastApplied(object, "keelson.dev/user-tags").patch(
    desired.flatMap((tags) => Object.keys(tags ?? {})),
    resources.flatMap((resource) => Object.keys(tagsOf(resource))),
  );
}
