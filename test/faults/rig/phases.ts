import type { Run } from "./run.ts";
import { POOL_NAME } from "./target.ts";

/** A cluster's life. Each phase ends when the cluster has converged. */
export const PHASES: Record<string, (run: Run) => Promise<unknown>> = {
  async "create the network"(run) {
    await run.addCluster();
    await run.untilConverged();
  },

  async "create the control plane"(run) {
    await run.addMachine("first", "init");
    await run.addMachine("joiner", "join");
    await run.untilConverged();
    for (const name of ["first", "joiner"]) await run.join(name);
    await run.until(async () => (await run.target.members()).length === 2);
  },

  async "create the pool"(run) {
    const { world } = run;
    await run.addPool(1);
    await run.until(async () => {
      const condition = await world.condition(
        world.provider.pool!,
        POOL_NAME,
        "BootstrapDataReady",
      );
      return condition?.reason === "BootstrapDataEmpty";
    });
    await run.rotateToken();
    await run.untilConverged();
  },

  async scale(run) {
    await run.scalePool(2);
    await run.addMachine("worker");
    await run.deleteMachine("first");
    await run.untilConverged();
    await run.join("worker");
  },

  async rotate(run) {
    await run.rotateToken();
    await run.untilConverged();
  },

  async roll(run) {
    await run.changePoolType();
    await run.untilConverged();
  },

  delete: (run) => run.deleteCluster(),
};

/** All that must come out the same, wherever a crash fell. */
export async function stateOf({ target, world }: Run) {
  const objects = (await world.infraObjects()).map(({ object: { metadata, status } }) => ({
    name: metadata.name,
    finalizers: metadata.finalizers,
    annotations: Object.keys(metadata.annotations ?? {}).toSorted(),
    provisioned: status?.initialization?.provisioned,
    conditions: status?.conditions?.map(({ type, reason }: any) => `${type}: ${reason}`).toSorted(),
  }));
  const launched = await target.launched();
  return {
    cloud: await target.census(),
    launched: launched
      .map(({ owner, alive }) => `${owner} ${alive ? "lives" : "ended"}`)
      .toSorted(),
    members: (await target.members()).toSorted(),
    objects,
  };
}
