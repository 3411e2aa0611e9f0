import {
  attempt,
  isDefaultRoute,
  judgeRouting,
  outboundAccessOf,
  type Result,
  settled,
} from "#provider-sdk";
import type { Instance, RouteTable } from "@aws-sdk/client-ec2";
import { describeRouteTables, inVpc } from "../../client/describe.ts";
import { primaryInterfaceOf } from "../../client/instances.ts";
import { type ClusterContext, lastPlacement } from "../../context.ts";
import { ROLE_TAG, tagOf } from "../../ownership/tags.ts";
import { tableOf } from "./unmanaged.ts";

function obstacleInPublicSubnet(instance: Instance): string | undefined {
  const { SubnetId, PublicIpAddress, PrivateIpAddress } = instance;
  // One with only IPv6 needs no other address.
  if (!PrivateIpAddress || primaryInterfaceOf(instance)?.Association?.CarrierIp) return undefined;
  const why = "it leads to an internet gateway, which serves only instances with a public address";
  return PublicIpAddress ? undefined : `${SubnetId} (${why})`;
}

function obstacleOf(instance: Instance, tables: RouteTable[]): string | undefined {
  const table = tableOf(instance, tables);
  if (!table) return undefined;
  const routes = (table.Routes ?? []).filter(
    ({ DestinationCidrBlock: ipv4, DestinationIpv6CidrBlock: ipv6, State }) =>
      (instance.PrivateIpAddress ? isDefaultRoute(ipv4) : ipv6 === "::/0") && State !== "blackhole",
  );
  if (routes.length === 0) {
    return `${instance.SubnetId} (${table.RouteTableId} has no working default route)`;
  }
  const direct = routes.every(({ GatewayId }) => GatewayId?.startsWith("igw-"));
  return direct ? obstacleInPublicSubnet(instance) : undefined;
}

/** All of `instances` are in one VPC. */
export async function checkOutboundAccess(
  ctx: ClusterContext,
  instances: Instance[],
): Promise<Result> {
  const { aws, cluster } = ctx;
  const running = instances.filter(({ State }) => State?.Name === "running");
  const vpcId = running[0]?.VpcId;
  if (!vpcId) return settled();

  // The cluster's reconciles keep the routes of its own subnets, so their role says enough.
  const own = cluster.external ? [] : (await lastPlacement(ctx)).subnets;
  const roleOf = (instance: Instance): string | undefined =>
    tagOf(
      own.find(({ SubnetId }) => SubnetId === instance.SubnetId),
      ROLE_TAG,
    );
  if (running.every(roleOf)) {
    const inPublic = running.filter((instance) => roleOf(instance) === "public");
    return outboundAccessOf(inPublic.map(obstacleInPublicSubnet));
  }

  return judgeRouting(cluster.poll, async (maxAgeMs) => {
    const { value: tables, error } = await aws.lookUp(["route tables", vpcId], maxAgeMs, () =>
      attempt(describeRouteTables(aws.ec2, [inVpc(vpcId)])),
    );
    return error ?? outboundAccessOf(running.map((instance) => obstacleOf(instance, tables)));
  });
}
