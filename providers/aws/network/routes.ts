import {
  AssociateRouteTableCommand,
  CreateRouteCommand,
  CreateRouteTableCommand,
  ReplaceRouteCommand,
  ReplaceRouteTableAssociationCommand,
  type RouteTable,
} from "@aws-sdk/client-ec2";
import type { Step } from "../../../src/cloud/plan.ts";
import { type Blueprint, ensure } from "./blueprint.ts";
import { natKey, type PlannedSubnet, routeTableKey, subnetKey } from "./layout.ts";
import { GATEWAY, GATEWAY_ATTACHED, VPC } from "./vpc.ts";

export const ANYWHERE = "0.0.0.0/0";

/** A subnet's own route table. Of its routes only the default one is ours. */
export function planRouting(blueprint: Blueprint, subnet: PlannedSubnet): Step[] {
  const { site, network, ids } = blueprint;
  const key = routeTableKey(subnet);
  const table = network.routeTables.find(({ RouteTableId }) => RouteTableId === ids[key]);
  const kind = subnet.isPublic ? "public" : "private";
  const name = `${site.cluster.name}-rt-${kind}-${subnet.availabilityZone}`;
  const label = { key, name, role: "common", forCloudController: true };
  return [
    ...ensure(blueprint, table, label, {
      needs: [VPC],
      summary: `create route table ${name}`,
      action: "ec2:CreateRouteTable",
      creates: "deduplicated",
      type: "route-table",
      async send(tags, { idOf, token }) {
        const command = new CreateRouteTableCommand({
          ...tags,
          VpcId: idOf(VPC),
          ClientToken: token,
        });
        return { id: (await site.aws.ec2.send(command)).RouteTable?.RouteTableId };
      },
    }),
    ...planDefaultRoute(blueprint, subnet, table),
    ...planAssociation(blueprint, subnet),
  ];
}

function planDefaultRoute(
  { site, ids }: Blueprint,
  subnet: PlannedSubnet,
  table: RouteTable | undefined,
): Step[] {
  const { ec2 } = site.aws;
  const key = routeTableKey(subnet);
  const field = subnet.isPublic ? "GatewayId" : "NatGatewayId";
  const exit = subnet.isPublic ? GATEWAY : natKey(subnet.availabilityZone);
  const route = table?.Routes?.find(
    ({ DestinationCidrBlock }) => DestinationCidrBlock === ANYWHERE,
  );
  if (ids[exit] !== undefined && route?.[field] === ids[exit]) return [];
  return [
    {
      key: `${key}/default-route`,
      needs: [key, exit, GATEWAY_ATTACHED],
      summary: `route subnet ${subnet.id} through its ${subnet.isPublic ? "internet" : "NAT"} gateway`,
      action: route ? "ec2:ReplaceRoute" : "ec2:CreateRoute",
      async apply({ idOf }) {
        const input = {
          RouteTableId: idOf(key),
          DestinationCidrBlock: ANYWHERE,
          [field]: idOf(exit),
        };
        if (route) await ec2.send(new ReplaceRouteCommand(input));
        else await ec2.send(new CreateRouteCommand(input));
      },
    },
  ];
}

function planAssociation({ site, network, ids }: Blueprint, subnet: PlannedSubnet): Step[] {
  const { ec2 } = site.aws;
  const key = routeTableKey(subnet);
  const subnetId = ids[subnetKey(subnet)];
  const current = network.routeTables
    .flatMap(({ Associations = [] }) => Associations)
    .find(({ SubnetId }) => subnetId !== undefined && SubnetId === subnetId);
  if (current && current.RouteTableId === ids[key]) return [];
  return [
    {
      key: `${key}/association`,
      needs: [key, subnetKey(subnet)],
      summary: `give subnet ${subnet.id} its route table`,
      action: current ? "ec2:ReplaceRouteTableAssociation" : "ec2:AssociateRouteTable",
      async apply({ idOf }) {
        const RouteTableId = idOf(key);
        if (current) {
          const AssociationId = current.RouteTableAssociationId;
          await ec2.send(new ReplaceRouteTableAssociationCommand({ RouteTableId, AssociationId }));
        } else {
          const SubnetId = idOf(subnetKey(subnet));
          await ec2.send(new AssociateRouteTableCommand({ RouteTableId, SubnetId }));
        }
      },
    },
  ];
}
