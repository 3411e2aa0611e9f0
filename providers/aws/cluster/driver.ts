import type { Ids, Step } from "../../../src/cloud/plan.ts";
import type { ClusterFacts, Observation } from "../../../src/cloud/provider.ts";
import { outcomeOfHalt } from "../../../src/runtime/outcome.ts";
import type { NetworkSpec } from "../api/network.ts";
import {
  BALANCER,
  type Front,
  planFrontRemoval,
  readFront,
  TARGET_GROUP,
} from "../balancer/inventory.ts";
import { isBalancerHost } from "../balancer/names.ts";
import { isActive, planFront } from "../balancer/plan.ts";
import type { Blueprint } from "../network/blueprint.ts";
import { API_SERVER_PORT, GROUP_ROLES, groupKey } from "../network/ingress.ts";
import { idsOf, type Network, readNetwork, resourcesOf } from "../network/inventory.ts";
import {
  layoutOf,
  natHosts,
  natKey,
  onePerZone,
  routeTableKey,
  subnetKey,
} from "../network/layout.ts";
import { failedNatTokens, planNat } from "../network/nat.ts";
import { planRouting } from "../network/routes.ts";
import { planSecurityGroups } from "../network/security-groups.ts";
import { planTeardown } from "../network/teardown.ts";
import { GATEWAY, planGateway, planSubnet, planVpc } from "../network/vpc.ts";
import type { Site } from "../site.ts";
import { rememberUserTags, withKey } from "../tags.ts";
import { checkBuildable } from "./checks.ts";
import { planLeftovers } from "./leftovers.ts";

export async function observeCluster(
  site: Site,
): Promise<Observation<ClusterFacts, "present" | "absent">> {
  const { spec, cluster } = site;
  const { host, port: published } = spec.controlPlaneEndpoint ?? {};
  // Once the balancer's endpoint is out, its port is what every node dials.
  const port = (isBalancerHost(host) && published) || (cluster.apiServerPort ?? API_SERVER_PORT);
  const [network, front, layoutOrWhyNot] = await Promise.all([
    readNetwork(site),
    readFront(site, port),
    // A spec that cannot be laid out must still be deletable.
    layoutOf(site).catch(outcomeOfHalt),
  ]);
  const ids: Ids = {
    ...idsOf(site, network),
    [BALANCER]: front.balancer?.LoadBalancerArn,
    [TARGET_GROUP]: front.targetGroup?.TargetGroupArn,
  };
  const layout = Array.isArray(layoutOrWhyNot) ? layoutOrWhyNot : [];
  const blueprint = { site, network, ids, layout, port };

  const userTags = [
    spec.additionalTags,
    spec.network?.vpc?.tags,
    ...layout.map(({ tags }) => tags),
  ];
  const resources = resourcesOf(site, network).map(([, resource]) => resource);
  resources.push(...[front.balancer, front.targetGroup, front.listener].filter((part) => !!part));
  return {
    facts: factsOf(blueprint, front),
    ids,
    failedTokens: failedNatTokens(network),
    record: {
      spec: { network: recordOf(blueprint) },
      annotations: rememberUserTags(cluster.object, userTags, resources),
    },
    status: { networkStatus: statusOf(network, front) },
    async plan(want) {
      if (want === "absent") {
        const tenants = [...planFrontRemoval(site, front), ...(await planLeftovers(site))];
        return planTeardown(site, network, tenants);
      }
      if (!Array.isArray(layoutOrWhyNot)) return [{ key: "layout", hold: layoutOrWhyNot }];
      await checkBuildable(blueprint, front);
      return planBuild(blueprint, front);
    },
  };
}

function planBuild(blueprint: Blueprint, front: Front): Step[] {
  const { layout } = blueprint;
  return [
    ...planVpc(blueprint),
    ...layout.flatMap((subnet) => planSubnet(blueprint, subnet)),
    ...planGateway(blueprint),
    ...natHosts(layout).flatMap((host) => planNat(blueprint, host)),
    ...layout.flatMap((subnet) => planRouting(blueprint, subnet)),
    ...planSecurityGroups(blueprint),
    ...planFront(blueprint, front),
  ];
}

function factsOf({ layout, ids, port }: Blueprint, front: Front): ClusterFacts {
  const served = new Set(front.balancer?.AvailabilityZones?.map(({ ZoneName }) => ZoneName));
  const host = front.balancer?.DNSName;
  return {
    endpoint: host && isActive(front) ? { host, port } : undefined,
    domains: onePerZone(layout, false)
      .filter((subnet) => ids[subnetKey(subnet)] !== undefined)
      .map(({ availabilityZone: name }) => ({ name, controlPlane: served.has(name) })),
  };
}

/** What CAPA writes back into the spec, which other tools have come to read. */
function recordOf({ site, network: { vpc }, ids, layout }: Blueprint): NetworkSpec | undefined {
  if (!vpc) return undefined;
  const hosts = natHosts(layout);
  const subnets = layout.map((subnet) => ({
    ...subnet,
    resourceID: ids[subnetKey(subnet)],
    routeTableId: ids[routeTableKey(subnet)],
    natGatewayId: hosts.includes(subnet) ? ids[natKey(subnet.availabilityZone)] : undefined,
  }));
  const cidrBlock = site.spec.network?.vpc?.cidrBlock || vpc.CidrBlock;
  return {
    vpc: { id: vpc.VpcId, cidrBlock, internetGatewayId: ids[GATEWAY] },
    subnets: subnets.length > 0 ? subnets : undefined,
  };
}

function statusOf({ groups, addresses }: Network, { balancer }: Front): object {
  const securityGroups = GROUP_ROLES.flatMap((role) => {
    const group = withKey(groups, groupKey(role));
    return group ? [[role, { id: group.GroupId, name: group.GroupName }] as const] : [];
  });
  return {
    securityGroups: Object.fromEntries(securityGroups),
    natGatewaysIPs: addresses.map(({ PublicIp }) => PublicIp!).toSorted(),
    apiServerElb: balancer && {
      arn: balancer.LoadBalancerArn,
      name: balancer.LoadBalancerName,
      dnsName: balancer.DNSName,
      scheme: balancer.Scheme,
      loadBalancerType: "nlb",
    },
  };
}
