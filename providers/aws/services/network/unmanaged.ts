import { refuse, unlessBrief } from "#provider-sdk";
import type { RouteTable, Subnet } from "@aws-sdk/client-ec2";
import { canonicalIpv6, ipv6BlockOf } from "../../api/ipv6.ts";
import type { SubnetSpec } from "../../api/network.ts";
import { describeRouteTables, describeSubnets, exactly, inVpc } from "../../client/describe.ts";
import type { ClusterContext } from "../../context.ts";

/** Subnets that somebody else made. Nothing is ever written to them, not even a tag. */

export type PlacedSubnet = Subnet & { isPublic: boolean; routeTableId?: string };

const MAX_AGE_MS = 2 * 60_000;

function idOf({ id, resourceID }: SubnetSpec): string | undefined {
  return resourceID || (/^subnet-[0-9a-f]+$/.test(id) ? id : undefined);
}

const blockOf = (subnet: Subnet): string | undefined => subnet.CidrBlock || ipv6BlockOf(subnet);

function wantedBlockOf({ cidrBlock, ipv6CidrBlock = "" }: SubnetSpec): string | undefined {
  return cidrBlock || canonicalIpv6(ipv6CidrBlock);
}

export function tableOf(
  { SubnetId, VpcId }: Pick<Subnet, "SubnetId" | "VpcId">,
  tables: RouteTable[],
): RouteTable | undefined {
  return (
    tables.find(({ Associations }) => Associations?.some((each) => each.SubnetId === SubnetId)) ??
    tables.find((table) => table.VpcId === VpcId && table.Associations?.some(({ Main }) => Main))
  );
}

async function read({ aws: { ec2, region }, spec }: ClusterContext): Promise<PlacedSubnet[]> {
  const { vpc, subnets: given = [] } = spec.network ?? {};
  if (given.length === 0) {
    refuse(
      "InvalidSpec",
      "spec.network.subnets must list the subnets to use in an existing VPC",
      "spec.network.subnets",
    );
  }
  // An externally managed cluster may name its subnets alone.
  const filter = vpc?.id
    ? inVpc(vpc.id)
    : exactly("subnet-id", ...given.map((each) => idOf(each) ?? each.id));
  const listed = await describeSubnets(ec2, [filter]);

  const found: Subnet[] = [];
  for (const [index, subnet] of given.entries()) {
    const [id, path] = [idOf(subnet), `spec.network.subnets[${index}]`];
    const match = listed.find((each) =>
      id ? each.SubnetId === id : blockOf(each) === wantedBlockOf(subnet),
    );
    if (!match) {
      const [stray] = id ? await describeSubnets(ec2, [exactly("subnet-id", id)]) : [];
      if (stray)
        refuse("InvalidSpec", `${path}: ${id} is in ${stray.VpcId}, not in ${vpc?.id}`, path);
      const what = id ?? wantedBlockOf(subnet) ?? subnet.id;
      refuse("InvalidSpec", `${path}: ${vpc?.id ?? region} has no subnet ${what}`, path);
    }
    found.push(match);
  }

  const tables = await describeRouteTables(ec2, [inVpc(found[0]!.VpcId!)]);
  return found.map((subnet, index) => {
    const table = tableOf(subnet, tables);
    const routed = table?.Routes?.some(
      ({ GatewayId, CarrierGatewayId }) => GatewayId?.startsWith("igw-") || CarrierGatewayId,
    );
    const isPublic = Boolean(given[index]!.isPublic || routed);
    return { ...subnet, isPublic, routeTableId: table?.RouteTableId };
  });
}

/** One for each entry of the spec, in its order. */
export function unmanagedSubnets(ctx: ClusterContext): Promise<PlacedSubnet[]> {
  const { vpc, subnets = [] } = ctx.spec.network ?? {};
  const wanted = subnets.map((each) => [idOf(each) ?? wantedBlockOf(each), Boolean(each.isPublic)]);
  const maxAgeMs = unlessBrief(ctx.cluster.poll, MAX_AGE_MS);
  return ctx.aws.lookUp(["subnets", vpc?.id, wanted], maxAgeMs, () => read(ctx));
}
