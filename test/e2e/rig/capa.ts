import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { peerCrds } from "../../sandbox/aws/peer.ts";
import { ROOT } from "../../sandbox/sandbox.ts";
import { writeRepositories } from "./clusterctl.ts";
import type { RigPrograms } from "./programs.ts";

const VERSION = "v2.13.0";
const NAMESPACE = "capa-system";

/** Keelson for AWS, under the name and version that `clusterctl move` looks for. */
export async function keelsonAsCapa(programs: RigPrograms) {
  const flags = [join(ROOT, "deploy/aws"), `--as-upstream=${VERSION}`];
  return { programs, ...(await writeRepositories(programs, flags)) };
}

export function capaCrds() {
  return peerCrds().filter(({ spec }) => spec.group.startsWith("infrastructure."));
}

/** CAPA's CRDs, and a Deployment in place of the manager that the test itself runs. */
export async function capaRepositories(programs: RigPrograms) {
  const repositories = await keelsonAsCapa(programs);
  const labels = { "cluster.x-k8s.io/provider": "infrastructure-aws" };
  const containers = [{ name: "manager", image: "capa.invalid/manager:none" }];
  const objects = [
    { apiVersion: "v1", kind: "Namespace", metadata: { name: NAMESPACE } },
    ...capaCrds(),
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { namespace: NAMESPACE, name: "capa-controller-manager" },
      spec: {
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers } },
      },
    },
  ];
  const folder = join(repositories.config, "../infrastructure-aws", VERSION);
  // `$$` is how a dollar sign gets past clusterctl's variables.
  const text = objects.map((object) => stringify(object).replaceAll("${", "$$$${")).join("---\n");
  writeFileSync(join(folder, "infrastructure-components.yaml"), text);
  return repositories;
}
