import {
  attempt,
  isDefaultRoute,
  judgeRouting,
  outboundAccessOf,
  type Result,
  settled,
} from "#provider-sdk";
import { lastOf, linksTo, refOf, type Resources } from "../../client/resources.ts";
import { CATALOG_MS, type ClusterContext } from "../../context.ts";
import { clusterIdOf } from "../../ownership/owner.ts";
import type { Vm } from "../compute/vm.ts";
import { networkOf } from "../names/network.ts";

type Nat = NonNullable<Resources["routers"]["nats"]>[number];

interface Routing {
  nats: Nat[];
  /** Default routes to an appliance or a tunnel, which need no NAT. */
  customRoutes: Resources["routes"][];
}

/** Undefined where there is nothing to judge. */
async function readRouting(ctx: ClusterContext): Promise<Routing | undefined> {
  const { gce, cluster, spec } = ctx;
  const ref = networkOf(ctx);
  // Every reconcile of the cluster renews this reading, and fixes the NAT of a network of its own.
  const network = await gce.find(ref, CATALOG_MS);
  const allIpv4 = !spec.network?.subnets?.some(({ stackType }) => stackType === "IPV6_ONLY");
  if (!network || (clusterIdOf(network) === cluster.id && allIpv4)) return undefined;
  const { project } = ref;
  const inNetwork = `network eq ".*/global/networks/${ref.name}"`;
  const [routers, routes] = await Promise.all([
    gce.list({ project, region: spec.region, collection: "routers" }, inNetwork),
    gce.list({ project, collection: "routes" }, `(${inNetwork}) (destRange eq "0.0.0.0/[01]")`),
  ]);
  // A default route that is learned or imported is not among those listed.
  const mayLearnRoutes =
    routers.some(({ bgpPeers }) => bgpPeers?.length) ||
    network.peerings?.some(({ importCustomRoutes }) => importCustomRoutes);
  if (mayLearnRoutes) return undefined;
  return {
    nats: routers.flatMap(({ nats }) => nats ?? []),
    customRoutes: routes.filter((each) => isDefaultRoute(each.destRange) && !each.nextHopGateway),
  };
}

function covers(nat: Nat, subnetwork: string | null | undefined): boolean {
  const { type, endpointTypes, sourceSubnetworkIpRangesToNat: sources, subnetworks } = nat;
  const forVms = !endpointTypes?.length || endpointTypes.includes("ENDPOINT_TYPE_VM");
  if (type === "PRIVATE" || !forVms) return false;
  if (sources !== "LIST_OF_SUBNETWORKS") return true;
  return (subnetworks ?? []).some(
    ({ name, sourceIpRangesToNat: ranges }) =>
      linksTo(subnetwork, refOf(name)) &&
      (!ranges?.length || ranges.some((range) => range !== "LIST_OF_SECONDARY_IP_RANGES")),
  );
}

function obstacleOf(vm: Vm, { nats, customRoutes }: Routing): string | undefined {
  const { network, subnetwork, stackType } = vm.networkInterfaces?.[0] ?? {};
  const routed = customRoutes.some(
    ({ tags }) => !tags?.length || tags.some((tag) => vm.tags?.items?.includes(tag)),
  );
  if (stackType === "IPV6_ONLY") {
    const translated = nats.some(({ sourceSubnetworkIpRangesToNat64: sources }) => sources);
    const why = "it has only internal IPv6 addresses, and no Cloud NAT does NAT64";
    return translated ? undefined : `subnet ${lastOf(subnetwork)} (${why})`;
  }
  if (routed || nats.some((nat) => covers(nat, subnetwork))) return undefined;
  const why = "no Cloud NAT covers it, no custom default route applies, and publicIP is not set";
  return `subnet ${lastOf(subnetwork)} of network ${lastOf(network)} (${why})`;
}

function hasExternalAddress(nic: NonNullable<Vm["networkInterfaces"]>[number] = {}): boolean {
  return Boolean(
    (nic.stackType === "IPV6_ONLY" ? nic.ipv6AccessConfigs : nic.accessConfigs)?.length,
  );
}

export async function checkOutboundAccess(ctx: ClusterContext, vms: Vm[]): Promise<Result> {
  const unaddressed = vms.filter(
    ({ status, networkInterfaces }) =>
      status === "RUNNING" && !hasExternalAddress(networkInterfaces?.[0]),
  );
  if (unaddressed.length === 0) return settled();
  const read = ctx.gce.shared(networkOf(ctx), "routing", () => attempt(readRouting(ctx)));
  return judgeRouting(ctx.cluster.poll, async (maxAgeMs) => {
    const { value: routing, error } = await read.get(maxAgeMs);
    if (!routing) return error ?? settled();
    return outboundAccessOf(unaddressed.map((vm) => obstacleOf(vm, routing)));
  });
}
