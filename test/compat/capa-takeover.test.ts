import { expect, test } from "vitest";
import { clusters, machinePools, machines } from "../../src/capi/core.ts";
import { joinData } from "../sandbox/capi/bootstrap-data.ts";
import { FINALIZER } from "../sandbox/capi/stand-in.ts";
import { capaAccount, expectFullService } from "../support/aws-takeover.ts";
import {
  awsCluster,
  awsMachine,
  awsMachinePool,
  writesAfterRestart,
} from "../support/aws-world.ts";
import { expectHandBack, takeOverAgain } from "../support/takeover.ts";
import { MINUTE } from "../support/world.ts";
import { footprint, POOL_NAME, portable, replayFootprint } from "./capa-footprint.ts";

test.for(["in place", "after a move"])(
  "the cluster that CAPA was recorded building is taken over %s, under CAPA's policy",
  async (way) => {
    const setting = await capaAccount();
    const { world, aws, record } = setting;
    const translate = await replayFootprint(aws, world.namespace);
    // CAPA's last writes begin an instance refresh.
    const refreshes = () =>
      aws.autoScaling.describeInstanceRefreshes({ AutoScalingGroupName: POOL_NAME });
    for (let turn = 0; turn < 60 && !(await refreshes()).InstanceRefreshes![0]!.EndTime; turn++)
      world.clock.advanceTo(world.clock.now() + MINUTE);

    for (const name of ["demo-boot", POOL_NAME]) await world.setData(name, joinData());
    for (const kind of [awsCluster, awsMachine, awsMachinePool, clusters, machines, machinePools]) {
      for (const recorded of footprint(`k8s/${kind.plural}`)) {
        const { status, ...object } = portable(translate(recorded), world.namespace);
        object.metadata.finalizers ??= [FINALIZER];
        await world.client.create(kind as any, object);
        if (status && way === "in place")
          await world.patch(kind, object.metadata.name, { status }, "status");
      }
    }

    const [before, targets] = [await aws.everything(), Object.keys(await aws.targets())];
    const { writes } = record();
    await world.start();
    await world.untilReady(awsCluster, "demo");
    await world.advance(MINUTE);
    for (const { kind, object } of await world.infraObjects())
      await world.untilReady(kind, object.metadata.name);
    expect([await aws.everything(), Object.keys(await aws.targets())]).toEqual([before, targets]);
    expect(writes().filter((action) => !action.endsWith("Tags"))).toEqual([
      "CreateLaunchTemplateVersion",
    ]);
    expect((await world.get(awsCluster, "demo")).status.failureDomains).toHaveLength(3);
    expect(await world.condition(awsCluster, "demo", "PermissionsGranted")).toMatchObject({
      status: "False",
      message: expect.stringContaining("elasticloadbalancing:DescribeTargetGroupAttributes"),
    });
    expect(await writesAfterRestart(setting)).toEqual([]);

    await expectHandBack(world);
    await takeOverAgain(world);
    await expectFullService(setting, POOL_NAME);
  },
);
