import { backendError, invalid, notFound, quotaExceeded, stockout } from "./errors.ts";
import { type Kind, type Request, setLabels, type Write } from "./kind.ts";
import { addressIn, subnetsOf } from "./networks.ts";
import { checkLabels, checkMetadata, checkTags, newFingerprint } from "./rules.ts";
import { expand, lastOf, pathOf, regionOfZone, type State } from "./state.ts";

type Context = Pick<Request, "state" | "project" | "resolve" | "needs">;

export const userDataOf = (properties: any): string | undefined =>
  properties.metadata?.items?.find(({ key }: any) => key === "user-data")?.value;

function imageOf({ state, project, resolve }: Context, field: string, reference: string) {
  if (!reference?.includes("/family/")) return resolve(field, reference, "images");
  const path = expand(project, field, reference, "images/family");
  const images = state.list(path.replace(/\/family\/.*/, ""));
  const newest = images.findLast(({ family }) => family === lastOf(path));
  if (!newest) throw notFound(path);
  return newest;
}

function subnetOf({ state, resolve }: Context, at: string, nic: any, region: string) {
  const network = resolve(`${at}.network`, nic.network ?? "global/networks/default", "networks");
  const candidates = subnetsOf(state, network.selfLink).filter(
    (subnet) => lastOf(subnet.region) === region,
  );
  const subnet = nic.subnetwork
    ? resolve(`${at}.subnetwork`, nic.subnetwork, "subnetworks")
    : network.autoCreateSubnetworks && candidates.find(({ name }) => name === network.name);
  if (!subnet) throw invalid(at, "", "Subnetwork should be specified for a custom-mode network.");
  if (!candidates.includes(subnet))
    throw invalid(`${at}.subnetwork`, nic.subnetwork, "It is in another network or region.");
  const { stackType = "IPV4_ONLY" } = nic;
  if (![stackType, "IPV4_IPV6"].includes(subnet.stackType))
    throw invalid(`${at}.stackType`, stackType, `The subnetwork is ${subnet.stackType}.`);
  return subnet;
}

function addressesOf(state: State, { stackType = "IPV4_ONLY" }: any, subnet: any) {
  const ipv4 = stackType !== "IPV6_ONLY" && { networkIP: addressIn(state, subnet) };
  if (stackType === "IPV4_ONLY") return ipv4;
  const suffix = state.nextSerial().toString(16);
  return subnet.ipv6AccessType === "INTERNAL"
    ? { ...ipv4, ipv6Address: `fd20::${suffix}` }
    : {
        ...ipv4,
        ipv6AccessConfigs: [{ type: "DIRECT_IPV6", externalIpv6: `2001:db8::${suffix}` }],
      };
}

function schedulingOf(at: string, properties: any) {
  const { scheduling = {}, guestAccelerators } = properties;
  const reclaimable = scheduling.preemptible === true || scheduling.provisioningModel === "SPOT";
  const { onHostMaintenance = reclaimable ? "TERMINATE" : "MIGRATE" } = scheduling;
  if (onHostMaintenance === "MIGRATE" && (reclaimable || guestAccelerators))
    throw invalid(`${at}.scheduling`, "MIGRATE", "This instance cannot be live-migrated.");
  return {
    automaticRestart: !reclaimable,
    provisioningModel: "STANDARD",
    ...scheduling,
    preemptible: reclaimable,
    onHostMaintenance,
  };
}

/** What an instance and a template both check. */
function checkProperties(context: Context, at: string, properties: any, region: string) {
  const { labels, tags, metadata, disks = [], networkInterfaces = [] } = properties;
  checkLabels(`${at}.labels`, labels);
  checkTags(`${at}.tags.items`, tags?.items);
  checkMetadata(`${at}.metadata`, metadata?.items);
  if (!disks[0]?.boot) throw invalid(`${at}.disks`, "", "The first disk must be a boot disk.");
  const { sourceImage, diskSizeGb } = disks[0].initializeParams ?? {};
  const image = imageOf(context, `${at}.disks[0].initializeParams.sourceImage`, sourceImage);
  if (Number(diskSizeGb) < Number(image.diskSizeGb))
    throw invalid(`${at}.disks[0].initializeParams.diskSizeGb`, diskSizeGb, "Below the image's.");
  if (networkInterfaces.length === 0)
    throw invalid(`${at}.networkInterfaces`, "", "At least one interface is required.");
  const subnets = networkInterfaces.map((nic: any, index: number) =>
    subnetOf(context, `${at}.networkInterfaces[${index}]`, nic, region),
  );
  return { subnets, scheduling: schedulingOf(at, properties) };
}

