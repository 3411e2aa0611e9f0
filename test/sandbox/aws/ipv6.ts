import type { Backend } from "./backend.ts";
import {
  AwsError,
  edited,
  itemsOf,
  listOf,
  meetsTagFilters,
  type Supplement,
  tagsIn,
} from "./wire.ts";

/** Egress-only gateways that are found by their tags, and instances with a primary IPv6 address. */
export class Ipv6 implements Supplement {
  readonly service = "ec2";
  /** By instance. */
  readonly primaryAddresses = new Map<string, string>();

  constructor(private readonly backend: Backend) {}

  readonly actions: Supplement["actions"] = {
    DescribeEgressOnlyInternetGateways: (params, next) =>
      edited(next(), (content) => {
        const item = itemsOf(content.egressOnlyInternetGatewaySet).filter((gateway) =>
          meetsTagFilters(tagsIn(gateway), listOf(params, "Filter"), "Value"),
        );
        content.egressOnlyInternetGatewaySet = { item };
      }),

    // moto wraps the state of a subnet's block twice.
    DescribeSubnets: (_, next) =>
      edited(next(), ({ subnetSet }) => {
        for (const { ipv6CidrBlockAssociationSet } of itemsOf(subnetSet)) {
          for (const each of itemsOf(ipv6CidrBlockAssociationSet))
            each.ipv6CidrBlockState = { state: "associated" };
        }
      }),

    RunInstances: async (params, next) => {
      const { PrimaryIpv6, SubnetId } = listOf(params, "NetworkInterface")[0] ?? {};
      if (PrimaryIpv6 !== "true") return next();
      const { subnetSet } = await this.backend.ask("ec2", "DescribeSubnets", {
        "SubnetId.1": SubnetId,
      });
      const block = itemsOf(itemsOf(subnetSet)[0].ipv6CidrBlockAssociationSet)[0]?.ipv6CidrBlock;
      if (!block) throw new AwsError("InvalidParameterValue", "The subnet has no IPv6 block.");
      return edited(next(), ({ instancesSet }) => {
        const address = block.replace("/64", (16 + this.primaryAddresses.size).toString(16));
        this.primaryAddresses.set(itemsOf(instancesSet)[0].instanceId, address);
      });
    },

    DescribeInstances: (_, next) => {
      if (this.primaryAddresses.size === 0) return next();
      return edited(next(), ({ reservationSet }) => {
        for (const instance of itemsOf(reservationSet).flatMap((each) =>
          itemsOf(each.instancesSet),
        )) {
          const ipv6Address = this.primaryAddresses.get(instance.instanceId);
          const [primary] = itemsOf(instance.networkInterfaceSet);
          if (ipv6Address && primary)
            primary.ipv6AddressesSet = { item: [{ ipv6Address, isPrimaryIpv6: true }] };
        }
      });
    },
  };
}
