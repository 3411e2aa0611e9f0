import { describe, expect, test } from "vitest";
import { apiVersionOf, type Resource } from "../../../src/kube/objects.ts";
import { joinData } from "../../sandbox/capi/bootstrap-data.ts";
import { CLOUDS } from "../../support/clouds.ts";
import type { World } from "../../support/world.ts";

/** The first row of the table that the API server makes for `kubectl get -o wide`. */
async function rowOf({ client, namespace }: World, kind: Resource<any>) {
  const { columnDefinitions, rows }: any = await client.call({
    method: "GET",
    path: `/apis/${apiVersionOf(kind)}/namespaces/${namespace}/${kind.plural}`,
    headers: { accept: "application/json;as=Table;v=v1;g=meta.k8s.io" },
  });
  return Object.fromEntries(
    columnDefinitions.map(({ name }: any, at: number) => [name, rows[0].cells[at]]),
  );
}

describe.each(CLOUDS)("on $name", ({ start }) => {
  test("kubectl get says why an object waits, and then fills every column", async () => {
    const { world, specs } = await start();
    const { cluster, machine, pool } = world.provider;
    await world.addCluster(specs.cluster);
    await world.addMachine("worker", specs.machine);
    await world.addPool("pool", specs.pool, { replicas: 2, data: "" });
    await world.untilReason(pool!, "pool", "BootstrapDataEmpty");
    expect(await rowOf(world, pool!)).toMatchObject({
      Ready: "False",
      Reason: "BootstrapDataEmpty",
      Message: expect.stringContaining("Secret"),
    });

    await world.setData("pool", joinData());
    await world.untilAllReady();
    for (const kind of [cluster, machine, pool!]) {
      const { Message: _, ...row } = await rowOf(world, kind);
      expect(row).toMatchObject({ Cluster: world.name, Ready: "True", Reason: "Ready" });
      expect(
        Object.keys(row).filter((name) => row[name] === null),
        kind.kind,
      ).toEqual([]);
    }
  });
});
