import { batched, CloudError, type RateLimiter } from "#provider-sdk";
import {
  type EC2Client,
  type Instance,
  type InstanceNetworkInterface,
  TerminateInstancesCommand,
} from "@aws-sdk/client-ec2";
import { describeInstances, exactly } from "./describe.ts";

export function providerIdOf(zone: string | undefined, instanceId: string | undefined): string {
  return `aws:///${zone ?? ""}/${instanceId}`;
}

export function providerIdOfInstance({ Placement, InstanceId }: Instance): string {
  return providerIdOf(Placement?.AvailabilityZone, InstanceId);
}

export function instanceIdOf(providerID: string): string {
  return providerID.slice(providerID.lastIndexOf("/") + 1);
}

export function isAlive({ State }: Instance): boolean {
  return State?.Name !== "shutting-down" && State?.Name !== "terminated";
}

export function primaryInterfaceOf({
  NetworkInterfaces = [],
}: Instance): InstanceNetworkInterface | undefined {
  return NetworkInterfaces.find(({ Attachment }) => Attachment?.DeviceIndex === 0);
}

const indexes = new WeakMap<readonly Instance[], Map<string | undefined, Instance>>();

/** Each machine of a cluster looks in the same listing, so a search would cost the square of their number. */
export function withId(listing: readonly Instance[], id: string): Instance | undefined {
  if (!indexes.has(listing))
    indexes.set(listing, new Map(listing.map((each) => [each.InstanceId, each])));
  return indexes.get(listing)!.get(id);
}

export const MAX_FILTER_VALUES = 200;

/** By filter, because in a list of ids one unknown id fails the whole call. */
export function batchedLookUp(client: EC2Client): (id: string) => Promise<Instance | undefined> {
  return batched(MAX_FILTER_VALUES, async (ids) => {
    const found = await describeInstances(client, [exactly("instance-id", ...new Set(ids))]);
    return ids.map((id) => withId(found, id));
  });
}

export function batchedTermination(
  client: EC2Client,
  rateLimiter: RateLimiter,
): (id: string) => Promise<void> {
  const terminate = async (ids: readonly string[]): Promise<(Error | undefined)[]> => {
    try {
      await rateLimiter.wait("ec2:TerminateInstances");
      await client.send(new TerminateInstancesCommand({ InstanceIds: [...ids] }));
      return ids.map(() => undefined);
    } catch (error) {
      const oneMayBeBad = error instanceof CloudError && !error.inDoubt && ids.length > 1;
      if (!oneMayBeBad || error.result.reason === "RateLimited")
        return ids.map(() => error as Error);
      // One protected or vanished instance fails the whole call, and must not hold up the rest.
      const half = Math.ceil(ids.length / 2);
      return [...(await terminate(ids.slice(0, half))), ...(await terminate(ids.slice(half)))];
    }
  };
  return batched(1000, terminate);
}
