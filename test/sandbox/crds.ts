import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { KubeClient } from "../../src/kube/client.ts";
import { hasStatus } from "../../src/kube/transport.ts";

const definitions = {
  group: "apiextensions.k8s.io",
  version: "v1",
  kind: "CustomResourceDefinition",
  plural: "customresourcedefinitions",
  clusterScoped: true,
};

/** As `kubectl replace` does, creating any that are missing. Resolves once they are being served. */
export async function replaceCrds(client: KubeClient, crds: any[]) {
  // Nothing but a column of its own shows which definition the server is using.
  const column = { name: randomUUID(), type: "string", jsonPath: ".metadata.name" };
  for (const crd of structuredClone(crds)) {
    crd.spec.versions[0].additionalPrinterColumns = [column];
    delete crd.status;
    const present = await client.get(definitions, crd.metadata);
    crd.metadata.resourceVersion = present?.metadata.resourceVersion;
    await (present ? client.replace(definitions, crd) : client.create(definitions, crd));
  }
  const headers = { accept: "application/json;as=Table;g=meta.k8s.io;v=v1" };
  for (const { spec } of crds) {
    const path = `/apis/${spec.group}/${spec.versions[0].name}/${spec.names.plural}`;
    const table = () =>
      client.call({ method: "GET", path, headers }).catch((error) => {
        if (!hasStatus(error, 404)) throw error;
        return {};
      });
    while (!JSON.stringify(await table()).includes(column.name)) await sleep(50);
  }
}