export function needsToLaunch({ needs }: Pick<Context, "needs">, properties: any) {
  const { labels, tags, metadata, serviceAccounts, disks, networkInterfaces } = properties;
  needs("instances.create", "disks.create", "images.useReadOnly", "subnetworks.use");
  if (labels) needs("instances.setLabels");
  if (tags) needs("instances.setTags");
  if (metadata) needs("instances.setMetadata");
  if (serviceAccounts) needs("instances.setServiceAccount");
  if (disks?.some((disk: any) => disk.initializeParams?.labels)) needs("disks.setLabels");
  if (networkInterfaces?.some((nic: any) => nic.accessConfigs)) needs("subnetworks.useExternalIp");
  if (properties.params?.resourceManagerTags)
    needs("instances.createTagBinding", "disks.createTagBinding");
}

/** The fields of a new VM in `zone`. */
export function instanceFrom(context: Context, zone: string, body: any) {
  const { state, resolve } = context;
  const inZone = (field: string, reference: string, collection: string) => {
    const resource = resolve(field, reference, collection);
    if (lastOf(resource.zone) !== zone) throw invalid(field, reference, "It is in another zone.");
    return resource;
  };
  const machineType = inZone("resource.machineType", body.machineType, "machineTypes").selfLink;
  const { subnets, scheduling } = checkProperties(context, "resource", body, regionOfZone(zone));
  for (const { acceleratorType } of body.guestAccelerators ?? [])
    inZone("resource.guestAccelerators.acceleratorType", acceleratorType, "acceleratorTypes");
  const disks = body.disks.map(({ initializeParams = {}, ...disk }: any, index: number) => {
    const { diskType, diskSizeGb = "10" } = initializeParams;
    const field = `resource.disks[${index}].initializeParams.diskType`;
    const local = diskType && inZone(field, diskType, "diskTypes").name === "local-ssd";
    if (Boolean(local) !== (disk.type === "SCRATCH"))
      throw invalid(field, diskType, "Local SSDs, and only they, are of type SCRATCH.");
    const usual = { type: "PERSISTENT", mode: "READ_WRITE", interface: "SCSI", boot: false };
    const deviceName = `persistent-disk-${index}`;
    const { licenses } = index === 0 ? imageOf(context, field, initializeParams.sourceImage) : disk;
    return {
      kind: "compute#attachedDisk",
      ...usual,
      deviceName,
      ...disk,
      index,
      diskSizeGb,
      licenses,
    };
  });
  const { params: _inputOnly, ...given } = body;
  return {
    deletionProtection: false,
    startRestricted: false,
    cpuPlatform: "Unknown CPU Platform",
    ...given,
    status: "PROVISIONING",
    machineType,
    scheduling,
    disks,
    labelFingerprint: newFingerprint(),
    fingerprint: newFingerprint(),
    tags: { ...body.tags, fingerprint: newFingerprint() },
    metadata: { kind: "compute#metadata", ...body.metadata, fingerprint: newFingerprint() },
    networkInterfaces: body.networkInterfaces.map((nic: any, index: number) => ({
      ...nic,
      kind: "compute#networkInterface",
      name: `nic${index}`,
      stackType: nic.stackType ?? "IPV4_ONLY",
      fingerprint: newFingerprint(),
      network: subnets[index].network,
      subnetwork: subnets[index].selfLink,
      ...addressesOf(state, nic, subnets[index]),
      accessConfigs: nic.accessConfigs?.map((config: any) => ({
        ...config,
        natIP: `198.51.100.${1 + (state.nextSerial() % 254)}`,
      })),
    })),
  };
}

/** Capacity and quota are found wanting only now, after the VM has been listed for a while. */
export function start(state: State, vm: any) {
  if (state.downZones.has(lastOf(vm.zone))) throw backendError();
  if (state.exhaustedZones.has(lastOf(vm.zone))) throw stockout(pathOf(vm.zone));
  const { CPUS: limit } = state.quotas;
  if (limit !== undefined) {
    const running = [vm, ...state.all("instances").filter(({ status }) => status === "RUNNING")];
    const cpus = running.reduce((sum, each) => sum + state.get(each.machineType).guestCpus, 0);
    if (cpus > limit) throw quotaExceeded("CPUS", limit);
  }
  Object.assign(vm, { status: "RUNNING", lastStartTimestamp: state.timestamp });
  state.boots.push({ name: vm.name, userData: userDataOf(vm) });
}

