import { expect, test } from "vitest";
import { machinePools, machines } from "../../src/capi/core.ts";
import { isDeleting } from "../../src/kube/objects.ts";
import { AwsError } from "../sandbox/aws/wire.ts";
import { existingVpc } from "../support/aws-existing-vpc.ts";
import { awsMachine, awsMachinePool, awsWorld, NLB, POOL } from "../support/aws-world.ts";
import { EVERYTHING } from "./rig/sampling.ts";

const DRAIN = "pre-drain.delete.hook.machine.cluster.x-k8s.io/test";

/** The writes by which a pool's instances come and go, each of which a cycle makes at least twice. */
const WRITES = [
  "POST awsmachines",
  "DELETE machines",
  "UpdateAutoScalingGroup",
  "TerminateInstanceInAutoScalingGroup",
];

test("with a Machine for each instance, a crash at any step terminates no node undrained, and none too many", async () => {
  const { world, gateway, aws } = await awsWorld({
    balancer: 0,
    instanceStart: 0,
    instanceShutdown: 0,
  });
  world.settings.poolMachines = true;
  let aim: { write: string; skip: number; applied: boolean } | undefined;
  const hit = (write: string) => (aim?.write === write && aim.skip-- === 0 ? aim : undefined);
  const drained = new Set<string>();
  gateway.intercept(({ action }) => {
    const crash = hit(action);
    if (!crash) return undefined;
    void world.crash();
    return crash.applied ? "lose reply" : new AwsError("InternalError", "Try again.", 500);
  });
  world.interceptKube(async ({ method, path }, send) => {
    const crash = hit(`${method} ${path.split("/")[6]}`);
    if (!crash) return send();
    if (crash.applied) await send();
    void world.crash();
    throw new Error("the manager has crashed");
  });

  /** Plays the Nodes and their drains, one step at each look. */
  const settlesAt = (replicas: number, type: string) =>
    world.until(async () => {
      const instances = await aws.instances({ terminated: true });
      const live = instances.filter(({ State }) => State?.Name === "running");
      const ended = instances.filter((each) => !live.includes(each));
      expect(ended.map(({ InstanceId }) => InstanceId).filter((id) => !drained.has(id!))).toEqual(
        [],
      );
      for (const machine of await world.list(machines)) {
        const { name } = machine.metadata;
        const annotate = (value: string | null) =>
          world.patch(machines, name, { metadata: { annotations: { [DRAIN]: value } } });
        if (isDeleting(machine)) {
          drained.add(machine.spec.providerID.split("/").at(-1));
          await annotate(null);
        } else if (!machine.status?.nodeRef) {
          await annotate("");
          await world.join(name);
        }
      }
      return (
        live.length === replicas &&
        live.every(({ InstanceType }) => InstanceType === type) &&
        (await world.list(awsMachine)).length === replicas &&
        (await world.condition(awsMachinePool, "pool"))?.status === "True"
      );
    });

  await world.start();
  await world.addCluster({ ...NLB, network: (await existingVpc(aws)).network });
  await world.addPool("pool", POOL, { replicas: 1 });
  const types = ["t3.large", "m5.large"];
  await settlesAt(1, types[0]!);

  const aims = WRITES.flatMap((write) =>
    [0, 1].flatMap((skip) => [false, true].map((applied) => ({ write, skip, applied }))),
  );
  for (const next of aims.filter(({ skip, applied }) => EVERYTHING || (skip === 0 && applied))) {
    aim = next;
    const launched = (await aws.instances({ terminated: true })).length;
    for (const replicas of [2, 1]) {
      await world.patch(machinePools, "pool", { spec: { replicas } });
      await settlesAt(replicas, types[0]!);
    }
    await world.patch(awsMachinePool, "pool", {
      spec: { awsLaunchTemplate: { instanceType: types.reverse()[0] } },
    });
    await settlesAt(1, types[0]!);
    expect(aim.skip, `the crash at ${aim.write} fell`).toBeLessThan(0);
    expect(await aws.instances({ terminated: true }), aim.write).toHaveLength(launched + 2);
  }
});
