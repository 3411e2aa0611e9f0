import ipaddr from "ipaddr.js";
import { REGIONS } from "./catalog.ts";
import { invalid, quotaExceeded } from "./errors.ts";
import type { Kind, Request, Write } from "./kind.ts";
import { checkName, checkTags, merged, newFingerprint } from "./rules.ts";
import { parentOf, pathOf, type State } from "./state.ts";

export const subnetsOf = (state: State, network: string) =>
  state.all("subnetworks").filter((subnet) => subnet.network === network);

/** The subnets that an auto-mode network made, and takes with it. */
const isAutomatic = (subnet: any, state: State) => {
  const network = state.find(subnet.network);
  return network?.autoCreateSubnetworks && network.name === subnet.name;
};

export function addressIn(state: State, subnet: any) {
  const [base, prefix] = ipaddr.IPv4.parseCIDR(subnet.ipCidrRange);
  const offset = 2 + (state.nextSerial() % (2 ** (32 - prefix) - 4));
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(Buffer.from(base.octets).readUInt32BE() + offset);
  return bytes.join(".");
}

const patchNetwork: Write = ({ body }, network) => {
  const { enableUlaInternalIpv6, ...rest } = body;
  for (const field of Object.keys(rest)) throw invalid(field, "", "Its change is not emulated.");
  return () => Object.assign(network, { enableUlaInternalIpv6 });
};

const networks: Kind = {
  name: "network",
  iam: { global: "networks" },
  create({ body }) {
    if (body.autoCreateSubnetworks === undefined)
      throw invalid("resource.autoCreateSubnetworks", "", "Legacy networks cannot be created.");
    if (body.mtu < 1300 || body.mtu > 8896) throw invalid("resource.mtu", body.mtu, "Bad MTU.");
    return {
      routingConfig: { routingMode: "REGIONAL" },
      networkFirewallPolicyEnforcementOrder: "AFTER_CLASSIC_FIREWALL",
      ...body,
    };
  },
  created(state, network) {
    const { NETWORKS: limit = Infinity } = state.quotas;
    if (state.list(parentOf(pathOf(network.selfLink))).length > limit)
      throw quotaExceeded("NETWORKS", limit);
    if (!network.autoCreateSubnetworks) return;
    const project = pathOf(network.selfLink).split("/")[1];
    for (const [region, { autoRange }] of Object.entries(REGIONS)) {
      const path = `projects/${project}/regions/${region}/subnetworks/${network.name}`;
      const fields = { network: network.selfLink, ipCidrRange: autoRange };
      state.add(path, "subnetwork", { ...subnetDefaults(), ...fields });
    }
  },
  deleted(state, network) {
    for (const subnet of subnetsOf(state, network.selfLink)) state.remove(subnet.selfLink);
  },
  derived: (network, state) => ({
    selfLinkWithId: `${parentOf(network.selfLink)}/${network.id}`,
    subnetworks: subnetsOf(state, network.selfLink).map(({ selfLink }) => selfLink),
  }),
  writes: { patch: ["update", patchNetwork] },
};

const subnetDefaults = () => ({
  purpose: "PRIVATE",
  stackType: "IPV4_ONLY",
  privateIpGoogleAccess: false,
  fingerprint: newFingerprint(),
});

const rangesOf = (subnet: any): string[] =>
  [subnet, ...(subnet.secondaryIpRanges ?? [])].map(({ ipCidrRange }) => ipCidrRange);

function checkSubnet({ state, path }: Request, subnet: any) {
  const others = subnetsOf(state, subnet.network).filter((each) => pathOf(each.selfLink) !== path);
  const taken = others.filter(({ stackType }) => stackType !== "IPV6_ONLY").flatMap(rangesOf);
  for (const range of subnet.stackType === "IPV6_ONLY" ? [] : rangesOf(subnet)) {
    if (!ipaddr.IPv4.isValidCIDR(range ?? ""))
      throw invalid("resource.ipCidrRange", range, "Must be a CIDR address range.");
    const [start, prefix] = ipaddr.IPv4.parseCIDR(range);
    const clash = taken.find((other) => {
      const [otherStart, otherPrefix] = ipaddr.IPv4.parseCIDR(other);
      return start.match(otherStart, Math.min(prefix, otherPrefix));
    });
    if (clash) throw invalid("resource.ipCidrRange", range, `It conflicts with ${clash}.`);
    taken.push(range);
  }
  for (const { rangeName } of subnet.secondaryIpRanges ?? [])
    checkName("resource.secondaryIpRanges.rangeName", rangeName);
  if (subnet.stackType !== "IPV4_ONLY" && !subnet.ipv6AccessType)
    throw invalid("resource.ipv6AccessType", "", "It is required for a subnet with IPv6.");
  if (subnet.stackType === "IPV4_ONLY") return;
  const network = state.get(subnet.network);
  if (network.autoCreateSubnetworks)
    throw invalid("resource.stackType", subnet.stackType, "It needs a custom-mode network.");
  if (subnet.ipv6AccessType === "INTERNAL" && !network.enableUlaInternalIpv6)
    throw invalid("resource.ipv6AccessType", "INTERNAL", "The network has no internal IPv6 range.");
}

