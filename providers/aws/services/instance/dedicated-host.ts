import { type ClusterScope, RECHECK_MS, type Step, waiting, unlessBrief } from "#provider-sdk";
import {
  AllocateHostsCommand,
  type Host,
  paginateDescribeHosts,
  ReleaseHostsCommand,
} from "@aws-sdk/client-ec2";
import type { Account } from "../../client/account.ts";
import { outdating, removal } from "../../client/api-call.ts";
import { collect, exactly } from "../../client/describe.ts";
import { throwIfUnsuccessful } from "../../client/errors.ts";
import { type ClusterContext, RECENT_MS } from "../../context.ts";
import { ec2Tagger, outdatingTagger, retag } from "../../ownership/retag.ts";
import { checkTagsOf } from "../../ownership/tag-rules.ts";
import {
  formerUserTags,
  isOwned,
  KEY_TAG,
  OWNER_TAG,
  tagOf,
  type Tags,
  tagsFor,
  tagSpecifications,
  withKey,
} from "../../ownership/tags.ts";
import { type Machine, machineKey } from "./machine.ts";

/** A dedicated host that is allocated for one machine, and released with it. */

export const HOST = "host";

const keyOf = (machine: Machine): string => `${HOST}/${machineKey(machine)}`;
const isAllocated = ({ State }: Host): boolean => !State?.startsWith("released");

export async function listHosts({ ec2: client }: Account, cluster: ClusterScope): Promise<Host[]> {
  // This call has no filter for a tag's value.
  const pages = paginateDescribeHosts({ client }, { Filter: [exactly("tag-key", OWNER_TAG)] });
  return (await collect(pages, "Hosts")).filter(
    (host) => isAllocated(host) && isOwned(host, cluster),
  );
}

export async function findHost(
  { aws, cluster, reads }: ClusterContext,
  machine: Machine,
  inheritedId: string | undefined,
): Promise<Host | undefined> {
  if (!machine.object.spec.dynamicHostAllocation) return undefined;
  const hosts = await reads.hosts.get(unlessBrief(cluster.poll, RECENT_MS), keyOf(machine));
  const own = withKey(hosts, keyOf(machine));
  if (own || !inheritedId) return own;
  const [host] = await collect(
    paginateDescribeHosts({ client: aws.ec2 }, { HostIds: [inheritedId] }),
    "Hosts",
  );
  return host && isAllocated(host) && tagOf(host, OWNER_TAG) === undefined ? host : undefined;
}

function tagsOfHost({ cluster }: ClusterContext, machine: Machine): Tags {
  const { metadata, spec } = machine.object;
  const own = { ...spec.additionalTags, ...spec.dynamicHostAllocation?.tags };
  return tagsFor(cluster, {
    key: keyOf(machine),
    name: metadata.name,
    role: "dedicated-host",
    own,
  });
}

/** What a launch into `zone` needs first. */
export function planHost(
  ctx: ClusterContext,
  machine: Machine,
  host: Host | undefined,
  zone: string | undefined,
): Step[] {
  const { dynamicHostAllocation, instanceType: InstanceType } = machine.object.spec;
  if (!dynamicHostAllocation || host?.State === "available") return [];
  if (host) {
    const message = `dedicated host ${host.HostId} is ${host.State}`;
    return [{ key: HOST, blocked: waiting("Provisioning", message, RECHECK_MS) }];
  }
  const tags = tagsOfHost(ctx, machine);
  checkTagsOf("the dedicated host", tags, { anyCharacter: true });
  return [
    {
      key: HOST,
      summary: `allocate a dedicated host for ${InstanceType} in ${zone}`,
      action: "ec2:AllocateHosts",
      atMostOnce: { idempotent: true },
      async apply({ token }) {
        const command = new AllocateHostsCommand({
          ClientToken: token,
          InstanceType,
          AvailabilityZone: zone,
          Quantity: 1,
          // Others' instances would keep it from being released.
          AutoPlacement: "off",
          TagSpecifications: tagSpecifications(tags, "dedicated-host"),
        });
        const { HostIds } = await ctx.reads.hosts.writing(
          keyOf(machine),
          ctx.aws.ec2.send(command),
        );
        return { id: HostIds?.[0], pending: true };
      },
    },
  ];
}

export function planHostTags(
  ctx: ClusterContext,
  machine: Machine,
  host: Host | undefined,
): Step[] {
  if (!host) return [];
  const tagger = outdatingTagger(ctx.reads.hosts, keyOf(machine), ec2Tagger(ctx.aws, host.HostId!));
  return retag(tagger, host, tagsOfHost(ctx, machine), formerUserTags(machine.object));
}

export function planHostRelease({ aws, reads }: ClusterContext, host: Host, needs: string[]): Step {
  const [key, action] = [host.HostId!, "ec2:ReleaseHosts"];
  const apply = async (): Promise<void> =>
    throwIfUnsuccessful(action, await aws.ec2.send(new ReleaseHostsCommand({ HostIds: [key] })));
  const call = outdating(reads.hosts, tagOf(host, KEY_TAG) ?? "", { action, apply });
  return removal({ key, needs, summary: `release dedicated host ${key}` }, call);
}
