import { expect, test } from "vitest";
import { clusters } from "../../src/capi/core.ts";
import { KEY_PAIR } from "../sandbox/aws/account.ts";
import { apply } from "../sandbox/kubernetes.ts";
import { awsCluster, awsMachine, awsMachinePool, awsWorld } from "../support/aws-world.ts";
import { MINUTE } from "../support/world.ts";
import { upstreamObjects } from "./upstream.ts";

const VARIABLES = {
  CLUSTER_NAME: "demo",
  KUBERNETES_VERSION: "v1.34.3",
  CONTROL_PLANE_MACHINE_COUNT: "1",
  WORKER_MACHINE_COUNT: "2",
  AWS_REGION: "us-east-1",
  AWS_AVAILABILITY_ZONE: "us-east-1b",
  AWS_SSH_KEY_NAME: KEY_PAIR,
  AWS_CONTROL_PLANE_MACHINE_TYPE: "t3.large",
  AWS_NODE_MACHINE_TYPE: "m5.large",
};

test.each([
  ["cluster-template.yaml", ["m5.large", "t3.large"]],
  ["cluster-template-machinepool.yaml", ["m5.large", "m5.large", "t3.large"]],
])("CAPA's %s converges and deletes cleanly", async (file, instanceTypes) => {
  const { world, aws, record } = await awsWorld();
  const before = await aws.everything();
  const ready: [any, string][] = [[awsCluster, "demo"]];
  await world.addCluster();
  for (const object of upstreamObjects(`capa/templates/${file}`, VARIABLES)) {
    if (!object.apiVersion.startsWith(awsCluster.group)) continue;
    const { name } = object.metadata;
    const stored = await apply(world.client, {
      ...object,
      metadata: { ...object.metadata, namespace: world.namespace },
    });
    if (object.kind === "AWSMachineTemplate") {
      const controlPlane = name.endsWith("control-plane") ? "init" : undefined;
      await world.addMachine(name, stored.spec.template.spec, { controlPlane });
      ready.push([awsMachine, name]);
    } else if (object.kind === "AWSMachinePool") {
      await world.addPool(name);
      ready.push([awsMachinePool, name]);
    }
  }
  for (const [kind, name] of ready) await world.untilReady(kind, name);
  expect((await aws.instances()).map(({ InstanceType }) => InstanceType!).toSorted()).toEqual(
    instanceTypes,
  );
  expect(Object.keys(await aws.targets())).toHaveLength(1);

  const { writes } = record();
  await (await world.start()).advance(2 * MINUTE);
  expect(writes()).toEqual([]);

  await world.delete(clusters, "demo");
  await world.untilGone(clusters, "demo");
  expect([await aws.everything(), await world.infraObjects()]).toEqual([before, []]);
});
