import { timeSlice } from "#provider-sdk";
// One by one: the package's root would load some two hundred clients.
import { AddressesClient } from "@google-cloud/compute/build/src/v1/addresses_client.js";
import { BackendServicesClient } from "@google-cloud/compute/build/src/v1/backend_services_client.js";
import { DisksClient } from "@google-cloud/compute/build/src/v1/disks_client.js";
import { FirewallsClient } from "@google-cloud/compute/build/src/v1/firewalls_client.js";
import { ForwardingRulesClient } from "@google-cloud/compute/build/src/v1/forwarding_rules_client.js";
import { GlobalAddressesClient } from "@google-cloud/compute/build/src/v1/global_addresses_client.js";
import { GlobalForwardingRulesClient } from "@google-cloud/compute/build/src/v1/global_forwarding_rules_client.js";
import { GlobalOperationsClient } from "@google-cloud/compute/build/src/v1/global_operations_client.js";
import { HealthChecksClient } from "@google-cloud/compute/build/src/v1/health_checks_client.js";
import { InstanceGroupManagersClient } from "@google-cloud/compute/build/src/v1/instance_group_managers_client.js";
import { InstanceGroupsClient } from "@google-cloud/compute/build/src/v1/instance_groups_client.js";
import { InstanceTemplatesClient } from "@google-cloud/compute/build/src/v1/instance_templates_client.js";
import { InstancesClient } from "@google-cloud/compute/build/src/v1/instances_client.js";
import { MachineTypesClient } from "@google-cloud/compute/build/src/v1/machine_types_client.js";
import { NetworksClient } from "@google-cloud/compute/build/src/v1/networks_client.js";
import { RegionBackendServicesClient } from "@google-cloud/compute/build/src/v1/region_backend_services_client.js";
import { RegionHealthChecksClient } from "@google-cloud/compute/build/src/v1/region_health_checks_client.js";
import { RegionInstanceGroupManagersClient } from "@google-cloud/compute/build/src/v1/region_instance_group_managers_client.js";
import { RegionInstanceTemplatesClient } from "@google-cloud/compute/build/src/v1/region_instance_templates_client.js";
import { RegionOperationsClient } from "@google-cloud/compute/build/src/v1/region_operations_client.js";
import { RegionsClient } from "@google-cloud/compute/build/src/v1/regions_client.js";
import { RoutersClient } from "@google-cloud/compute/build/src/v1/routers_client.js";
import { RoutesClient } from "@google-cloud/compute/build/src/v1/routes_client.js";
import { SubnetworksClient } from "@google-cloud/compute/build/src/v1/subnetworks_client.js";
import { TargetPoolsClient } from "@google-cloud/compute/build/src/v1/target_pools_client.js";
import { TargetTcpProxiesClient } from "@google-cloud/compute/build/src/v1/target_tcp_proxies_client.js";
import { ZoneOperationsClient } from "@google-cloud/compute/build/src/v1/zone_operations_client.js";
import { type gaxios, PassThroughClient } from "google-auth-library";
import gax from "google-gax";
import { HttpHealthChecksClient } from "./http-health-checks.ts";
import type { Collection, Place } from "./resources.ts";
import { agentForUrl } from "./proxy.ts";
import { VmListClient } from "./vm-list.ts";

/** Every method of the SDK has this shape. A list resolves to its items and the next request. */
export type Client = Record<
  string,
  (request: object, options: gax.CallOptions) => Promise<[result: unknown, next?: object | null]>
>;
type ClientClass = new (options: gax.ClientOptions, gaxInstance: typeof gax) => object;

