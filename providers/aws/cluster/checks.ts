import { refuse } from "../../../src/runtime/outcome.ts";
import type { Front } from "../balancer/inventory.ts";
import { isBalancerHost } from "../balancer/names.ts";
import type { Blueprint } from "../network/blueprint.ts";
import { describeVpcs } from "../network/inventory.ts";
import { subnetKey, vpcBlockOf, zonesOf } from "../network/layout.ts";
import { CAPA, exactly, isOwned, withKey } from "../tags.ts";

/** Halts, before anything is made or changed, when the spec and the cloud cannot be reconciled. */
export async function checkBuildable(blueprint: Blueprint, front: Front): Promise<void> {
  await checkVpc(blueprint);
  await checkZones(blueprint);
  checkFront(blueprint, front);
}

async function checkVpc({ site, network: { vpc } }: Blueprint): Promise<void> {
  const { spec, cluster } = site;
  if (vpc) {
    if (vpc.CidrBlock === vpcBlockOf(spec.network) || !spec.network?.vpc?.cidrBlock) return;
    refuse("InvalidSpec", `spec.network.vpc.cidrBlock cannot be changed from ${vpc.CidrBlock}`);
  }
  const recorded = spec.network?.vpc?.id;
  if (recorded) {
    refuse(
      "NetworkLost",
      `spec.network.vpc.id: ${recorded} does not exist, and is never re-created`,
    );
  }
  // The cloud controllers of two clusters with one name would take each other's resources.
  const marked = await describeVpcs(site, [
    exactly(`tag:${CAPA}/cluster/${cluster.name}`, "owned"),
  ]);
  const namesake = marked.find((each) => !isOwned(each, cluster.id));
  if (namesake) {
    const what = `${namesake.VpcId} belongs to another cluster named ${cluster.name}`;
    refuse("NameConflict", `${what}; give this Cluster another name`);
  }
}

async function checkZones({ site, network, layout }: Blueprint): Promise<void> {
  for (const [index, subnet] of layout.entries()) {
    const path = `spec.network.subnets[${index}].availabilityZone`;
    const zone = subnet.availabilityZone;
    const actual = withKey(network.subnets, subnetKey(subnet))?.AvailabilityZone;
    if (actual === zone) continue;
    if (actual) refuse("InvalidSpec", `${path} cannot be changed from ${actual}`);
    const zones = await zonesOf(site.aws);
    if (!zones.includes(zone)) {
      refuse("InvalidSpec", `${path}: ${zone} is not one of ${zones.join(", ")}`);
    }
  }
}

function checkFront({ site: { spec } }: Blueprint, { balancer, namesake }: Front): void {
  const host = spec.controlPlaneEndpoint?.host;
  if (isBalancerHost(host) && host?.toLowerCase() !== balancer?.DNSName?.toLowerCase()) {
    const why = "a new one would have another DNS name, so none is created";
    refuse(
      "BalancerLost",
      `the load balancer of spec.controlPlaneEndpoint ${host} is gone; ${why}`,
    );
  }
  if (namesake) refuse("NameConflict", `${namesake} exists and is not this cluster's`);
  const { scheme = "internet-facing" } = spec.controlPlaneLoadBalancer ?? {};
  if (balancer && balancer.Scheme !== scheme) {
    const path = "spec.controlPlaneLoadBalancer.scheme";
    refuse("InvalidSpec", `${path} cannot be changed from ${balancer.Scheme}`);
  }
}
