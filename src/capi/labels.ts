import type { KubeObject } from "../kube/objects.ts";

export const CLUSTER_LABEL = "cluster.x-k8s.io/cluster-name";
export const POOL_LABEL = "cluster.x-k8s.io/pool-name";

const MAX_LABEL_LENGTH = 63;

/** An object's name as Cluster API puts it in a label: past the limit, its 32-bit FNV-1a hash. */
export function labelValueOf(name: string): string {
  if (name.length <= MAX_LABEL_LENGTH) return name;
  const hash = Buffer.alloc(4);
  hash.writeInt32BE(
    Buffer.from(name).reduce((sum, byte) => Math.imul(sum ^ byte, 0x01000193), 0x811c9dc5),
  );
  return `hash_${hash.toString("base64url")}_z`;
}

/** Set on a machine that stands for an instance of a pool. Nothing is ever launched for it. */
export function poolLabelOf(object: KubeObject): string | undefined {
  return object.metadata.labels?.[POOL_LABEL];
}
