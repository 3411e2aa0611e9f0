import { expect, test } from "vitest";
import { secrets } from "../../src/kube/objects.ts";
import { KEY_PAIR } from "../sandbox/aws/account.ts";
import { joinData } from "../sandbox/capi/bootstrap-data.ts";
import { apply } from "../sandbox/kubernetes.ts";
import {
  awsCluster,
  awsMachine,
  awsMachinePool,
  awsWorld,
  CREDENTIALS,
  deleteCluster,
} from "../support/aws-world.ts";
import { MINUTE } from "../support/world.ts";
import { patchedSpec } from "./capa-classes.ts";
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
  AWS_S3_BUCKET_NAME: "cluster-api-provider-aws-demo",
  CNI_RESOURCES: "{}",
  COREOS_EC2_HOSTNAME: "node",
  MULTI_TENANCY_JUMP_IDENTITY_NAME: "jump",
  MULTI_TENANCY_NESTED_IDENTITY_NAME: "nested",
};

const MACHINES = ["m5.large", "t3.large"];
const WITH_POOL = ["m5.large", ...MACHINES];

/** Each with the instances that it must come to, and a write that shows what sets it apart. */
test.each([
  ["cluster-template", MACHINES, "CreateSecret"],
  ["cluster-template-machinepool", WITH_POOL, "CreateAutoScalingGroup"],
  ["cluster-template-flatcar", MACHINES, "PutObject"],
  ["cluster-template-flatcar-machinepool", WITH_POOL, "PutObject"],
  ["cluster-template-ipv6", MACHINES, "CreateEgressOnlyInternetGateway"],
  ["cluster-template-dualstack-ipv4-primary", MACHINES, "CreateEgressOnlyInternetGateway"],
  ["cluster-template-dualstack-ipv6-primary", MACHINES, "CreateEgressOnlyInternetGateway"],
  ["cluster-template-simple-clusterclass", MACHINES, "CreateSecret"],
  [
    "cluster-template-multitenancy-clusterclass",
    ["m5.large", "t2.micro", "t3.large"],
    "AssumeRole",
  ],
])("CAPA's %s converges and deletes cleanly", async (file, instanceTypes, hallmark) => {
  const setting = await awsWorld({
    natGateway: 15_000,
    balancer: 15_000,
    instanceStart: 5000,
    instanceShutdown: 5000,
  });
  const { world, gateway, aws, record } = setting;
  const before = await aws.everything();
  const jump = gateway.sts.addRole("jump", { caller: CREDENTIALS.accessKeyId });
  const objects = upstreamObjects(`capa/templates/${file}.yaml`, {
    ...VARIABLES,
    MULTI_TENANCY_JUMP_ROLE_ARN: jump,
    MULTI_TENANCY_NESTED_ROLE_ARN: gateway.sts.addRole("nested", { caller: jump }),
  });
  const ignition = JSON.stringify(objects).includes('"format":"ignition"');
  const addData = (name: string) => {
    const value = ignition ? JSON.stringify({ ignition: { version: "2.3.0" } }) : joinData();
    return world.create(secrets, name, {
      data: { value: btoa(value), format: btoa(ignition ? "ignition" : "cloud-config") },
    });
  };

  const ready: [any, string][] = [[awsCluster, "demo"]];
  for (const object of objects.filter(({ apiVersion }) =>
    apiVersion.startsWith(awsCluster.group),
  )) {
    const { name } = object.metadata;
    const namespace = object.kind.endsWith("Identity") ? undefined : world.namespace;
    const stored = await apply(world.client, {
      ...object,
      metadata: { ...object.metadata, namespace },
    });
    if (object.kind === "AWSClusterTemplate") {
      await world.create(awsCluster, "demo", { spec: patchedSpec(stored, objects) });
    } else if (object.kind === "AWSMachineTemplate") {
      const controlPlane = name.endsWith("control-plane") ? "init" : undefined;
      await addData(name);
      await world.addMachine(name, patchedSpec(stored, objects), { controlPlane, data: false });
      ready.push([awsMachine, name]);
    } else if (object.kind === "AWSMachinePool") {
      await addData(name);
      await world.addPool(name, undefined, { data: false });
      ready.push([awsMachinePool, name]);
    }
  }
  await world.addCluster();
  for (const [kind, name] of ready) await world.untilReady(kind, name);
  expect((await aws.instances()).map(({ InstanceType }) => InstanceType!).toSorted()).toEqual(
    instanceTypes,
  );
  expect(Object.keys(await aws.targets())).toHaveLength(1);
  expect(gateway.calls.map(({ action }) => action)).toContain(hallmark);

  const { writes } = record();
  await (await world.start()).advance(2 * MINUTE);
  expect(writes()).toEqual([]);

  await deleteCluster(setting);
  expect([await aws.everything(), await world.infraObjects()]).toEqual([before, []]);
});
