import type { Backend } from "./backend.ts";
import {
  AwsError,
  edited,
  itemsOf,
  listOf,
  meetsTagFilters,
  type Params,
  type Supplement,
  tagsIn,
} from "./wire.ts";

/** The account has opted in to these. moto knows only their parents. */
export const EDGE_ZONES = {
  "us-east-1-bos-1a": { zoneType: "local-zone", parentZoneName: "us-east-1b" },
  "us-east-1-wl1-bos-wlz-1": { zoneType: "wavelength-zone", parentZoneName: "us-east-1a" },
};

/** What moto does not keep of a subnet: an edge zone, a lack of IPv4, DNS64 and the type of its hostnames. */
export function subnetDetails({ region, ask }: Backend): Supplement {
  const subnets = new Map<string, Record<string, any>>();
  const withCarrierIp = new Set<string>();
  const keep = (id: string, fields: object) => subnets.set(id, { ...subnets.get(id), ...fields });
  const hostnames = (hostnameType: string) => ({ privateDnsNameOptionsOnLaunch: { hostnameType } });
  const place = (instance: any) => {
    const { availabilityZone, ipv6Native } = subnets.get(instance.subnetId) ?? {};
    const [primary = {}] = itemsOf(instance.networkInterfaceSet);
    if (availabilityZone) instance.placement.availabilityZone = availabilityZone;
    if (ipv6Native) for (const each of [instance, primary]) delete each.privateIpAddress;
    if (withCarrierIp.has(instance.instanceId)) primary.association = { carrierIp: "192.0.2.1" };
  };
  /** moto launches nothing without IPv4, so it is given a block from the top of the VPC that nobody sees. */
  const withHiddenBlock = async (params: Params) => {
    const { vpcSet } = await ask("ec2", "DescribeVpcs", { "VpcId.1": params.VpcId });
    const [a, b] = itemsOf(vpcSet)[0].cidrBlock.split(".");
    return { ...params, Ipv6Native: "false", CidrBlock: `${a}.${b}.${255 - subnets.size}.0/24` };
  };
  /** moto looks for a conflict among IPv4 blocks only. */
  const refuseTakenIpv6Block = async ({ VpcId, Ipv6CidrBlock: block }: Params) => {
    const inVpc = { "Filter.1.Name": "vpc-id", "Filter.1.Value.1": VpcId };
    const { subnetSet } = await ask("ec2", "DescribeSubnets", inVpc);
    const taken = itemsOf(subnetSet).flatMap((each) => itemsOf(each.ipv6CidrBlockAssociationSet));
    if (taken.some(({ ipv6CidrBlock }) => ipv6CidrBlock === block)) {
      const message = `The IPv6 CIDR '${block}' conflicts with another subnet`;
      throw new AwsError("InvalidSubnet.Conflict", message);
    }
  };
  return {
    service: "ec2",
    actions: {
      DescribeAvailabilityZones: (params, next) =>
        edited(next(), (content) => {
          const narrowed = listOf(params, "Filter").some(({ Name }) => Name !== "state");
          if (narrowed || Object.keys(params).some((name) => name.startsWith("Zone"))) return;
          const edge = Object.entries(EDGE_ZONES).map(([zoneName, zone]) => ({
            ...zone,
            zoneName,
            zoneState: "available",
            regionName: region,
          }));
          content.availabilityZoneInfo = {
            item: [...itemsOf(content.availabilityZoneInfo), ...edge],
          };
        }),

      async CreateSubnet(params, next) {
        if (params.Ipv6CidrBlock) await refuseTakenIpv6Block(params);
        const edge = EDGE_ZONES[params.AvailabilityZone as keyof typeof EDGE_ZONES];
        const native = params.Ipv6Native === "true" && !params.CidrBlock;
        const sent = native ? await withHiddenBlock(params) : params;
        const reply = next(edge ? { ...sent, AvailabilityZone: edge.parentZoneName } : sent);
        return edited(reply, ({ subnet }) => {
          if (edge) keep(subnet.subnetId, { availabilityZone: params.AvailabilityZone });
          if (native)
            keep(subnet.subnetId, {
              ...hostnames("resource-name"),
              ipv6Native: true,
              cidrBlock: undefined,
            });
          Object.assign(subnet, subnets.get(subnet.subnetId));
        });
      },

      ModifySubnetAttribute(params, next) {
        const {
          SubnetId: id,
          PrivateDnsHostnameTypeOnLaunch: type,
          "EnableDns64.Value": dns64,
        } = params;
        if (Object.keys(params).length > 2) {
          throw new AwsError(
            "InvalidParameterCombination",
            "Only one subnet attribute can be modified at a time",
          );
        }
        if (type) keep(id, hostnames(type));
        if (dns64) keep(id, { enableDns64: dns64 });
        return next();
      },

      DescribeSubnets: (_, next) =>
        subnets.size === 0
          ? next()
          : edited(next(), ({ subnetSet }) => {
              for (const subnet of itemsOf(subnetSet))
                Object.assign(subnet, subnets.get(subnet.subnetId));
            }),

      RunInstances(params, next) {
        const zone = subnets.get(params["NetworkInterface.1.SubnetId"])?.availabilityZone;
        if (!zone) return next();
        if (
          zone.includes("-wlz-") &&
          params["NetworkInterface.1.AssociatePublicIpAddress"] === "true"
        ) {
          throw new AwsError(
            "InvalidParameterCombination",
            "A Wavelength Zone has only carrier addresses.",
          );
        }
        return edited(next(), ({ instancesSet }) => {
          for (const instance of itemsOf(instancesSet)) {
            if (params["NetworkInterface.1.AssociateCarrierIpAddress"] === "true")
              withCarrierIp.add(instance.instanceId);
            place(instance);
          }
        });
      },

      DescribeInstances: (_, next) =>
        subnets.size === 0
          ? next()
          : edited(next(), ({ reservationSet }) => {
              for (const each of itemsOf(reservationSet)) itemsOf(each.instancesSet).forEach(place);
            }),

      // moto prints each list of values once more as text, which hides the list from the SDK.
      DescribeDhcpOptions: (_, next) =>
        edited(next(), ({ dhcpOptionsSet }) => {
          for (const each of itemsOf(dhcpOptionsSet)) delete each.dhcpConfigurationSet["#text"];
        }),

      DescribeCarrierGateways: (params, next) =>
        edited(next({}), (content) => {
          const filters = listOf(params, "Filter");
          const vpcs = filters.filter(({ Name }) => Name === "vpc-id");
          const item = itemsOf(content.carrierGatewaySet).filter(
            (each) =>
              meetsTagFilters(tagsIn(each), filters, "Value") &&
              vpcs.every((filter) => listOf(filter, "Value").includes(each.vpcId)),
          );
          content.carrierGatewaySet = { item };
        }),
    },
  };
}
