import type { Kind } from "./kind.ts";
import { API, type State } from "./state.ts";

/** What a project has before anyone has used it. */

export const REGIONS = {
  "us-east4": { zones: ["a", "b", "c"], autoRange: "10.150.0.0/20" },
  "us-central1": { zones: ["a", "b", "c", "f"], autoRange: "10.128.0.0/20" },
};

const MACHINE_TYPES = {
  "e2-medium": { guestCpus: 2, memoryMb: 4096 },
  "e2-standard-2": { guestCpus: 2, memoryMb: 8192 },
  "n1-standard-1": { guestCpus: 1, memoryMb: 3840 },
  "n1-standard-2": { guestCpus: 2, memoryMb: 7680 },
  "n2-standard-2": { guestCpus: 2, memoryMb: 8192 },
  "n2-standard-4": { guestCpus: 4, memoryMb: 16_384 },
  "n2d-standard-2": { guestCpus: 2, memoryMb: 8192 },
  "t2a-standard-2": { guestCpus: 2, memoryMb: 8192, architecture: "ARM64" },
  "g2-standard-4": {
    guestCpus: 4,
    memoryMb: 16_384,
    accelerators: [{ guestAcceleratorType: "nvidia-l4", guestAcceleratorCount: 1 }],
  },
};

export const catalog: Record<string, Kind> = {
  zones: { name: "zone", iam: { global: "zones" } },
  regions: { name: "region", iam: { global: "regions" } },
  images: { name: "image", iam: { global: "images" } },
  machineTypes: { name: "machineType", iam: { zones: "machineTypes" } },
  diskTypes: { name: "diskType", iam: { zones: "diskTypes" } },
  acceleratorTypes: { name: "acceleratorType", iam: { zones: "acceleratorTypes" } },
};

export function addProject(state: State, project: string) {
  const root = `projects/${project}`;
  for (const [region, { zones: letters }] of Object.entries(REGIONS)) {
    const zones = letters.map((letter) => `${root}/zones/${region}-${letter}`);
    const { selfLink } = state.add(`${root}/regions/${region}`, "region", {
      status: "UP",
      zones: zones.map((zone) => API + zone),
    });
    for (const zone of zones) {
      state.add(zone, "zone", { status: "UP", region: selfLink });
      for (const [name, size] of Object.entries(MACHINE_TYPES))
        state.add(`${zone}/machineTypes/${name}`, "machineType", {
          architecture: "X86_64",
          ...size,
        });
      for (const name of ["pd-standard", "pd-balanced", "pd-ssd", "local-ssd"])
        state.add(`${zone}/diskTypes/${name}`, "diskType", {});
      state.add(`${zone}/acceleratorTypes/nvidia-tesla-t4`, "acceleratorType", {});
    }
  }
}

export function addImage(state: State, project: string, name: string, family?: string) {
  const fields = { family, status: "READY", diskSizeGb: "10" };
  return state.add(`projects/${project}/global/images/${name}`, "image", fields);
}
