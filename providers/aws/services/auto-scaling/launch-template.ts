import {
  type Change,
  changesOfReplacing,
  type DesiredPool,
  digestOf,
  refuse,
  someOf,
  type Step,
  type UserData,
  type ValueChange,
} from "#provider-sdk";
import {
  CreateLaunchTemplateCommand,
  CreateLaunchTemplateVersionCommand,
  DeleteLaunchTemplateVersionsCommand,
  type RequestLaunchTemplateData,
} from "@aws-sdk/client-ec2";
import { checkIgnition, isSpot } from "../../api/instance.ts";
import { instanceSpecOf } from "../../api/pool.ts";
import { blaming } from "../../client/errors.ts";
import {
  KEY_TAG,
  ownershipTags,
  tagList,
  type Tags,
  tagsOf,
  tagSpecifications,
  withinLimit,
} from "../../ownership/tags.ts";
import {
  imageFoundBy,
  instanceTagsOf,
  LOOKUP_TAG,
  OUR_VERSION,
  templateTagsFor,
  WRITTEN_WITH_DATA,
} from "../../ownership/template-tags.ts";
import { bucketOf } from "../bootstrap-storage/object-store.ts";
import { architectureOf, findImage, imageById, imageQueryOf } from "../compute/image.ts";
import { securityGroupIds } from "../compute/placement.ts";
import { settingsOf } from "../compute/settings.ts";
import { userDataOf, usesBucket } from "./ignition.ts";
import { type Pool, TEMPLATE } from "./inventory.ts";
import { overrideTypesOf } from "./launching.ts";

const PATH = "spec.awsLaunchTemplate";
const NEWEST_KEPT = 2;
/** Only for people to look at: a running instance needs its version no more, and has its own tags. */
const MOST_KEPT_IN_USE = 10;
const MAX_VERSIONS_PER_DELETE = 200;

/** What the spec's look-ups and references come to. */
export interface Resolved {
  imageId: string;
  lookup: string | undefined;
  groups: string[];
}

/** One image serves every type of the group. */
export async function checkOverrides({ ctx: { aws }, object }: Pool): Promise<void> {
  if (!object.spec.mixedInstancesPolicy) return;
  const usual = await architectureOf(aws, instanceSpecOf(object.spec).instanceType!, PATH);
  for (const [index, type] of overrideTypesOf(object.spec).entries()) {
    const path = `spec.mixedInstancesPolicy.overrides[${index}]`;
    const own = await architectureOf(aws, type, path);
    if (own !== usual)
      refuse(
        "InvalidSpec",
        `${path}.instanceType: ${type} is ${own}, and the pool's image ${usual}`,
      );
  }
}

export async function resolve(pool: Pool): Promise<Resolved> {
  const { ctx, object, version, versions } = pool;
  const spec = instanceSpecOf(object.spec);
  if (usesBucket(pool)) bucketOf(ctx);
  await checkOverrides(pool);
  const additional = spec.additionalSecurityGroups;
  const groups = await securityGroupIds(ctx, { controlPlane: false, additional, path: PATH });
  const query = await imageQueryOf(ctx, { spec, path: PATH, version });
  if (!query) return { imageId: spec.ami!.id!, lookup: undefined, groups };
  const lookup = digestOf(query);
  const imageId =
    imageFoundBy(lookup, versions) ?? (await findImage(ctx.aws, query, PATH)).ImageId!;
  return { imageId, lookup, groups };
}

