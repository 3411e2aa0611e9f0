import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Resource, secrets } from "../../../src/kube/objects.ts";
import { type Access, clientFor, tokenFor, writeKubeconfig } from "../../sandbox/kubernetes.ts";
import { scratchFolder } from "../../sandbox/processes.ts";

export const deployments: Resource<any> = {
  group: "apps",
  version: "v1",
  kind: "Deployment",
  plural: "deployments",
};

/**
 * There is no kubelet to run a provider's Deployment. This gives what its container would get, to
 * start the program with: its arguments, its environment, its Secret's files and its account.
 */
export async function containerOf(admin: Access, provider: string) {
  const client = clientFor(admin);
  try {
    const { metadata, spec } = (await client.list(deployments)).find(
      ({ spec }) => spec.selector.matchLabels["cluster.x-k8s.io/provider"] === provider,
    );
    const { namespace } = metadata;
    const { containers, serviceAccountName, volumes = [] } = spec.template.spec;
    const { args, env = [], volumeMounts = [] } = containers[0];
    const environment: Record<string, string> = Object.fromEntries(
      env.flatMap(({ name, value }: any) => (value ? [[name, value]] : [])),
    );
    for (const { name, mountPath } of volumeMounts) {
      const { secretName } = volumes.find((volume: any) => volume.name === name).secret;
      const secret = await client.get(secrets, { namespace, name: secretName });
      const folder = scratchFolder();
      for (const [file, content] of Object.entries(secret?.data ?? {})) {
        writeFileSync(join(folder, file), Buffer.from(content, "base64"));
      }
      for (const [variable, value] of Object.entries(environment)) {
        environment[variable] = value.replace(`${mountPath}/`, `${folder}/`);
      }
    }
    const token = await tokenFor(client, namespace, serviceAccountName);
    environment.KUBECONFIG = writeKubeconfig({ ...admin, token }, namespace);
    return { args: args as string[], environment, namespace: namespace as string };
  } finally {
    client.close();
  }
}
