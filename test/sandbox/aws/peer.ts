import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { machines } from "../../../src/capi/core.ts";
import { UPSTREAM } from "../../compat/upstream.ts";
import { controlPlanes, schemalessCrd } from "../capi/crds.ts";
import { type Access, apply, clientFor, readManifests, writeKubeconfig } from "../kubernetes.ts";
import { freePorts, Program, scratchFolder } from "../processes.ts";

/** CAPA's CRDs, with the label by which Cluster API finds their version. */
export function peerCrds() {
  const folder = join(UPSTREAM, "capa/crds");
  const crds = readdirSync(folder).flatMap((file) => readManifests(join(folder, file)));
  for (const { metadata } of crds) metadata.labels = { "cluster.x-k8s.io/v1beta1": "v1beta2" };
  // It watches these too, and does not start without them.
  const watched = ["MachineSet", "MachineDeployment"].map((kind) =>
    schemalessCrd({ ...machines, kind, plural: `${kind.toLowerCase()}s` }),
  );
  return [...crds, ...watched, schemalessCrd(controlPlanes)];
}

/** CAPA relies on the defaults that these store. They are passed over once it has stopped. */
function defaultingWebhooks(port: number, caBundle: string) {
  const webhooks = ["awscluster", "awsmachine", "awsmachinepool"].map((kind) => ({
    name: `${kind}.peer.invalid`,
    clientConfig: {
      url: `https://127.0.0.1:${port}/mutate-infrastructure-cluster-x-k8s-io-v1beta2-${kind}`,
      caBundle,
    },
    rules: [
      {
        apiGroups: ["infrastructure.cluster.x-k8s.io"],
        apiVersions: ["v1beta2"],
        resources: [`${kind}s`],
        operations: ["CREATE", "UPDATE"],
      },
    ],
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    failurePolicy: "Ignore",
  }));
  return {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "MutatingWebhookConfiguration",
    metadata: { name: "peer" },
    webhooks,
  };
}

/** A CAPA manager that the user has supplied. */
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
  const request =
    "req -x509 -nodes -subj /CN=peer -addext subjectAltName=IP:127.0.0.1 -newkey rsa:2048 -out tls.crt -keyout tls.key";
  execFileSync("openssl", request.split(" "), { cwd: certificates, stdio: "ignore" });
  const [port] = await freePorts(1);
  const client = clientFor(admin);
  const caBundle = readFileSync(join(certificates, "tls.crt"), "base64");
  await apply(client, defaultingWebhooks(port!, caBundle));
  client.close();
  const flags = [
    "--feature-gates=EKS=false",
    "--health-addr=0",
    "--diagnostics-address=0",
    `--webhook-port=${port}`,
    `--webhook-cert-dir=${certificates}`,
  ];
  const peer = new Program(path, [...flags, ...args], {
    KUBECONFIG: writeKubeconfig(admin),
    AWS_ENDPOINT_URL: gatewayUrl,
  });
  await peer.until(() => /Starting workers.*controller="awsmachine"/.test(peer.output));
  return peer;
}
