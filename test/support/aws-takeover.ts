import { expect } from "vitest";
import { machinePools } from "../../src/capi/core.ts";
import { CAPA_POLICY } from "../sandbox/aws/capa-policy.ts";
import { awsMachine, awsMachinePool, awsWorld, deleteCluster, WORKER } from "./aws-world.ts";

/** An account in which nothing takes time and the manager, not yet running, has CAPA's policy. */
export async function capaAccount() {
  const setting = await awsWorld({
    natGateway: 0,
    balancer: 0,
    instanceStart: 0,
    instanceShutdown: 0,
  });
  await setting.world.stop();
  setting.gateway.policies.controller = CAPA_POLICY;
  return { ...setting, empty: await setting.aws.everything() };
}

/** Scales an adopted pool of two, adds a machine, rolls the pool, and deletes the cluster. */
export async function expectFullService(
  setting: Awaited<ReturnType<typeof capaAccount>>,
  pool: string,
) {
  const { world, aws, record, empty } = setting;
  const originals = await aws.memberIds(pool);
  const { calls } = record();
  await world.patch(machinePools, pool, { spec: { replicas: 3 } });
  await world.addMachine("new", WORKER);
  await world.untilReady(awsMachine, "new");
  await world.until(async () => (await aws.memberIds(pool)).length === 3);
  expect(await aws.memberIds(pool)).toEqual(expect.arrayContaining(originals));

  const awsLaunchTemplate = { instanceType: "m5.large" };
  await world.patch(awsMachinePool, pool, { spec: { awsLaunchTemplate } });
  await world.untilReason(awsMachinePool, pool, "RollingOut", "RolledOut");
  await world.untilReady(awsMachinePool, pool);
  const types = (await aws.group(pool))!.Instances!.map(({ InstanceType }) => InstanceType);
  expect(types).toEqual(["m5.large", "m5.large", "m5.large"]);
  expect(calls("StartInstanceRefresh")).toHaveLength(1);

  await deleteCluster(setting);
  expect(await aws.everything()).toEqual(empty);
  expect(calls().filter(({ write, status }) => write && status === 403)).toEqual([]);
}
