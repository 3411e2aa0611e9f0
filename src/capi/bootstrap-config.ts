import type { KubeClient } from "../kube/client.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { Reference } from "./core.ts";

export interface BootstrapConfig extends KubeObject {
  spec?: {
    joinConfiguration?: {
      controlPlane?: object;
      discovery?: { bootstrapToken?: { token?: string } };
    };
  };
  status?: { dataSecretName?: string };
}

/** Reads, uncached, a bootstrap provider's object of any kind. Undefined: it does not exist. */
export async function readBootstrapConfig(
  client: KubeClient,
  namespace: string | undefined,
  { apiGroup, kind, name }: Reference,
): Promise<BootstrapConfig | undefined> {
  const resource = await client.discover(apiGroup, kind);
  return resource && client.get(resource, { namespace, name });
}
