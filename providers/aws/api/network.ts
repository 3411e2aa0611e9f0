import { z } from "zod";
import { contains, overlaps, parseCidr } from "../../../src/cloud/cidr.ts";
import type { Finding } from "../../../src/kube/kind.ts";
import {
  fields,
  int64,
  keyedList,
  stringMap,
  strings,
  unsupported,
} from "../../../src/kube/schema.ts";
import {
  checkTags,
  elasticIpPool,
  flag,
  hostnameType,
  type IngressRule,
  ingressRule,
  notImplemented,
  tags,
  text,
  when,
} from "./common.ts";

export const DEFAULT_VPC_CIDR = "10.0.0.0/16";

const recorded = text.describe("Recorded by Keelson.");
const ipamPool = fields({ id: text, name: text, netmaskLength: int64 });

const vpc = fields({
  id: text.describe("Recorded by Keelson. A VPC that it did not create is refused."),
  cidrBlock: text.describe(`From /16 to /28; ${DEFAULT_VPC_CIDR} unless given.`),
  internetGatewayId: recorded,
  tags,
  availabilityZoneUsageLimit: z.int().min(1).default(3).describe("Zones for default subnets."),
  availabilityZoneSelection: z.enum(["Ordered", "Random"]).default("Ordered"),
  subnetSchema: z
    .enum(["PreferPrivate", "PreferPublic"])
    .default("PreferPrivate")
    .describe("Which default subnets are the larger ones."),
  carrierGatewayId: unsupported(text),
  elasticIpPool: unsupported(elasticIpPool, {}),
  emptyRoutesDefaultVPCSecurityGroup: unsupported(flag),
  ipamPool: unsupported(ipamPool),
  ipv6: unsupported(
    fields({ cidrBlock: text, egressOnlyInternetGatewayId: text, ipamPool, poolId: text }),
  ),
  privateDnsHostnameTypeOnLaunch: unsupported(hostnameType, "ip-name"),
  secondaryCidrBlocks: unsupported(z.array(z.object({ ipv4CidrBlock: text.min(1) }))),
});

const subnet = fields(
  {
    id: text.describe("The subnet's name."),
    availabilityZone: text,
    cidrBlock: text,
    isPublic: flag,
    tags,
    resourceID: recorded,
    routeTableId: recorded,
    natGatewayId: recorded,
    ipv6CidrBlock: unsupported(text),
    isIpv6: unsupported(flag),
    parentZoneName: unsupported(text),
    zoneType: unsupported(
      z.enum(["availability-zone", "local-zone", "wavelength-zone"]),
      "availability-zone",
    ),
  },
  "id",
);
export type SubnetSpec = z.infer<typeof subnet>;

export const network = fields({
  vpc,
  subnets: keyedList(subnet, "id").describe("Unless given, a public and a private one per zone."),
  cni: fields({
    cniIngressRules: z.array(
      z.object({ description: text, protocol: text, fromPort: int64, toPort: int64 }),
    ),
  }).describe("Traffic allowed between all nodes; Calico's BGP and IP-in-IP unless given."),
  additionalControlPlaneIngressRules: z.array(ingressRule),
  additionalNodeIngressRules: z.array(ingressRule),
  nodePortIngressRuleCidrBlocks: strings.describe("Who may reach node ports; anyone unless given."),
  securityGroupOverrides: unsupported(stringMap, {}),
});
export type NetworkSpec = z.infer<typeof network>;

function checkBlock(block: string, path: string): Finding[] {
  const cidr = parseCidr(block);
  const fits = cidr && cidr.prefix >= 16 && cidr.prefix <= 28;
  return when(!fits, path, `must be an IPv4 network from /16 to /28, not ${JSON.stringify(block)}`);
}

function checkSubnet(subnets: SubnetSpec[], index: number, vpcBlock: string): Finding[] {
  const { cidrBlock, availabilityZone: zone, isPublic, tags: own } = subnets[index]!;
  const path = `spec.network.subnets[${index}]`;
  if (!cidrBlock) return notImplemented(true, path, "an existing subnet (it has no cidrBlock)");
  const [cidr, whole] = [parseCidr(cidrBlock), parseCidr(vpcBlock)];
  const clash = subnets.slice(0, index).find((other) => {
    const theirs = parseCidr(other.cidrBlock ?? "");
    return cidr && theirs && overlaps(cidr, theirs);
  });
  const hasExit = subnets.some((other) => other.isPublic && other.availabilityZone === zone);
  const at = `${path}.cidrBlock`;
  return [
    ...checkBlock(cidrBlock, at),
    ...when(cidr && whole && !contains(whole, cidr), at, `lies outside the VPC's ${vpcBlock}`),
    ...when(clash, at, `overlaps ${clash?.cidrBlock} of subnet ${clash?.id}`),
    ...when(!zone, `${path}.availabilityZone`, "is required"),
    ...when(
      zone && !isPublic && !hasExit,
      path,
      `needs a public subnet in ${zone} for its NAT gateway`,
    ),
    ...checkTags(own, `${path}.tags`),
  ];
}

function checkSources(blocks: string[] | undefined, path: string): Finding[] {
  return (blocks ?? []).flatMap((block, index) =>
    when(!parseCidr(block), `${path}[${index}]`, "must be an IPv4 network with no host bits set"),
  );
}

export function checkIngressRules(rules: IngressRule[] | undefined, path: string): Finding[] {
  return (rules ?? []).flatMap((rule, index) => {
    const at = `${path}[${index}]`;
    const role = rule.sourceSecurityGroupRoles?.find((each) => /bastion|eks/.test(each));
    return [
      ...checkSources(rule.cidrBlocks, `${at}.cidrBlocks`),
      ...notImplemented(rule.ipv6CidrBlocks?.length, `${at}.ipv6CidrBlocks`, "IPv6"),
      ...notImplemented(role, `${at}.sourceSecurityGroupRoles`, `the ${role} group`),
    ];
  });
}

export function checkNetwork(spec: NetworkSpec = {}): Finding[] {
  const { subnets = [] } = spec;
  const block = spec.vpc?.cidrBlock || DEFAULT_VPC_CIDR;
  const allPublic = subnets.length > 0 && subnets.every(({ isPublic }) => isPublic);
  const path = "spec.network";
  return [
    ...checkBlock(block, `${path}.vpc.cidrBlock`),
    ...checkTags(spec.vpc?.tags, `${path}.vpc.tags`),
    ...subnets.flatMap((_, index) => checkSubnet(subnets, index, block)),
    ...when(allPublic, `${path}.subnets`, "needs at least one private subnet"),
    ...checkSources(spec.nodePortIngressRuleCidrBlocks, `${path}.nodePortIngressRuleCidrBlocks`),
    ...(["additionalControlPlaneIngressRules", "additionalNodeIngressRules"] as const).flatMap(
      (field) => checkIngressRules(spec[field], `${path}.${field}`),
    ),
  ];
}
