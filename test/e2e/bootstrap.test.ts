import { expect } from "vitest";
import { clusters, machinePools, machines } from "../../src/capi/core.ts";
import { type Resource, secrets } from "../../src/kube/objects.ts";
import { kubeadmConfigs } from "../sandbox/capi/crds.ts";
import { onEachCloud } from "./rig/clouds.ts";
import { eventually } from "./rig/commands.ts";
import { conditionOn } from "./rig/kinds.ts";
import { CLUSTER } from "./rig/project.ts";
import { Scene } from "./rig/scene.ts";

onEachCloud("lost bootstrap data", (kind) => {
  const scene = new Scene(kind);
  const shape = { controlPlane: 1, workers: 0, pool: 1 };
  const tokens = new Set<string>();

  const stopManager = () => scene.project.managers.at(-1)!.stop("SIGTERM");
  const setPaused = (paused: boolean) =>
    scene.project.patch(clusters, CLUSTER, { spec: { paused } });

  /** One more worker, as soon as the bootstrap provider has written its data. */
  async function addWorker() {
    const known = (await scene.project.list(machines)).map(({ metadata }) => metadata.name);
    scene.manifest("MachineDeployment").spec.replicas = ++shape.workers;
    await scene.apply();
    const { metadata, spec } = await eventually("a worker has data", async () =>
      (await scene.project.list(machines)).find(
        (each) => !known.includes(each.metadata.name) && each.spec.bootstrap.dataSecretName,
      ),
    );
    const config = await scene.project.get(kubeadmConfigs, spec.bootstrap.configRef.name);
    const { token } = config.spec.joinConfiguration.discovery.bootstrapToken;
    tokens.add(token);
    return { name: metadata.name, secret: spec.bootstrap.dataSecretName, token: locate(token) };
  }

  /** The same, launched, and too slow to have joined. */
  async function addSlowWorker() {
    const running = scene.simulation.living.length;
    scene.simulation.boots = () => false;
    const worker = await addWorker();
    await eventually("it runs", () => scene.simulation.living.length > running);
    await stopManager();
    return worker;
  }

  const locate = (token: string) => ({
    namespace: "kube-system",
    name: `bootstrap-token-${token.slice(0, 6)}`,
  });

  async function isNamed(resource: Resource<any>, name: string, reason: string) {
    const object = await scene.project.get(resource, name);
    return conditionOn(object, "BootstrapDataReady")?.reason === reason;
  }

  /** A manager without repair names the loss, and one with it takes every instance to a Node. */
  async function nameAndRepair(named: () => Promise<boolean>) {
    await scene.startManager();
    await eventually("the loss is named", named);
    await stopManager();
    await scene.startManager(["--repair-bootstrap"]);
    scene.simulation.boots = () => true;
    await scene.untilShaped(shape);
  }

  scene.step("a cluster comes up", async () => {
    await scene.generate([`--infrastructure=keelson-${kind.name}`, "--flavor=machinepool"], shape);
    await scene.apply();
    await scene.untilShaped(shape);
  });

  scene.step("a token that is deleted", async () => {
    const { name, token } = await addSlowWorker();
    await scene.simulation.workload!.client.delete(secrets, token);
    await nameAndRepair(() => isNamed(scene.cloud.kinds.machine, name, "JoinTokenGone"));
    expect(await scene.project.get(machines, name)).toBeDefined();
  });

  scene.step("a Machine's data Secret that is deleted before its launch", async () => {
    await stopManager();
    const launches = await scene.cloud.launches();
    const { name, secret } = await addWorker();
    await scene.project.delete(secrets, secret);
    await nameAndRepair(() => isNamed(scene.cloud.kinds.machine, name, "BootstrapDataMissing"));
    expect(await scene.project.get(machines, name)).toBeUndefined();
    expect(await scene.cloud.launches()).toBe(launches + 1);
  });

  scene.step("a pool's data Secret that is deleted while the pool lacks a Node", async () => {
    const { project, simulation, cloud } = scene;
    const pool = `${CLUSTER}-pool`;
    const running = simulation.living.length;
    // While a Node is missing the token is only extended, so the data is never written again.
    simulation.boots = () => false;
    scene.manifest("MachinePool").spec.replicas = ++shape.pool;
    await scene.apply();
    const slow = await eventually("it runs", () => simulation.living[running]);
    await stopManager();
    await project.delete(secrets, pool);
    await scene.startManager();
    await eventually("the loss is named", () =>
      isNamed(cloud.kinds.pool, pool, "BootstrapDataMissing"),
    );

    const old = await cloud.poolData(pool);
    await stopManager();
    await scene.startManager(["--repair-bootstrap"]);
    await eventually("the template has new data", async () => (await cloud.poolData(pool)) !== old);
    // The slow one holds the deleted token. Whatever the group launches next joins.
    simulation.boots = (instance) => instance !== slow.instance;
    await cloud.replacePoolInstance(pool, slow.instance.providerID);
    await eventually("it is replaced", () => !slow.alive);
    await scene.untilShaped(shape);
    expect((await project.get(machinePools, pool)).status.nodeRefs).toHaveLength(2);
  });

  scene.step("a pause that outlasts the token, and status dropped as by a move", async () => {
    const { project, simulation, cloud } = scene;
    const { client } = simulation.workload!;
    const { name, token } = await addSlowWorker();
    await setPaused(true);
    await eventually("the token has run out", async () => !(await client.get(secrets, token)));
    for (const resource of [machines, kubeadmConfigs, cloud.kinds.machine]) {
      for (const { metadata } of await project.list(resource)) {
        await project.client.patch(resource, metadata, { status: null }, "status");
      }
    }
    await setPaused(false);
    await nameAndRepair(() => isNamed(cloud.kinds.machine, name, "JoinTokenGone"));
    // The workers that had joined lost their tokens and their status too.
    expect(project.managers.at(-1)!.output.match(/re-created the join token/g)).toHaveLength(1);
  });

  scene.step("no token was printed", async () => {
    const logs = scene.project.managers.map(({ output }) => output).join();
    const shown = logs + JSON.stringify(await scene.infraObjects());
    expect([...tokens].filter((token) => shown.includes(token.slice(7)))).toEqual([]);
    expect(tokens.size).toBe(3);
  });
});
