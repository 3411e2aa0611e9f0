import ipaddr from "ipaddr.js";
import { invalid } from "./errors.ts";
import { checkBalancedOnce, membersOf } from "./instance-groups.ts";
import { type Kind, type Request, setLabels, type Write } from "./kind.ts";
import { addressIn } from "./networks.ts";
import { merged, newFingerprint } from "./rules.ts";
import { API, expand, lastOf, parentOf, pathOf, regionOfZone, type State } from "./state.ts";
import { isHealthy } from "./traffic.ts";

const homeOf = (link: string) => parentOf(parentOf(pathOf(link)));

function healthCheckFrom(check: any) {
  const field = `${String(check.type).toLowerCase()}HealthCheck`;
  if (!check[field]) throw invalid("resource.type", check.type, `${field} is required.`);
  const usual = { checkIntervalSec: 5, timeoutSec: 5, healthyThreshold: 2, unhealthyThreshold: 2 };
  const whole = { ...usual, ...check, [field]: { proxyHeader: "NONE", ...check[field] } };
  if (whole.timeoutSec > whole.checkIntervalSec)
    throw invalid("resource.timeoutSec", whole.timeoutSec, "It must not exceed the interval.");
  return whole;
}

const patchHealthCheck: Write = ({ body }, check) => {
  const next = healthCheckFrom(merged(check, body));
  return () => Object.assign(check, next);
};

const healthChecks: Kind = {
  name: "healthCheck",
  iam: { global: "healthChecks", regions: "regionHealthChecks" },
  create: ({ body }) => healthCheckFrom(body),
  writes: { patch: ["update", patchHealthCheck] },
};

function backendFrom({ state, resolve, needs, place, path }: Request, service: any, given: any) {
  needs("instanceGroups.use");
  const { selfLink: group, zone } = resolve("resource.backends", given.group, "instanceGroups");
  const { balancingMode = "UTILIZATION", maxConnections, maxConnectionsPerInstance } = given;
  const wrong = (why: string) => invalid("resource.backends", lastOf(group), why);
  const limited = Boolean(maxConnections ?? maxConnectionsPerInstance);
  if (service.loadBalancingScheme === "INTERNAL") {
    if (balancingMode !== "CONNECTION" || limited) throw wrong("Use CONNECTION, with no limit.");
    if (regionOfZone(zone) !== place) throw wrong("The group is in another region.");
  } else if (balancingMode === "CONNECTION" && !limited) {
    throw wrong("CONNECTION needs a maximum number of connections.");
  }
  const elsewhere = state
    .all("backendServices")
    .flatMap((other) => (pathOf(other.selfLink) === path ? [] : (other.backends ?? [])));
  if (elsewhere.some((other) => other.group === group && other.balancingMode !== balancingMode))
    throw wrong("Another backend service uses this group with another balancing mode.");
  checkBalancedOnce(state, group, membersOf(state, group).keys());
  return { ...given, group, balancingMode };
}

function serviceFrom(request: Request, given: any) {
  const { resolve, needs, scope } = request;
  const service = {
    description: "",
    loadBalancingScheme: "EXTERNAL",
    protocol: "HTTP",
    timeoutSec: 30,
    sessionAffinity: "NONE",
    connectionDraining: { drainingTimeoutSec: 0 },
    ...(scope === "global" && { port: 80, portName: "http", affinityCookieTtlSec: 0 }),
    ...given,
  };
  if (service.loadBalancingScheme === "INTERNAL" && (scope === "global" || service.portName))
    throw invalid("resource.loadBalancingScheme", "INTERNAL", "It is regional, with no port name.");
  if (service.backends && service.healthChecks?.length !== 1)
    throw invalid("resource.healthChecks", "", "Exactly one health check is required.");
  const checks = service.healthChecks?.map((link: string) => {
    const check = resolve("resource.healthChecks", link, "healthChecks");
    needs(check.region ? "regionHealthChecks.useReadOnly" : "healthChecks.useReadOnly");
    return check.selfLink;
  });
  return {
    ...service,
    healthChecks: checks,
    network: service.network && resolve("resource.network", service.network, "networks").selfLink,
    backends: service.backends?.map((backend: any) => backendFrom(request, service, backend)),
    fingerprint: newFingerprint(),
  };
}