/** These names and values make the rollout hash: renaming one would replace every user's nodes. */
export function rolloutInputsOf(
  { ctx, object }: Pool,
  { imageId, groups }: Resolved,
): Record<string, unknown> {
  const spec = object.spec.awsLaunchTemplate;
  return {
    ami: imageId,
    instanceType: spec.instanceType,
    iamInstanceProfile: spec.iamInstanceProfile,
    sshKeyName: spec.sshKeyName,
    rootVolume: spec.rootVolume,
    nonRootVolumes: spec.nonRootVolumes,
    instanceMetadataOptions: spec.instanceMetadataOptions,
    privateDnsName: spec.privateDnsName,
    spotMarketOptions: isSpot(spec) ? { spot: true, ...spec.spotMarketOptions } : undefined,
    marketType: spec.marketType === "CapacityBlock" ? spec.marketType : undefined,
    capacityReservationId: spec.capacityReservationId,
    capacityReservationPreference: spec.capacityReservationPreference,
    enclaveOptions: spec.enclaveOptions?.enabled || undefined,
    ignition: object.spec.ignition,
    additionalSecurityGroups: groups,
    additionalTags: { ...ctx.spec.additionalTags, ...object.spec.additionalTags },
  };
}

/** A version's data and its instances' tags, without what depends on the bootstrap data. */
interface Base {
  data: RequestLaunchTemplateData;
  instanceTags: Tags;
  sourceVersion?: string;
}

async function baseFromSpec(pool: Pool, { imageId, lookup, groups }: Resolved): Promise<Base> {
  const field = lookup
    ? `set ${PATH}.ami.id or change the look-up, whose earlier find is gone`
    : `${PATH}.ami.id`;
  const image = await imageById(pool.ctx.aws, imageId, field);
  const { spec } = pool.object;
  return {
    data: {
      ...settingsOf(instanceSpecOf(spec), image),
      EnclaveOptions: spec.awsLaunchTemplate.enclaveOptions?.enabled
        ? { Enabled: true }
        : undefined,
      SecurityGroupIds: groups.length > 0 ? groups : undefined,
      TagSpecifications: tagSpecifications(pool.tags, "volume"),
    },
    instanceTags: { ...pool.tags, ...(lookup && { [LOOKUP_TAG]: lookup }) },
  };
}

function baseFromLatest({ versions: [latest] }: Pool): Base {
  const specifications = latest?.LaunchTemplateData?.TagSpecifications ?? [];
  return {
    data: {
      TagSpecifications: specifications.filter(({ ResourceType }) => ResourceType !== "instance"),
    },
    instanceTags: tagsOf(instanceTagsOf(latest)),
    sourceVersion: String(latest?.VersionNumber),
  };
}

async function withBootstrap(
  pool: Pool,
  { data, instanceTags }: Base,
  hash: string,
  bootstrap: UserData,
): Promise<RequestLaunchTemplateData> {
  const owner = ownershipTags(pool.ctx.cluster, pool.tags[KEY_TAG]!);
  const templateTags = templateTagsFor(hash, bootstrap.fingerprint);
  const Tags = tagList(withinLimit({ ...instanceTags, ...owner, ...templateTags }));
  return {
    ...data,
    UserData: await userDataOf(pool, bootstrap),
    TagSpecifications: [{ ResourceType: "instance", Tags }, ...(data.TagSpecifications ?? [])],
  };
}

function changesOfVersion(
  { versions: [latest] }: Pool,
  { data, instanceTags, sourceVersion }: Base,
): ValueChange[] {
  const { TagSpecifications: _, ...settings } = data;
  const { TagSpecifications: __, UserData: ___, ...before } = latest?.LaunchTemplateData ?? {};
  const tags = Object.entries(tagsOf(instanceTagsOf(latest))).filter(
    ([key]) => !WRITTEN_WITH_DATA.includes(key),
  );
  const changes = sourceVersion
    ? []
    : [
        ...changesOfReplacing(before, settings),
        ...changesOfReplacing(Object.fromEntries(tags), instanceTags, "Tags"),
      ];
  return changes.length > 0 ? changes : [{ field: "UserData", from: "earlier", to: "current" }];
}

