import { setImmediate as turn } from "node:timers/promises";
import { expect, test } from "vitest";
import { BootstrapInspector } from "../../src/bootstrap/inspector.ts";

test("data is read again for its use, unless nothing has been waited for since its inspection", async () => {
  let reads = 0;
  const inspector = new BootstrapInspector({
    cache: { of: () => ({ subscribe() {} }) },
    client: { get: async () => ({ data: { value: btoa(`read ${++reads}`) } }) },
  } as any);
  const owner = { metadata: { namespace: "team", name: "pool" } };
  const source = { owner, secretName: "data", clusterName: "demo" };
  const used = async (secretName: string) =>
    (await inspector.readForUse({ ...source, secretName })).reveal().toString();

  await inspector.inspectData(source, await inspector.read(source));
  expect([await used("data"), await used("other")]).toEqual(["read 1", "read 2"]);
  await turn();
  expect(await used("data")).toBe("read 3");
});
