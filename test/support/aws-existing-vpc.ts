import type { AwsAccount } from "../sandbox/aws/account.ts";

/** A VPC of the user's own, with a private and a public subnet in one zone and a group to spare. */
export async function existingVpc({ ec2 }: AwsAccount, prefix = "172.20", maskBits = 24) {
  const VpcId = (await ec2.createVpc({ CidrBlock: `${prefix}.0.0/16` })).Vpc!.VpcId!;
  const subnet = async (index: number) => {
    const CidrBlock = `${prefix}.${index * 2 ** (24 - maskBits)}.0/${maskBits}`;
    const input = { VpcId, CidrBlock, AvailabilityZone: "us-east-1b" };
    return (await ec2.createSubnet(input)).Subnet!.SubnetId!;
  };
  const [inner, outer] = [await subnet(0), await subnet(1)];
  const { InternetGatewayId } = (await ec2.createInternetGateway()).InternetGateway!;
  await ec2.attachInternetGateway({ VpcId, InternetGatewayId });
  const { RouteTableId } = (await ec2.createRouteTable({ VpcId })).RouteTable!;
  await ec2.createRoute({
    RouteTableId,
    DestinationCidrBlock: "0.0.0.0/0",
    GatewayId: InternetGatewayId,
  });
  await ec2.associateRouteTable({ RouteTableId, SubnetId: outer });
  const group = (await ec2.createSecurityGroup({ VpcId, GroupName: "theirs", Description: "x" }))
    .GroupId!;

  const inVpc = { Filters: [{ Name: "vpc-id", Values: [VpcId] }] };
  return {
    VpcId,
    inner,
    outer,
    group,
    network: { vpc: { id: VpcId }, subnets: [{ id: inner }, { id: outer }] },
    /** Gives the private subnet a way out. */
    addNat: async () => {
      const { AllocationId } = await ec2.allocateAddress({ Domain: "vpc" });
      const { NatGateway } = await ec2.createNatGateway({ SubnetId: outer, AllocationId });
      const { NatGatewayId } = NatGateway!;
      const table = {
        RouteTableId: (await ec2.createRouteTable({ VpcId })).RouteTable!.RouteTableId,
      };
      await ec2.createRoute({ ...table, DestinationCidrBlock: "0.0.0.0/0", NatGatewayId });
      await ec2.associateRouteTable({ ...table, SubnetId: inner });
    },
    /** Every field of the VPC and of all that is in it. */
    describe: async () => [
      (await ec2.describeVpcs(inVpc)).Vpcs,
      (await ec2.describeVpcAttribute({ VpcId, Attribute: "enableDnsHostnames" }))
        .EnableDnsHostnames,
      (await ec2.describeSubnets(inVpc)).Subnets,
      (await ec2.describeRouteTables(inVpc)).RouteTables,
      (await ec2.describeSecurityGroups(inVpc)).SecurityGroups,
      (await ec2.describeNetworkInterfaces(inVpc)).NetworkInterfaces,
      (await ec2.describeInternetGateways()).InternetGateways,
    ],
  };
}