const patchService: Write = (request, service) => {
  request.lock(request.body.fingerprint, () => service.fingerprint);
  const next = serviceFrom(request, merged(service, request.body));
  return () => Object.assign(service, next);
};

function getHealth({ state, body, resolve }: Request, service: any) {
  const { selfLink: group } = resolve("resource.group", body.group, "instanceGroups");
  if (!service.backends?.some((backend: any) => backend.group === group))
    throw invalid("resource.group", body.group, "It is not a backend of this service.");
  const healthStatus = [...membersOf(state, group).keys()].map((instance) => ({
    instance,
    healthState: isHealthy(state, service, group, instance) ? "HEALTHY" : "UNHEALTHY",
  }));
  return { kind: "compute#backendServiceGroupHealth", healthStatus };
}

const backendServices: Kind = {
  name: "backendService",
  iam: { global: "backendServices", regions: "regionBackendServices" },
  create: (request) => serviceFrom(request, request.body),
  uses: ({ healthChecks: checks = [], backends = [], network }) => [
    network,
    ...checks,
    ...backends.map(({ group }: any) => group),
  ],
  derived: ({ selfLink }, state) => ({
    usedBy: state
      .all("targetTcpProxies")
      .flatMap((proxy) => (proxy.service === selfLink ? { reference: proxy.selfLink } : [])),
  }),
  writes: { patch: ["update", patchService] },
  reads: { getHealth: ["get", getHealth] },
};

const targetTcpProxies: Kind = {
  name: "targetTcpProxy",
  iam: { global: "targetTcpProxies" },
  create({ body, resolve, needs }) {
    needs("backendServices.use");
    const service = resolve("resource.service", body.service, "backendServices");
    if (service.protocol !== "TCP" && service.protocol !== "SSL")
      throw invalid("resource.service", body.service, "Its protocol must be TCP or SSL.");
    return { proxyHeader: "NONE", ...body, service: service.selfLink };
  },
  uses: ({ service }) => [service],
};

const httpHealthChecks: Kind = {
  name: "httpHealthCheck",
  iam: { global: "httpHealthChecks" },
  create: ({ body }) => body,
};

const targetPools: Kind = {
  name: "targetPool",
  iam: { regions: "targetPools" },
  create: ({ body, resolve, project }) => ({
    ...body,
    // A pool may name VMs that do not exist, and so it keeps those that are deleted.
    instances: body.instances?.map(
      (link: string) => API + expand(project, "resource.instances", link, "instances"),
    ),
    healthChecks: body.healthChecks?.map(
      (link: string) => resolve("resource.healthChecks", link, "httpHealthChecks").selfLink,
    ),
  }),
  uses: ({ healthChecks: checks = [] }) => checks,
};

function internalAddress({ state, body, resolve, needs }: Request) {
  needs("subnetworks.use");
  const subnet = resolve("resource.subnetwork", body.subnetwork, "subnetworks");
  const { address = addressIn(state, subnet) } = body;
  if (!ipaddr.parse(address).match(ipaddr.parseCIDR(subnet.ipCidrRange)))
    throw invalid("resource.address", address, "It is outside the range of the subnetwork.");
  const same = (other: any) => other.subnetwork === subnet.selfLink && other.address === address;
  if (state.all("addresses").some(same)) throw invalid("resource.address", address, "It is taken.");
  return { address, subnetwork: subnet.selfLink };
}

const rulesAt = (state: State, { selfLink }: any) =>
  state.all("forwardingRules").filter((rule) => rule[RESERVATION] === selfLink);

/** On a forwarding rule, and never sent: the address that it holds. Tests may give several one IP. */
const RESERVATION = Symbol("reservation");

const addresses: Kind = {
  name: "address",
  iam: { global: "globalAddresses", regions: "addresses" },
  create(request) {
    const { state, body } = request;
    const { labels: _ignored, addressType = "EXTERNAL", ...given } = body;
    if (addressType === "EXTERNAL" && body.address)
      throw invalid("resource.address", body.address, "It is not allocated to the project.");
    const reserved =
      addressType === "INTERNAL"
        ? internalAddress(request)
        : { address: `203.0.113.${1 + (state.nextSerial() % 254)}` };
    const { balancerAddress: chosen } = state;
    return {
      description: "",
      networkTier: "PREMIUM",
      ...given,
      ...reserved,
      ...(chosen && { address: typeof chosen === "string" ? chosen : chosen(body.name) }),
      addressType,
      labelFingerprint: newFingerprint(),
    };
  },
  uses: ({ subnetwork }) => [subnetwork],
  derived(address, state) {
    const users = rulesAt(state, address).map(({ selfLink }) => selfLink);
    return { users, status: users.length > 0 ? "IN_USE" : "RESERVED" };
  },
  writes: { setLabels: ["setLabels", setLabels] },
};

