import { basename, dirname } from "node:path";
import { startMoto } from "../../sandbox/aws/moto.ts";
import { apply } from "../../sandbox/kubernetes.ts";
import { CERT_MANAGER_CRDS } from "../rig/cert-manager.ts";
import { servingCertificate } from "../rig/certificates.ts";
import { writeRepositories } from "../rig/clusterctl.ts";
import { eventually } from "../rig/commands.ts";
import { deployments } from "../rig/deployments.ts";
import { install } from "../rig/management.ts";
import { KUBERNETES_VERSION } from "../rig/programs.ts";
import { Admin } from "./admin.ts";
import { issueCertificates } from "./cert-manager.ts";
import { Host } from "./host.ts";
import { withImages } from "./image-store.ts";
import { GATEWAY, POD_NETWORK } from "./network.ts";
import { overlaysForEmulators, serviceAccountKey } from "./overlays.ts";
import type { Supplies } from "./supplies.ts";

export const KEELSON_NAMESPACE = "keelson-system";

/** Short enough to see a pool's token rotate and expire, long enough for a real join. */
const TOKEN_LIFETIME = "2m";

async function untilRolledOut({ client }: Admin) {
  await eventually("every Deployment is available", async () =>
    (await client.list(deployments)).every(
      ({ metadata, spec, status }) =>
        status.observedGeneration === metadata.generation &&
        [status.replicas, status.updatedReplicas, status.readyReplicas].every(
          (count) => count === spec.replicas,
        ),
    ),
  );
}

/** A kubeadm cluster of one host, in which `clusterctl init` has started every manager as a pod. */
export async function startManagement(supplies: Supplies) {
  const { programs, keelson } = supplies;
  const gcpCertificate = await servingCertificate(programs, { host: GATEWAY });
  const [image, moto, repositories] = await Promise.all([
    withImages(supplies),
    startMoto(programs),
    writeRepositories(programs, [
      `--image=${keelson.name}`,
      ...overlaysForEmulators(gcpCertificate.cert),
    ]),
  ]);
  const mounts = { "/keelson": dirname(keelson.archive) };
  const host = await Host.start(image, { name: "management", address: "172.30.0.10", mounts });
  await Promise.all([
    host.run(
      `kubeadm init --kubernetes-version=${KUBERNETES_VERSION} --pod-network-cidr=${POD_NETWORK}`,
    ),
    host.run('ctr --namespace k8s.io images import "/keelson/$1"', basename(keelson.archive)),
  ]);
  const admin = new Admin(programs, host.read("/etc/kubernetes/admin.conf"));
  const { client } = admin;

  for (const crd of CERT_MANAGER_CRDS) await apply(client, crd);
  await eventually("cert-manager's kinds", () => client.discover("cert-manager.io", "Certificate"));
  const GCP_B64ENCODED_CREDENTIALS = btoa(serviceAccountKey());
  await install({ programs, ...repositories }, admin.kubeconfig, { GCP_B64ENCODED_CREDENTIALS });
  const flag = { op: "add", path: "/spec/template/spec/containers/0/args/-" };
  await admin.kubectl(
    "patch",
    "deployment/capi-kubeadm-bootstrap-controller-manager",
    "--namespace=capi-kubeadm-bootstrap-system",
    "--type=json",
    `--patch=${JSON.stringify([{ ...flag, value: `--bootstrap-token-ttl=${TOKEN_LIFETIME}` }])}`,
  );
  await issueCertificates(programs, client);
  await untilRolledOut(admin);

  return {
    programs,
    config: repositories.config,
    motoUrl: moto.url,
    gcpCertificate,
    image,
    host,
    admin,
    async stop() {
      client.close();
      await Promise.all([host.stop(), moto.stop()]);
    },
  };
}

export type Management = Awaited<ReturnType<typeof startManagement>>;
