import { orBlocked, type Step, type UserData, VISIBILITY_MS } from "#provider-sdk";
import { tagOf } from "../../ownership/tags.ts";
import { DIGEST_TAG, instanceTagsOf } from "../../ownership/template-tags.ts";
import { bucketOf, folderOf } from "../bootstrap-storage/object-store.ts";
import { encodePointer, encodeUserData } from "../bootstrap-storage/user-data.ts";
import { type Pool, TEMPLATE } from "./inventory.ts";

/** A pool's user data, which for Ignition may point into the cluster's bucket. */

/** As in CAPA, a pool without `ignition` keeps its data in the template, unlike a machine. */
export function usesBucket({ object: { spec } }: Pool): boolean {
  return spec.ignition !== undefined && spec.ignition.storageType !== "UnencryptedUserData";
}

function prefixOf({ ctx, name }: Pool): string {
  return `${folderOf(ctx, "machine-pool")}${name}/`;
}

export async function userDataOf(pool: Pool, data: UserData): Promise<string> {
  const { secret, digest } = data.fingerprint;
  const shrink = `shrink the data in bootstrap Secret ${secret}`;
  if (data.format !== "ignition") return encodeUserData(data.reveal(), { fix: shrink });
  if (!usesBucket(pool)) {
    const fix = `set spec.ignition.storageType to ClusterObjectStore, or ${shrink}`;
    return encodeUserData(data.reveal(), { compress: false, fix });
  }
  const [bucket, key] = [bucketOf(pool.ctx), prefixOf(pool) + digest];
  const userData = encodePointer(`s3://${bucket}/${key}`, pool.object.spec.ignition);
  const { putObject } = await import("../bootstrap-storage/objects.ts");
  await putObject(pool.ctx, bucket, key, data.reveal());
  return userData;
}

/** An object lives as long as a version points to it. A young one's may not be listed yet. */
export async function planObjectPruning(pool: Pool, { all }: { all: boolean }): Promise<Step[]> {
  const { ctx, versions } = pool;
  const bucket = ctx.spec.s3Bucket?.name;
  if (!bucket || !(all || usesBucket(pool))) return [];
  // It takes a listing for each pool, so it is left to the next resync.
  if (!all && ctx.cluster.poll?.isBrief) return [];
  const inUse = new Set(versions.map((version) => tagOf(instanceTagsOf(version), DIGEST_TAG)));
  const keep = (digest: string, writtenAt: number): boolean =>
    !all && (inUse.has(digest) || ctx.aws.clock.now() < writtenAt + VISIBILITY_MS);
  const { planObjectRemoval } = await import("../bootstrap-storage/objects.ts");
  const needs = [TEMPLATE, `group/${pool.name}`];
  return orBlocked("objects", () =>
    planObjectRemoval(ctx, { bucket, prefix: prefixOf(pool), needs }, keep),
  );
}