function passthroughRule({ body, resolve, needs }: Request) {
  needs("regionBackendServices.use", "addresses.useInternal", "subnetworks.use");
  if (body.portRange || !(body.ports?.length <= 5))
    throw invalid("resource.ports", body.ports, "Give one to five ports, and no range.");
  const service = resolve("resource.backendService", body.backendService, "backendServices");
  const subnet = resolve("resource.subnetwork", body.subnetwork, "subnetworks");
  return { backendService: service.selfLink, subnetwork: subnet.selfLink, network: subnet.network };
}

function proxyRule({ body, resolve, needs, scope }: Request) {
  if (scope === "regions")
    return { target: resolve("resource.target", body.target, "targetPools").selfLink };
  needs("targetTcpProxies.use", "globalAddresses.use");
  const [first, last = first] = String(body.portRange).split("-");
  if (!Number(first) || first !== last)
    throw invalid("resource.portRange", body.portRange, "A TCP proxy takes exactly one port.");
  const target = resolve("resource.target", body.target, "targetTcpProxies").selfLink;
  return { target, portRange: `${first}-${last}` };
}

const patchRule: Write = ({ body, lock }, rule) => {
  const { allowGlobalAccess = rule.allowGlobalAccess, fingerprint, ...rest } = body;
  if (fingerprint) lock(fingerprint, () => rule.fingerprint);
  // The SDK sends an empty map for labels, which changes nothing in a merge patch.
  for (const [field, value] of Object.entries(rest))
    if (JSON.stringify(value) !== "{}") throw invalid(field, "", "It cannot be patched.");
  return () => Object.assign(rule, { allowGlobalAccess, fingerprint: newFingerprint() });
};

const setTarget: Write = ({ body, resolve }, rule) => {
  const { selfLink } = resolve("target", body.target, "targetTcpProxies");
  return () => (rule.target = selfLink);
};

const forwardingRules: Kind = {
  name: "forwardingRule",
  operationTypes: { setTarget: "SetTarget" },
  iam: { global: "globalForwardingRules", regions: "forwardingRules" },
  create(request) {
    const { state, body, resolve, path } = request;
    const { labels: _ignored, loadBalancingScheme = "EXTERNAL", ...given } = body;
    const reserved = state.list(`${homeOf(path)}/addresses`);
    const address =
      body.IPAddress &&
      (reserved.find((each) => each.address === body.IPAddress) ??
        resolve("resource.IPAddress", body.IPAddress, "addresses"));
    if (
      address &&
      (address.addressType !== loadBalancingScheme || homeOf(address.selfLink) !== homeOf(path))
    )
      throw invalid("resource.IPAddress", body.IPAddress, "It is of another type or scope.");
    const route = (loadBalancingScheme === "INTERNAL" ? passthroughRule : proxyRule)(request);
    return {
      description: "",
      IPProtocol: "TCP",
      networkTier: "PREMIUM",
      ...given,
      ...route,
      loadBalancingScheme,
      IPAddress: address?.address ?? `192.0.2.${1 + (state.nextSerial() % 254)}`,
      [RESERVATION]: address?.selfLink,
      fingerprint: newFingerprint(),
      labelFingerprint: newFingerprint(),
    };
  },
  uses: (rule) => [
    rule.target,
    rule.backendService,
    rule.subnetwork,
    rule.network,
    rule[RESERVATION],
  ],
  writes: {
    setLabels: ["setLabels", setLabels],
    setTarget: ["setTarget", setTarget],
    patch: ["update", patchRule],
  },
};

export const balancing = {
  healthChecks,
  httpHealthChecks,
  targetPools,
  backendServices,
  targetTcpProxies,
  addresses,
  forwardingRules,
};
