import type { PoolOptions } from "../sandbox/capi/tenant.ts";
import { awsClusterWorld, awsMachinePool, POOL } from "./aws-world.ts";

/** A ready cluster with a ready pool named `pool`, and a record of the calls from then on. */
export async function awsPoolWorld(spec: object = {}, options: PoolOptions = {}) {
  const setting = await awsClusterWorld();
  const { world, aws } = setting;
  await world.addPool("pool", { ...POOL, ...spec }, options);
  await world.untilReady(awsMachinePool, "pool");
  return {
    ...setting,
    ...setting.record(),
    originals: await aws.memberIds("pool"),
    setTemplate: (awsLaunchTemplate: object) =>
      world.patch(awsMachinePool, "pool", { spec: { awsLaunchTemplate } }),
    rolledOut: () => world.condition(awsMachinePool, "pool", "RolledOut"),
    liveTypes: async () => (await aws.instances()).map(({ InstanceType }) => InstanceType),
  };
}
