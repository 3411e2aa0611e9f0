import { type Step, unlessBrief } from "#provider-sdk";
import {
  type Address,
  AssociateAddressCommand,
  type Instance,
  ReleaseAddressCommand,
} from "@aws-sdk/client-ec2";
import { apiCall, outdating, removal } from "../../client/api-call.ts";
import { primaryInterfaceOf } from "../../client/instances.ts";
import { type ClusterContext, RECENT_MS } from "../../context.ts";
import { isUnclaimed } from "../../ownership/capa-tags.ts";
import { ec2Tagger, outdatingTagger, retag } from "../../ownership/retag.ts";
import {
  formerUserTags,
  isOwned,
  ROLE_TAG,
  tagOf,
  tagsFor,
  tagSpecifications,
} from "../../ownership/tags.ts";
import { allocateAddress } from "../network/addresses.ts";
import { type Machine, machineKey } from "./machine.ts";

/** A machine's Elastic IP from a pool. EC2 gives one only to an instance that runs. */

export const ELASTIC_IP = "address";

const keyOf = (machine: Machine): string => `${ELASTIC_IP}/${machineKey(machine)}`;
const roleOf = ({ InstanceId }: Instance): string => `ec2-${InstanceId}`;

export function wantsElasticIp({ object }: Machine): boolean {
  return Boolean(object.spec.elasticIpPool?.publicIpv4Pool);
}

/** CAPA's is known by the instance's id. More than one means that a reply was lost. */
export async function findElasticIps(
  { cluster, reads }: ClusterContext,
  machine: Machine,
  instance: Instance | undefined,
): Promise<Address[]> {
  if (!wantsElasticIp(machine)) return [];
  const read = async (maxAgeMs: number): Promise<Address[]> =>
    (await reads.addresses.get(maxAgeMs, keyOf(machine))).filter(
      (each) =>
        isOwned(each, cluster, keyOf(machine)) ||
        (instance && isUnclaimed(cluster, each) && tagOf(each, ROLE_TAG) === roleOf(instance)),
    );
  const last = await read(unlessBrief(cluster.poll, RECENT_MS));
  // The listing of instances shows when one has lost its address.
  const isHeld = last.some(({ PublicIp }) => PublicIp === instance?.PublicIpAddress);
  return isHeld || !cluster.poll?.isBrief ? last : read(RECENT_MS);
}

export function planElasticIp(
  ctx: ClusterContext,
  machine: Machine,
  instance: Instance,
  found: Address[],
): Step[] {
  if (!wantsElasticIp(machine)) return [];
  const { aws, cluster, reads } = ctx;
  const [key, role] = [keyOf(machine), roleOf(instance)];
  const tags = tagsFor(cluster, { key, name: `${cluster.name}-eip-${role}`, role });
  const { NetworkInterfaceId } = primaryInterfaceOf(instance) ?? {};
  const attached = found.find((each) => each.NetworkInterfaceId === NetworkInterfaceId);
  const address = attached ?? found[0];
  const steps: Step[] = [];
  if (address) {
    const tagger = outdatingTagger(reads.addresses, key, ec2Tagger(aws, address.AllocationId!));
    steps.push(...retag(tagger, address, tags, formerUserTags(machine.object)));
  } else {
    steps.push({
      key: ELASTIC_IP,
      summary: `allocate an address for ${instance.InstanceId}`,
      action: "ec2:AllocateAddress",
      atMostOnce: { idempotent: false },
      async apply() {
        const pool = machine.object.spec.elasticIpPool;
        const allocation = allocateAddress(aws, pool, tagSpecifications(tags, "elastic-ip"));
        return { id: (await reads.addresses.writing(key, allocation)).AllocationId };
      },
    });
  }
  if (attached || !NetworkInterfaceId) return steps;
  const call = apiCall(aws.ec2, AssociateAddressCommand, ({ idOf }) => ({
    AllocationId: address?.AllocationId ?? idOf(ELASTIC_IP),
    NetworkInterfaceId,
    AllowReassociation: false,
  }));
  const association = {
    key: `${ELASTIC_IP}/association`,
    needs: [ELASTIC_IP],
    summary: `give ${instance.InstanceId} its address`,
    values: [
      { field: "PublicIp", from: instance.PublicIpAddress, to: address?.PublicIp ?? ELASTIC_IP },
    ],
    ...outdating(reads.instances, machineKey(machine), outdating(reads.addresses, key, call)),
  };
  return [...steps, association];
}

export function planElasticIpRelease(
  { aws, reads }: ClusterContext,
  machine: Machine,
  { AllocationId: key = "" }: Address,
  needs: string[],
): Step {
  const call = apiCall(aws.ec2, ReleaseAddressCommand, { AllocationId: key });
  return removal(
    { key, needs, summary: `release address ${key}` },
    outdating(reads.addresses, keyOf(machine), call),
  );
}
