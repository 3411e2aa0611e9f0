import { randomUUID } from "node:crypto";
import { PAUSED } from "../../../src/capi/annotations.ts";
import { digestOf } from "../../../src/cloud/digest.ts";
import type { Step } from "../../../src/cloud/plan.ts";
import { type ClusterScope, INSTANCE, type MachineScope } from "../../../src/cloud/provider.ts";
import { annotationOf, isDeleting } from "../../../src/kube/objects.ts";
import { selects } from "../../../src/kube/selector.ts";
import { waiting } from "../../../src/runtime/outcome.ts";
import { edit } from "../../../src/runtime/pass.ts";
import type { ByoClusterSpec } from "../api/cluster.ts";
import type { ByoHost } from "../api/host.ts";
import type { ByoMachineSpec } from "../api/machine.ts";
import * as claim from "../claim.ts";
import { parseCloudConfig } from "../cloud-config/parse.ts";
import type { Inventory } from "../inventory.ts";
import { stateOf } from "../progress.ts";

/** One ByoMachine, and all that planning for it needs. */
export interface Claimant extends MachineScope<ByoMachineSpec> {
  inventory: Inventory;
  cluster: ClusterScope<ByoClusterSpec>;
}

/** For trying the data out before a host is taken for it. */
const ANY_HOST = { hostname: "host", interfaceName: "eth0", ipv4: "192.0.2.1" };

export function providerIdOf(host: ByoHost): string {
  return `byoh://${host.metadata.name}/${digestOf(claim.claimOf(host), 6)}`;
}

/** Without the build metadata, which no package has. */
export function versionOf({ version }: Claimant): string | undefined {
  return version?.split("+")[0];
}

/** What a host says of itself can keep it from a claim, and can never win it one. */
function obstacleOf(host: ByoHost, { inventory, object }: Claimant): string | undefined {
  if (!selects(object.spec.selector ?? {}, host.metadata.labels)) return "not selected";
  if (claim.isReleasing(host)) return "being released";
  if (!claim.isFree(host) || inventory.hasFormerMachine(host)) return "claimed";
  if (isDeleting(host) || annotationOf(host, PAUSED) !== undefined) return "paused";
  if (inventory.liveness.remainingMs(host) <= 0) return "silent";
  return stateOf(host) === "HostOccupied" ? "occupied" : undefined;
}

function shortage(obstacles: (string | undefined)[]): Step {
  const counts = [...new Set(obstacles)]
    .map((kind) => `${obstacles.filter((each) => each === kind).length} ${kind}`)
    .toSorted();
  const message = `no ByoHost in this namespace is free: ${counts.join(", ") || "there is none"}`;
  return { key: INSTANCE, hold: waiting("WaitingForHost", message) };
}

/**
 * Two conditional writes make a claim one to one. The first notes the host on the ByoMachine, and
 * the note moves on only when a fresh read (`noted`) shows that host to be out of reach. The second
 * marks the host, and fails if anyone has changed it.
 */
export function planClaim(claimant: Claimant, noted: ByoHost | undefined): Step {
  const { inventory, object, cluster } = claimant;
  const others = inventory
    .hostsIn(object.metadata.namespace ?? "")
    .filter(({ metadata }) => metadata.name !== noted?.metadata.name)
    // Each machine has an order of its own, so that a crowd does not rush one host.
    .map((host) => ({ host, rank: digestOf([object.metadata.name, host.metadata.name]) }))
    .toSorted((a, b) => (a.rank < b.rank ? -1 : 1))
    .map(({ host }) => host);
  const candidates = noted ? [noted, ...others] : others;
  const obstacles = candidates.map((host) => obstacleOf(host, claimant));
  const host = candidates[obstacles.indexOf(undefined)];
  if (!host) return shortage(obstacles);

  const { name, namespace } = host.metadata;
  return {
    key: INSTANCE,
    action: "patch byohosts",
    summary: `claim host ${name}`,
    async boot({ save }, data) {
      parseCloudConfig(data, ANY_HOST);
      await save({ annotations: { [claim.CHOSEN_HOST]: name } });
      const secret = data.fingerprint.secret.split("/").at(-1);
      const claimed = await edit(inventory.runtime, inventory.hosts, host, {
        labels: {
          [claim.CLUSTER_LABEL]: cluster.name,
          [claim.MACHINE_LABEL]: claim.machineLabelOf(object.metadata),
        },
        annotations: {
          [claim.CLAIM_ID]: randomUUID(),
          [claim.NO_INSTALLER]: object.spec.installerRef ? null : "true",
          [claim.ENDPOINT]: cluster.object.spec.controlPlaneEndpoint?.host,
          [claim.REGISTRY]: cluster.object.spec.bundleLookupBaseRegistry,
          [claim.VERSION]: versionOf(claimant),
        },
        spec: {
          bootstrapSecret: { kind: "Secret", namespace, name: secret },
          // BYOH leaves these behind when it frees a host.
          installationSecret: null,
          uninstallationSecret: null,
        },
      });
      return { id: providerIdOf(claimed) };
    },
  };
}

/** A change to the claim on a host, which fails if the host has changed since it was read. */
export function amendClaim(
  { inventory }: Claimant,
  host: ByoHost,
  header: { key: string; summary: string; needs?: string[] },
  change: Parameters<typeof edit>[3],
): Step {
  return {
    ...header,
    action: "patch byohosts",
    async apply() {
      await edit(inventory.runtime, inventory.hosts, host, change);
    },
  };
}
