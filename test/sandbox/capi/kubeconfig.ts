import { readFileSync } from "node:fs";
import { stringify } from "yaml";
import type { Access } from "../kubernetes.ts";

/** The `data` of a `<cluster>-kubeconfig` Secret, with everything embedded as Cluster API has it. */
export function kubeconfigData({ server, caFile, token }: Access, extra: any = {}) {
  const ca = { "certificate-authority-data": readFileSync(caFile, "base64") };
  const config = stringify({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "demo", cluster: { server, ...ca, ...extra.cluster } }],
    users: [{ name: "admin", user: { token, ...extra.user } }],
    contexts: [{ name: "admin@demo", context: { cluster: "demo", user: "admin" } }],
    "current-context": "admin@demo",
  });
  return { value: Buffer.from(config).toString("base64") };
}
