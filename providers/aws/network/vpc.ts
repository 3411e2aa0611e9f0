import {
  AttachInternetGatewayCommand,
  CreateInternetGatewayCommand,
  CreateSubnetCommand,
  CreateVpcCommand,
  ModifySubnetAttributeCommand,
  ModifyVpcAttributeCommand,
} from "@aws-sdk/client-ec2";
import type { Step } from "../../../src/cloud/plan.ts";
import { withKey } from "../tags.ts";
import { type Blueprint, ensure } from "./blueprint.ts";
import { type PlannedSubnet, subnetKey, vpcBlockOf } from "./layout.ts";

export const VPC = "vpc";
export const GATEWAY = "gateway";
export const GATEWAY_ATTACHED = "gateway/attachment";

export function planVpc(blueprint: Blueprint): Step[] {
  const { site, network } = blueprint;
  const { ec2 } = site.aws;
  const name = `${site.cluster.name}-vpc`;
  const CidrBlock = vpcBlockOf(site.spec.network);
  const label = { key: VPC, name, role: "common", own: site.spec.network?.vpc?.tags };
  const steps = ensure(blueprint, network.vpc, label, {
    summary: `create VPC ${name} (${CidrBlock})`,
    action: "ec2:CreateVpc",
    creates: "blind",
    type: "vpc",
    async send(tags) {
      const { Vpc } = await ec2.send(new CreateVpcCommand({ ...tags, CidrBlock }));
      return { id: Vpc?.VpcId };
    },
  });
  if (!network.dnsHostnames) {
    steps.push({
      key: "vpc/dns-hostnames",
      needs: [VPC],
      summary: `turn on DNS hostnames in ${name}`,
      action: "ec2:ModifyVpcAttribute",
      async apply({ idOf }) {
        const input = { VpcId: idOf(VPC), EnableDnsHostnames: { Value: true } };
        await ec2.send(new ModifyVpcAttributeCommand(input));
      },
    });
  }
  return steps;
}

export function planSubnet(blueprint: Blueprint, subnet: PlannedSubnet): Step[] {
  const { site, network } = blueprint;
  const { ec2 } = site.aws;
  const { id: name, cidrBlock: CidrBlock, availabilityZone: AvailabilityZone } = subnet;
  const { isPublic = false } = subnet;
  const key = subnetKey(subnet);
  const existing = withKey(network.subnets, key);
  const label = {
    key,
    name,
    role: isPublic ? "public" : "private",
    forCloudController: true,
    own: { ...subnet.tags, [`kubernetes.io/role/${isPublic ? "elb" : "internal-elb"}`]: "1" },
  };
  const steps = ensure(blueprint, existing, label, {
    needs: [VPC],
    summary: `create subnet ${name} (${CidrBlock})`,
    action: "ec2:CreateSubnet",
    creates: "deduplicated",
    type: "subnet",
    async send(tags, { idOf }) {
      const input = { ...tags, VpcId: idOf(VPC), CidrBlock, AvailabilityZone };
      return { id: (await ec2.send(new CreateSubnetCommand(input))).Subnet?.SubnetId };
    },
  });
  if ((existing?.MapPublicIpOnLaunch ?? false) !== isPublic) {
    steps.push({
      key: `${key}/public-ips`,
      needs: [key],
      summary: `turn ${isPublic ? "on" : "off"} public addresses in subnet ${name}`,
      action: "ec2:ModifySubnetAttribute",
      async apply({ idOf }) {
        const input = { SubnetId: idOf(key), MapPublicIpOnLaunch: { Value: isPublic } };
        await ec2.send(new ModifySubnetAttributeCommand(input));
      },
    });
  }
  return steps;
}

export function planGateway(blueprint: Blueprint): Step[] {
  const { site, network } = blueprint;
  const { ec2 } = site.aws;
  const name = `${site.cluster.name}-igw`;
  const existing = withKey(network.gateways, GATEWAY);
  const label = { key: GATEWAY, name, role: "common" };
  const steps = ensure(blueprint, existing, label, {
    needs: [VPC],
    summary: `create internet gateway ${name}`,
    action: "ec2:CreateInternetGateway",
    creates: "blind",
    type: "internet-gateway",
    async send(tags) {
      const { InternetGateway } = await ec2.send(new CreateInternetGatewayCommand(tags));
      return { id: InternetGateway?.InternetGatewayId };
    },
  });
  if (!existing?.Attachments?.length) {
    steps.push({
      key: GATEWAY_ATTACHED,
      needs: [VPC, GATEWAY],
      summary: `attach internet gateway ${name}`,
      action: "ec2:AttachInternetGateway",
      async apply({ idOf }) {
        const input = { InternetGatewayId: idOf(GATEWAY), VpcId: idOf(VPC) };
        await ec2.send(new AttachInternetGatewayCommand(input));
      },
    });
  }
  return steps;
}