const CLASSES: Record<Collection, Partial<Record<"global" | "region" | "zone", ClientClass>>> = {
  regions: { global: RegionsClient },
  machineTypes: { zone: MachineTypesClient },
  operations: {
    global: GlobalOperationsClient,
    region: RegionOperationsClient,
    zone: ZoneOperationsClient,
  },
  networks: { global: NetworksClient },
  subnetworks: { region: SubnetworksClient },
  routers: { region: RoutersClient },
  routes: { global: RoutesClient },
  firewalls: { global: FirewallsClient },
  addresses: { global: GlobalAddressesClient, region: AddressesClient },
  healthChecks: { global: HealthChecksClient, region: RegionHealthChecksClient },
  httpHealthChecks: { global: HttpHealthChecksClient },
  targetPools: { region: TargetPoolsClient },
  backendServices: { global: BackendServicesClient, region: RegionBackendServicesClient },
  targetTcpProxies: { global: TargetTcpProxiesClient },
  forwardingRules: { global: GlobalForwardingRulesClient, region: ForwardingRulesClient },
  instances: { zone: InstancesClient },
  disks: { zone: DisksClient },
  instanceGroups: { zone: InstanceGroupsClient },
  instanceTemplates: { global: InstanceTemplatesClient, region: RegionInstanceTemplatesClient },
  instanceGroupManagers: {
    zone: InstanceGroupManagersClient,
    region: RegionInstanceGroupManagersClient,
  },
};

/** The SDK, with another way for its clients to load their definitions. */
function gaxLoading(load: (json: gax.protobuf.INamespace) => gax.protobuf.Root): typeof gax {
  class GrpcClient extends gax.fallback.GrpcClient {
    override loadProtoJSON = load;
  }
  return { ...gax, fallback: { ...gax.fallback, GrpcClient } };
}

/** Any one client hands its loader the definitions of all. */
function parseProtos(): gax.protobuf.Root {
  const root = new gax.protobuf.Root();
  const parsing = gaxLoading((json) => {
    // Nearly half of them are of the beta API, which would hold 20 MB for nothing.
    delete ["google", "cloud", "compute"].reduce(
      (namespace, name) => namespace.nested![name] as gax.protobuf.INamespace,
      json,
    ).nested!.v1beta;
    return gax.protobuf.Root.fromJSON(json, root);
  });
  void new RegionsClient({ authClient: new PassThroughClient() }, parsing).close();
  return root;
}

// The stock loader serialises and hashes these 11 MB for every client.
const PROTOS = parseProtos();
const sharingGax = gaxLoading(() => PROTOS);

/** The SDK would decode an answer as its last bytes arrive, however many arrive in one turn of the event loop. */
async function withWholeBody<T>(
  response: gaxios.GaxiosResponse<T>,
): Promise<gaxios.GaxiosResponse<T>> {
  if (response.bodyUsed) return response;
  const bytes = await response.arrayBuffer();
  return Object.assign(response, { arrayBuffer: async () => bytes });
}

/** Adds no credentials, which come with each call, and enforces the timeout that the SDK ignores. */
class Transport extends PassThroughClient {
  readonly #agent = agentForUrl();

  constructor(private readonly timeoutMs: number) {
    super();
  }

  override request<T>(options: gaxios.GaxiosOptions): gaxios.GaxiosPromise<T> {
    const deadline = new AbortController();
    // With no reason given, each would make an error with a stack.
    const timer = setTimeout(() => deadline.abort("timeout"), this.timeoutMs);
    return super
      .request<T>({ ...options, agent: this.#agent, signal: deadline.signal })
      .then(withWholeBody)
      .finally(() => clearTimeout(timer))
      .finally(timeSlice);
  }
}

/** The SDK's clients for one endpoint, each made on first use, and shared by all credentials. */
export class Clients {
  readonly #options: gax.ClientOptions;
  readonly #made = new Map<ClientClass, Client>();

  constructor(endpoint: URL, timeoutMs: number) {
    const protocol = endpoint.protocol.slice(0, -1);
    const port = Number(endpoint.port) || (protocol === "http" ? 80 : 443);
    const authClient = new Transport(timeoutMs);
    this.#options = { apiEndpoint: endpoint.hostname, port, protocol, authClient };
  }

  for({ collection, zone, region }: Place, method: string): Client {
    const Class =
      collection === "instances" && method === "list"
        ? VmListClient
        : CLASSES[collection][zone ? "zone" : region ? "region" : "global"];
    if (!Class) throw new Error(`there is no client for ${collection} in ${zone ?? region}`);
    const client = this.#made.get(Class) ?? (new Class({ ...this.#options }, sharingGax) as Client);
    this.#made.set(Class, client);
    return client;
  }
}
