import {
  type Address,
  DescribeAddressesCommand,
  DescribeVpcAttributeCommand,
  type Filter,
  type InternetGateway,
  type NatGateway,
  paginateDescribeInternetGateways,
  paginateDescribeNatGateways,
  paginateDescribeRouteTables,
  paginateDescribeVpcs,
  type RouteTable,
  type Vpc,
} from "@aws-sdk/client-ec2";
import type { Ids } from "../../../src/cloud/plan.ts";
import { refuse } from "../../../src/runtime/outcome.ts";
import { collect } from "../account/paging.ts";
import type { Placement, Site } from "../site.ts";
import { exactly, isOwned, KEY_TAG, OWNER_TAG, ownedBy, type Tagged, tagOf } from "../tags.ts";

/** All of a cluster's network that exists. Only `routeTables` can hold what is not ours. */
export interface Network extends Placement {
  vpc: Vpc | undefined;
  /** More than one only if a create was repeated after its reply was lost. */
  vpcs: Vpc[];
  dnsHostnames: boolean;
  gateways: InternetGateway[];
  addresses: Address[];
  /** Failed and deleted ones too. */
  nats: NatGateway[];
  routeTables: RouteTable[];
}

export function describeVpcs({ aws }: Site, Filters: Filter[]): Promise<Vpc[]> {
  return collect(paginateDescribeVpcs({ client: aws.ec2 }, { Filters }), "Vpcs");
}

export function isLive({ State }: NatGateway): boolean {
  return State === "pending" || State === "available";
}

export async function readNetwork(site: Site): Promise<Network> {
  const { ec2: client } = site.aws;
  const Filters = ownedBy(site.cluster.id);
  const [vpcs, placement, gateways, { Addresses: addresses = [] }, nats] = await Promise.all([
    describeVpcs(site, Filters),
    site.reads.placement.get(0),
    collect(paginateDescribeInternetGateways({ client }, { Filters }), "InternetGateways"),
    client.send(new DescribeAddressesCommand({ Filters })),
    collect(paginateDescribeNatGateways({ client }, { Filter: Filters }), "NatGateways"),
  ]);
  const recorded = site.spec.network?.vpc?.id;
  const vpc = recorded ? vpcs.find(({ VpcId }) => VpcId === recorded) : vpcs[0];
  if (recorded && !vpc) await refuseIfForeign(site, recorded);

  const inVpcs = { Filters: [exactly("vpc-id", ...vpcs.map(({ VpcId }) => VpcId!))] };
  const Attribute = "enableDnsHostnames";
  const [routeTables, attribute] = await Promise.all([
    vpcs.length > 0 ? collect(paginateDescribeRouteTables({ client }, inVpcs), "RouteTables") : [],
    vpc && client.send(new DescribeVpcAttributeCommand({ VpcId: vpc.VpcId, Attribute })),
  ]);
  const dnsHostnames = attribute?.EnableDnsHostnames?.Value ?? false;
  return { ...placement, vpc, vpcs, dnsHostnames, gateways, addresses, nats, routeTables };
}

async function refuseIfForeign(site: Site, id: string): Promise<void> {
  const [vpc] = await describeVpcs(site, [exactly("vpc-id", id)]);
  if (!vpc || isOwned(vpc, site.cluster.id)) return;
  const owner = tagOf(vpc, OWNER_TAG);
  if (owner === undefined) {
    const what = `${id} was not created by Keelson, and existing VPCs are not implemented`;
    refuse("UnsupportedField", `spec.network.vpc.id: ${what}`);
  }
  const mend = `if it is this cluster's, set annotation ${OWNER_TAG} to ${owner}`;
  refuse("NameConflict", `spec.network.vpc.id: ${id} is marked as another cluster's; ${mend}`);
}

/** Everything that is ours and in use, with its id. */
export function resourcesOf(site: Site, network: Network): [id: string, resource: Tagged][] {
  const pair = <T extends Tagged>(list: T[], field: keyof T): [string, Tagged][] =>
    list.map((resource) => [resource[field] as string, resource]);
  return [
    ...pair(network.vpc ? [network.vpc] : [], "VpcId"),
    ...pair(network.subnets, "SubnetId"),
    ...pair(network.gateways, "InternetGatewayId"),
    ...pair(network.addresses, "AllocationId"),
    ...pair(network.nats.filter(isLive), "NatGatewayId"),
    ...pair(network.routeTables, "RouteTableId"),
    ...pair(network.groups, "GroupId"),
  ].filter(([, resource]) => isOwned(resource, site.cluster.id));
}

/** Of two resources with one key, the first counts, as it does for `withKey`. */
export function idsOf(site: Site, network: Network): Ids {
  const ips = network.addresses.map((address) => [
    `${tagOf(address, KEY_TAG)}/ip`,
    address.PublicIp,
  ]);
  const ids = resourcesOf(site, network).map(([id, resource]) => [tagOf(resource, KEY_TAG), id]);
  return Object.fromEntries([...ids, ...ips].toReversed());
}
