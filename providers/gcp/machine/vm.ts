import { refuse } from "../../../src/runtime/outcome.ts";
import type { Place, Ref, Resources } from "../compute/resources.ts";
import { capgMark, CLUSTER_LABEL, ownerOf } from "../ownership.ts";
import type { Site } from "../site.ts";

export type Vm = Resources["instances"];
export type VmRef = Ref<"instances"> & { zone: string };

const CONSOLE_TAIL_BYTES = 64 * 1024;

export function providerIdOf({ project, zone, region, name }: Ref): string {
  return `gce://${project}/${zone ?? region}/${name}`;
}

export function vmRefOf(providerID: string): VmRef {
  const [, project, zone, name] = /^gce:\/\/([\w.:-]+)\/([\w-]+)\/([\w-]+)$/.exec(providerID) ?? [];
  if (!project || !zone || !name) {
    refuse("InvalidSpec", "spec.providerID must have the form gce://PROJECT/ZONE/NAME");
  }
  return { project, zone, name, collection: "instances" };
}

/** The id of the cluster that made or adopted a VM. */
export function holderOf(vm: Vm): string | undefined {
  return ownerOf(vm) ?? vm.labels?.[CLUSTER_LABEL];
}

export function isOurVm({ cluster }: Site, vm: Vm): boolean {
  return holderOf(vm) === cluster.id;
}

/**
 * One read for all the VMs in a zone that have the Cluster's name, whoever made them. With
 * `subject`, the name of one VM, writes to the others leave the reading good.
 */
export function listVms(site: Site, zone: string, maxAgeMs: number, subject = ""): Promise<Vm[]> {
  const { gce } = site;
  const place: Place = { project: site.spec.project, zone, collection: "instances" };
  const filter = `labels.${capgMark(site.cluster)} = owned`;
  const load = async (): Promise<Vm[]> => {
    const vms = await gce.compute.readAll<Vm>(place, "list", { filter });
    // The reading is kept, and the bootstrap data has no business staying in memory.
    return vms.map(({ metadata: _, ...vm }) => vm);
  };
  return gce.shared(place, filter, load).get(maxAgeMs, subject);
}

export function launchTimeOf(vm: Vm | undefined): number | undefined {
  return Date.parse(vm?.creationTimestamp ?? "") || undefined;
}

export async function readConsole({ gce }: Site, providerID: string): Promise<string> {
  const { contents = "" } = await gce.compute.read<{ contents?: string }>(
    vmRefOf(providerID),
    "getSerialPortOutput",
    { start: -CONSOLE_TAIL_BYTES },
  );
  return contents;
}
