import type { ClusterScope } from "../../src/cloud/provider.ts";

/**
 * Few kinds of resource can have labels, but all have a description, so the cluster's id goes at
 * the end of that. Whatever a user writes comes before it.
 */

export const CLUSTER_LABEL = "keelson-cluster-id";

export interface Described {
  description?: string | null;
}

const MARK = / ?\[keelson:([a-z0-9-]+)\]$/;

export function marked({ id }: ClusterScope, text = ""): string {
  return `${text} [keelson:${id}]`.trimStart();
}

/** The id of the cluster that made a resource. */
export function ownerOf(resource: Described | undefined): string | undefined {
  return MARK.exec(resource?.description ?? "")?.[1];
}

export function unmarked({ description }: Described): string {
  return (description ?? "").replace(MARK, "");
}

/** CAPG's mark: the description of a network, and a label on a VM. */
export function capgMark({ name }: ClusterScope): string {
  return `capg-cluster-${name}`;
}
