import type { ManagerOptions } from "../../src/runtime/manager.ts";
import { FakeCloud } from "./fake-provider.ts";
import { newNamespace, World } from "./world.ts";

/** A ready cluster on the fake provider. */
export async function fakeWorld(clusterSpec: object = {}, options: Partial<ManagerOptions> = {}) {
  const cloud = new FakeCloud();
  const world = await new World(await newNamespace(), cloud.provider).start(options);
  await world.addCluster({}, clusterSpec);
  await world.quiet();
  return { world, cloud, fakeCluster: cloud.provider.cluster, fakeMachine: cloud.provider.machine };
}
