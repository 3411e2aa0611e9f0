import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { startKubernetes, writeKubeconfig } from "../../sandbox/kubernetes.ts";
import { Program, scratchFolder } from "../../sandbox/processes.ts";
import { type KeyPair, servingCertificate } from "./certificates.ts";
import type { RigPrograms } from "./programs.ts";

/**
 * A real API server under a cluster's CA, given as PEM, that accepts join tokens. `host` is where
 * its clients will reach it. Expired tokens are cleaned away, as in any cluster.
 */
export async function startWorkload(programs: RigPrograms, host: string, pem: KeyPair) {
  const folder = scratchFolder();
  const ca = { cert: join(folder, "ca.crt"), key: join(folder, "ca.key") };
  writeFileSync(ca.cert, pem.cert);
  writeFileSync(ca.key, pem.key);
  const { cert, key } = await servingCertificate(programs, { host, ca });
  const kubernetes = await startKubernetes(programs, {
    caFile: ca.cert,
    args: [
      `--tls-cert-file=${cert}`,
      `--tls-private-key-file=${key}`,
      `--client-ca-file=${ca.cert}`,
      "--enable-bootstrap-token-auth",
      "--authorization-mode=Node",
      "--enable-admission-plugins=NodeRestriction",
    ],
  });
  const controllers = new Program(programs["kube-controller-manager"], [
    `--kubeconfig=${writeKubeconfig(kubernetes.admin)}`,
    "--secure-port=0",
    "--leader-elect=false",
    "--controllers=bootstrapsigner,tokencleaner,csrapproving,csrsigning",
    `--cluster-signing-cert-file=${ca.cert}`,
    `--cluster-signing-key-file=${ca.key}`,
  ]);
  return {
    admin: kubernetes.admin,
    client: kubernetes.client,
    port: Number(new URL(kubernetes.admin.server).port),
    stop: () => Promise.all([controllers.stop(), kubernetes.stop()]),
  };
}

export type Workload = Awaited<ReturnType<typeof startWorkload>>;
