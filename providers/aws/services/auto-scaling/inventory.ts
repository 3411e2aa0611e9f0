import {
  jsonAnnotationOf,
  type KubeObject,
  type PoolScope,
  refuse,
  tolerating,
} from "#provider-sdk";
import { type AutoScalingGroup, DescribeLifecycleHooksCommand } from "@aws-sdk/client-auto-scaling";
import type { Instance } from "@aws-sdk/client-ec2";
import { z } from "zod";
import { type AWSMachinePoolSpec, DRAIN_HOOK } from "../../api/pool.ts";
import type { ClusterContext, PoolParts } from "../../context.ts";
import { awaitCluster, isUnclaimed, saysAdopt } from "../../ownership/capa-tags.ts";
import { isAnothers, isOwned, type Tagged, type Tags, tagsFor } from "../../ownership/tags.ts";
import { readGroup, readTemplate } from "./reads.ts";
import { partsIfUnchanged } from "./unchanged.ts";

export const TEMPLATE = "template";
export const GROUP = "group";
export const SIZE = "group/size";
export const FOLLOWS_TEMPLATE = "group/template";

const options = z.object({ hooks: z.array(z.string()), suspended: z.array(z.string()) });

/** The lifecycle hooks and suspended processes that the spec has asked for. */
export function formerOptions(object: KubeObject): z.infer<typeof options> {
  return (
    jsonAnnotationOf(object, "keelson.dev/group-options", options) ?? { hooks: [], suspended: [] }
  );
}

/** One pool, and all of it that exists and is ours. Its template and group bear its name. */
export interface Pool extends PoolScope<AWSMachinePoolSpec>, PoolParts {
  ctx: ClusterContext;
  name: string;
  tags: Tags;
  /** EC2's view of the group's instances, by id. One that has only just launched may be missing. */
  instances: Map<string, Instance>;
  /** Something that has the pool's name and is not ours. */
  nameConflict?: string;
}

export async function readPool(
  ctx: ClusterContext,
  scope: PoolScope<AWSMachinePoolSpec>,
): Promise<Pool> {
  const { name } = scope.object.metadata;
  const { additionalTags: own, providerID } = scope.object.spec;
  const key = `pool/${name}`;
  const unchanged = await partsIfUnchanged(ctx, name);
  const last = ctx.reads.pools.get(name);
  ctx.reads.pools.delete(name);
  const [{ template, versions }, { group, refreshes }] = await Promise.all([
    unchanged ?? readTemplate(ctx.aws, name, last?.template),
    unchanged ?? readGroup(ctx.aws, name, last?.refreshes),
  ]);
  const tags = tagsFor(ctx.cluster, { key, name, role: "node", forCloudController: true, own });
  const pool: Pool = {
    ...scope,
    ctx,
    name,
    tags,
    versions: [],
    refreshes: [],
    hooks: [],
    instances: new Map(),
  };

  // The recorded group proves the template too, also after a deletion has taken the group.
  const recorded = providerID && (group?.AutoScalingGroupARN ?? providerID) === providerID;
  const isOurs = (resource: Tagged | undefined): boolean => {
    if (isOwned(resource, ctx.cluster, key)) return true;
    if (!isUnclaimed(ctx.cluster, resource) || !(recorded || saysAdopt(scope.object))) return false;
    awaitCluster(ctx.cluster, scope.object);
    return true;
  };
  if (isOurs(template)) Object.assign(pool, { template, versions });
  else if (template) pool.nameConflict = `launch template ${name}`;

  if (group && isOurs(group)) {
    Object.assign(pool, { group, refreshes, instances: await readInstances(ctx, group) });
    pool.hooks = unchanged ? unchanged.hooks : await readHooks(pool);
    ctx.reads.pools.set(name, { template, versions, group, refreshes, hooks: pool.hooks });
  } else if (group && group.AutoScalingGroupARN === providerID && !isAnothers(group, ctx.cluster)) {
    refuse(
      "NameConflict",
      `spec.providerID: group ${name} lacks the tags that mark it as this pool's`,
    );
  } else if (group) {
    pool.nameConflict = `Auto Scaling group ${name}`;
  }
  return pool;
}

async function readHooks({ ctx, name, object, drains }: Pool): Promise<Pool["hooks"]> {
  const names = [
    ...(object.spec.lifecycleHooks ?? []).map((hook) => hook.name),
    ...formerOptions(object).hooks,
  ];
  if (names.length === 0 && !drains) return [];
  const command = new DescribeLifecycleHooksCommand({ AutoScalingGroupName: name });
  const reading = ctx.aws.autoScaling.send(command).then((reply) => reply.LifecycleHooks ?? []);
  // A role from before Keelson's own hook must still be able to renew the pool's token.
  return names.every((each) => each === DRAIN_HOOK)
    ? tolerating(/^AccessDenied/, reading)
    : reading;
}

/** An instance's tags and launch time never change, so a new token need not wait for a listing. */
const INSTANCE_TAGS_MAX_AGE_MS = 60_000;

async function readInstances(
  { aws, cluster, reads }: ClusterContext,
  group: AutoScalingGroup,
): Promise<Pool["instances"]> {
  const listed = new Map(
    (await reads.polledInstances(cluster.poll, INSTANCE_TAGS_MAX_AGE_MS)).map((each) => [
      each.InstanceId,
      each,
    ]),
  );
  const found = await Promise.all(
    (group.Instances ?? []).map(
      async ({ InstanceId: id }) => listed.get(id) ?? aws.findInstance(id!),
    ),
  );
  return new Map(found.flatMap((instance) => (instance ? [[instance.InstanceId!, instance]] : [])));
}
