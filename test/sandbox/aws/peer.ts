import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { machines } from "../../../src/capi/core.ts";
import { UPSTREAM } from "../../compat/upstream.ts";
import { schemalessCrd } from "../capi/crds.ts";
import { type Access, readManifests, writeKubeconfig } from "../kubernetes.ts";
import { Program, scratchFolder } from "../processes.ts";

/** CAPA's CRDs, with the label by which Cluster API finds their version. */
export function peerCrds() {
  const folder = join(UPSTREAM, "capa/crds");
  const crds = readdirSync(folder).flatMap((file) => readManifests(join(folder, file)));
  for (const { metadata } of crds) metadata.labels = { "cluster.x-k8s.io/v1beta1": "v1beta2" };
  // It watches these too, and does not start without them.
  const watched = ["MachineSet", "MachineDeployment"].map((kind) =>
    schemalessCrd({ ...machines, kind, plural: `${kind.toLowerCase()}s` }),
  );
  return [...crds, ...watched];
}

/** A CAPA manager that the user has supplied. Its webhooks are served, and nothing calls them. */
export async function startPeer(
  path: string,
  admin: Access,
  gatewayUrl: string,
  args: string[] = [],
) {
  if (Object.keys(networkInterfaces()).some((name) => name !== "lo")) {
    throw new Error("CAPA listens on every interface: start it only under runIsolated.");
  }
  const certificates = scratchFolder();
  const request = "req -x509 -nodes -subj /CN=peer -newkey rsa:2048 -out tls.crt -keyout tls.key";
  execFileSync("openssl", request.split(" "), { cwd: certificates, stdio: "ignore" });
  const flags = [
    "--feature-gates=EKS=false",
    "--health-addr=0",
    "--diagnostics-address=0",
    `--webhook-cert-dir=${certificates}`,
  ];
  const peer = new Program(path, [...flags, ...args], {
    KUBECONFIG: writeKubeconfig(admin),
    AWS_ENDPOINT_URL: gatewayUrl,
  });
  await peer.until(() => /Starting workers.*controller="awsmachine"/.test(peer.output));
  return peer;
}
