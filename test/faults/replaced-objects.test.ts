import { expect, test } from "vitest";
import { replaceFromGit } from "../support/mishaps.ts";
import { MINUTE } from "../support/world.ts";
import { awsTarget } from "./rig/aws.ts";
import { Run } from "./rig/run.ts";
import { PLAIN_TARGETS } from "./rig/targets.ts";

test.for(PLAIN_TARGETS)(
  "promise 6: on $name, a machine that is replaced from Git before its launch shows gets no second instance",
  async (kind) => {
    const run = await Run.start(kind);
    const { world, target } = run;
    await run.addCluster();
    await run.untilConverged();
    target.hideNewResources(MINUTE);
    await run.addMachine("worker");
    await run.until(async () => (await target.launched()).length > 0);
    await replaceFromGit(world, world.provider.machine, "worker", target.specs.machine);
    await world.quiet();
    await world.crash();
    await run.untilConverged();
    expect(await target.launched()).toMatchObject([{ owner: "worker", alive: true }]);

    await run.deleteCluster();
    expect(await target.census()).toEqual(run.empty);
    await world.stop();
  },
);

test("promise 6: a cluster that is replaced from Git before its VPC shows gets no second one", async () => {
  const run = await Run.start(awsTarget("aws"));
  const { world, target } = run;
  let creates = 0;
  target.hideNewResources(MINUTE);
  target.intercept(({ action }) =>
    action.endsWith("CreateVpc") && ++creates === 1 ? "lose reply" : undefined,
  );
  await run.addCluster();
  await run.until(async () => creates > 0);
  await replaceFromGit(world, world.provider.cluster, world.name, target.specs.cluster);
  target.hideNewResources(0);
  await run.untilConverged();
  expect(creates).toBe(1);

  await run.deleteCluster();
  expect(await target.census()).toEqual(run.empty);
  await world.stop();
});