const subnetworks: Kind = {
  name: "subnetwork",
  iam: { regions: "subnetworks" },
  create(request) {
    const { body, resolve, needs } = request;
    needs("networks.updatePolicy");
    const network = resolve("resource.network", body.network, "networks").selfLink;
    const subnet = { ...subnetDefaults(), ...body, network };
    if (subnet.purpose === "PRIVATE_RFC_1918") subnet.purpose = "PRIVATE";
    checkSubnet(request, subnet);
    return subnet;
  },
  uses: (subnet, state) => (isAutomatic(subnet, state) ? [] : [subnet.network]),
  writes: {
    patch: [
      "update",
      (request, subnet) => {
        const { fingerprint, ...changes } = request.body;
        request.lock(fingerprint, () => subnet.fingerprint);
        // The access type is given with the stack type that first needs it.
        if (Object.keys(changes).filter((field) => field !== "ipv6AccessType").length > 1)
          throw invalid("resource", "", "Only one field can be changed in a request.");
        const next = { ...merged(subnet, changes), fingerprint: newFingerprint() };
        checkSubnet(request, next);
        return () => Object.assign(subnet, next);
      },
    ],
    setPrivateIpGoogleAccess: [
      "setPrivateIpGoogleAccess",
      ({ body }, subnet) =>
        () =>
          Object.assign(subnet, body, { fingerprint: newFingerprint() }),
    ],
  },
};

function routerFrom({ resolve, needs }: Request, router: any) {
  needs("networks.updatePolicy");
  const nats = router.nats?.map((nat: any) => {
    checkName("resource.nats.name", nat.name);
    if (!nat.natIpAllocateOption || !nat.sourceSubnetworkIpRangesToNat)
      throw invalid("resource.nats", nat.name, "Its addresses and its sources are required.");
    return { type: "PUBLIC", endpointTypes: ["ENDPOINT_TYPE_VM"], ...nat };
  });
  const network = resolve("resource.network", router.network, "networks").selfLink;
  return { ...router, network, nats };
}

const patchRouter: Write = (request, router) => {
  const next = routerFrom(request, merged(router, request.body));
  return () => Object.assign(router, next);
};

const routers: Kind = {
  name: "router",
  iam: { regions: "routers" },
  create: (request) => routerFrom(request, request.body),
  uses: ({ network }) => [network],
  writes: { patch: ["update", patchRouter] },
};

function firewallFrom({ body, resolve, needs }: Request) {
  needs("networks.updatePolicy");
  const { allowed, denied, sourceRanges, sourceTags, targetTags, destinationRanges } = body;
  const { direction = "INGRESS" } = body;
  if (!allowed === !denied)
    throw invalid("resource.allowed", "", "Exactly one of allowed or denied must be specified.");
  for (const { IPProtocol, ports } of allowed ?? denied) {
    if (!/^(tcp|udp|icmp|esp|ah|ipip|sctp|all|\d+)$/i.test(IPProtocol))
      throw invalid("resource.allowed.IPProtocol", IPProtocol, "Unknown protocol.");
    if (ports && !/^(tcp|udp|sctp)$/i.test(IPProtocol))
      throw invalid("resource.allowed.ports", ports, "Ports need TCP, UDP or SCTP.");
  }
  if (direction === "EGRESS" && sourceTags)
    throw invalid("resource.sourceTags", sourceTags, "Not allowed on an egress rule.");
  checkTags("resource.sourceTags", sourceTags);
  checkTags("resource.targetTags", targetTags);
  const lowered = (rules: any[] | undefined) =>
    rules?.map((rule) => ({ ...rule, IPProtocol: rule.IPProtocol.toLowerCase() }));
  const everywhere = ["0.0.0.0/0"];
  return {
    description: body.description ?? "",
    network: resolve("resource.network", body.network, "networks").selfLink,
    priority: body.priority ?? 1000,
    disabled: body.disabled ?? false,
    logConfig: body.logConfig ?? { enable: false },
    direction,
    allowed: lowered(allowed),
    denied: lowered(denied),
    sourceTags,
    targetTags,
    sourceRanges: sourceRanges ?? (direction === "INGRESS" && !sourceTags ? everywhere : undefined),
    destinationRanges: destinationRanges ?? (direction === "EGRESS" ? everywhere : undefined),
  };
}

const updateFirewall: Write = (request, rule) => {
  const next = firewallFrom(request);
  if (next.direction !== rule.direction || !next.allowed !== !rule.allowed)
    throw invalid("resource.direction", next.direction, "Direction and action cannot be changed.");
  return () => Object.assign(rule, next);
};

const firewalls: Kind = {
  name: "firewall",
  iam: { global: "firewalls" },
  create: firewallFrom,
  uses: ({ network }) => [network],
  writes: { update: ["update", updateFirewall] },
};

/** Static routes only. Those that a network makes for itself also go with it, and are left out. */
const routes: Kind = {
  name: "route",
  iam: { global: "routes" },
  create({ body, resolve, needs }) {
    needs("networks.updatePolicy");
    const network = resolve("resource.network", body.network, "networks").selfLink;
    return { priority: 1000, ...body, network };
  },
  uses: ({ network }) => [network],
};

export const networking = { networks, subnetworks, routers, routes, firewalls };