const setTags: Write = ({ body, lock }, vm) => {
  lock(body.fingerprint, () => vm.tags.fingerprint);
  checkTags("tags.items", body.items);
  return () => (vm.tags = { items: body.items, fingerprint: newFingerprint() });
};

const setMetadata: Write = ({ body, lock }, vm) => {
  lock(body.fingerprint, () => vm.metadata.fingerprint);
  checkMetadata("metadata", body.items);
  return () => (vm.metadata = { ...vm.metadata, items: body.items, fingerprint: newFingerprint() });
};

function serialPort({ state, query }: Request, vm: any) {
  const output = Buffer.from(state.serialOutput.get(vm.name) ?? "");
  const asked = Number(query.get("start") ?? 0);
  const from = asked < 0 ? Math.max(0, output.length + asked) : Math.min(asked, output.length);
  return {
    kind: "compute#serialPortOutput",
    contents: output.subarray(from).toString(),
    start: String(from),
    next: String(output.length),
    selfLink: `${vm.selfLink}/serialPort`,
  };
}

export const instances: Kind = {
  name: "instance",
  iam: { zones: "instances" },
  create(request) {
    needsToLaunch(request, request.body);
    return instanceFrom(request, request.place!, request.body);
  },
  created: start,
  deleting: (_, vm) => (vm.status = "STOPPING"),
  deleted(state, vm) {
    for (const group of state.members.values()) group.delete(vm.selfLink);
  },
  durations: ({ delays }) => ({ insert: delays.instanceStart, delete: delays.instanceStop }),
  uses: (vm) => vm.networkInterfaces.flatMap((nic: any) => [nic.network, nic.subnetwork]),
  writes: {
    setLabels: ["setLabels", setLabels],
    setTags: ["setTags", setTags],
    setMetadata: ["setMetadata", setMetadata],
  },
  reads: { serialPort: ["getSerialPortOutput", serialPort] },
};

/** Only those that are made by themselves. A VM's own disks are not listed. */
export const disks: Kind = {
  name: "disk",
  iam: { zones: "disks" },
  create({ body }) {
    checkLabels("resource.labels", body.labels);
    return { sizeGb: "500", ...body, status: "READY" };
  },
};

export const instanceTemplates: Kind = {
  name: "instanceTemplate",
  operationTypes: { insert: "compute.instanceTemplates.insert" },
  iam: { global: "instanceTemplates", regions: "instanceTemplates" },
  create(request) {
    const { body, place = "us-central1" } = request;
    const { resourceManagerTags: _inputOnly, ...properties } = body.properties ?? {};
    const at = "resource.properties";
    const { subnets, scheduling } = checkProperties(request, at, properties, place);
    const zonal = [
      properties.machineType,
      ...properties.disks.map((disk: any) => disk.initializeParams?.diskType),
      ...(properties.guestAccelerators ?? []).map((each: any) => each.acceleratorType),
    ];
    const link = zonal.find((name) => name?.includes("/"));
    if (link) throw invalid(at, link, "A template takes the name of a zonal resource, not a URL.");
    if (properties.disks.some((disk: any) => disk.diskEncryptionKey?.rawKey))
      throw invalid(`${at}.disks`, "", "A template cannot hold a customer-supplied key.");
    const metadata = {
      ...properties.metadata,
      kind: "compute#metadata",
      fingerprint: newFingerprint(),
    };
    const networkInterfaces = properties.networkInterfaces.map((nic: any, index: number) => ({
      ...nic,
      kind: "compute#networkInterface",
      name: `nic${index}`,
      network: subnets[index].network,
      subnetwork: nic.subnetwork && subnets[index].selfLink,
    }));
    const disks = properties.disks.map((disk: any, index: number) => ({
      kind: "compute#attachedDisk",
      type: "PERSISTENT",
      mode: "READ_WRITE",
      deviceName: `persistent-disk-${index}`,
      ...disk,
      index,
    }));
    return {
      description: "",
      ...body,
      properties: { ...properties, scheduling, metadata, networkInterfaces, disks },
    };
  },
};