export async function planTemplateWrite(
  pool: Pool,
  { write, hash }: NonNullable<DesiredPool["template"]>,
  resolved: () => Promise<Resolved>,
): Promise<Change> {
  const { ctx, name, template, versions } = pool;
  const { ec2 } = ctx.aws;
  // The one part of the spec that a renewal reads, since it decides the form of the user data.
  if (checkIgnition(pool.object.spec.ignition).length > 0) {
    refuse("InvalidSpec", "no new join token is written until spec.ignition is fixed");
  }
  const base =
    write === "settings" ? await baseFromSpec(pool, await resolved()) : baseFromLatest(pool);
  const precededBy = usesBucket(pool) ? ["s3:PutObject"] : [];
  if (!template) {
    return {
      key: TEMPLATE,
      summary: `create launch template ${name}`,
      action: "ec2:CreateLaunchTemplate",
      precededBy,
      atMostOnce: { idempotent: true },
      async boot({ token }, data) {
        const command = new CreateLaunchTemplateCommand({
          LaunchTemplateName: name,
          ClientToken: token,
          VersionDescription: OUR_VERSION,
          LaunchTemplateData: await withBootstrap(pool, base, hash, data),
          TagSpecifications: tagSpecifications(pool.tags, "launch-template"),
        });
        const { LaunchTemplate } = await ec2.send(command).catch(blaming(PATH));
        return { id: LaunchTemplate?.LaunchTemplateId };
      },
    };
  }
  const { LaunchTemplateId } = template;
  const next = (versions[0]?.VersionNumber ?? 0) + 1;
  return {
    key: TEMPLATE,
    summary: `write version ${next} of launch template ${name}, with new ${write === "settings" ? "settings" : "bootstrap data"}`,
    target: next,
    values: changesOfVersion(pool, base),
    action: "ec2:CreateLaunchTemplateVersion",
    upkeep: write === "bootstrap",
    precededBy,
    async boot(_, data) {
      const request = {
        LaunchTemplateId,
        SourceVersion: base.sourceVersion,
        VersionDescription: OUR_VERSION,
        LaunchTemplateData: await withBootstrap(pool, base, hash, data),
      };
      // A reconcile that cannot see the new version yet sends the same token, and makes no second one.
      const ClientToken = digestOf([next, request], 32);
      const command = new CreateLaunchTemplateVersionCommand({ ...request, ClientToken });
      ctx.reads.pools.delete(name);
      const { LaunchTemplateVersion: written } = await ec2.send(command).catch(blaming(PATH));
      return { status: { launchTemplateVersion: written?.VersionNumber?.toString() } };
    },
  };
}

/** Keeps the default version, the newest ones, and the latest that instances were launched from. */
export function planPruning(
  { ctx, name, template, versions, group }: Pool,
  writing: boolean,
): Step[] {
  const used = new Set(group?.Instances?.map(({ LaunchTemplate }) => LaunchTemplate?.Version));
  const inUse = new Set(
    versions
      .filter(({ VersionNumber }) => used.has(String(VersionNumber)))
      .slice(0, MOST_KEPT_IN_USE),
  );
  const Versions = versions
    .slice(writing ? NEWEST_KEPT - 1 : NEWEST_KEPT)
    .filter((version) => !version.DefaultVersion && !inUse.has(version))
    .map(({ VersionNumber }) => String(VersionNumber))
    .slice(0, MAX_VERSIONS_PER_DELETE);
  if (Versions.length === 0) return [];
  return [
    {
      key: "template/pruning",
      needs: [TEMPLATE],
      summary: `delete unused version(s) ${someOf(Versions)} of launch template ${name}`,
      target: Versions,
      action: "ec2:DeleteLaunchTemplateVersions",
      effect: "delete",
      upkeep: writing,
      async apply() {
        const input = { LaunchTemplateId: template?.LaunchTemplateId, Versions };
        const reply = await ctx.aws.ec2.send(new DeleteLaunchTemplateVersionsCommand(input));
        const failure = reply.UnsuccessfullyDeletedLaunchTemplateVersions?.find(
          ({ ResponseError }) => ResponseError?.Code !== "launchTemplateVersionDoesNotExist",
        );
        if (failure)
          refuse("CloudRejected", failure.ResponseError?.Message ?? "EC2 gave no reason");
      },
    },
  ];
}
