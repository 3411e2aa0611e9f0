import { expect, test } from "vitest";
import { machines } from "../../../src/capi/core.ts";
import { OPENSHIFT, PRIVATE, PUBLIC, RKE2 } from "../../support/aws-distributions.ts";
import { existingVpc } from "../../support/aws-existing-vpc.ts";
import {
  awsCluster,
  awsClusterWorld,
  awsMachine,
  awsWorld,
  deleteCluster,
  messageOf,
  NLB,
  SMALL_CLUSTER,
  tagsOn,
  WORKER,
  writesAfterRestart,
} from "../../support/aws-world.ts";
import { planOf } from "../../support/tools.ts";
import { MINUTE } from "../../support/world.ts";

const AT_ONCE = {
  natGateway: 0,
  balancer: 0,
  instanceStart: 0,
  instanceShutdown: 0,
  targetHealthy: 0,
};

type Setting = Awaited<ReturnType<typeof awsWorld>>;

async function rulesOf({ aws }: Setting, name: string) {
  const { SecurityGroups } = await aws.ec2.describeSecurityGroups();
  return SecurityGroups!
    .find(({ GroupName }) => GroupName === name)!
    .IpPermissions!.flatMap(({ FromPort, IpRanges }) =>
      IpRanges!.map(({ CidrIp }) => `${FromPort} ${CidrIp}`),
    )
    .toSorted();
}

test("OpenShift's shape: each listener of both load balancers follows the gate, is repaired, and goes when unlisted", async () => {
  const setting = await awsWorld(AT_ONCE);
  const { world, aws, instanceIdOf } = setting;
  const before = await aws.everything();
  await world.addCluster(OPENSHIFT);
  await world.untilReady(awsCluster, "demo");
  const { spec, status } = await world.get(awsCluster, "demo");
  expect(spec.controlPlaneEndpoint.host).toMatch(/^demo-int-/);
  expect(status.networkStatus.secondaryAPIServerELB).toMatchObject({
    name: "demo-ext",
    scheme: "internet-facing",
  });
  expect((await aws.elb.describeTargetGroups()).TargetGroups).toContainEqual(
    expect.objectContaining({
      Port: 22_623,
      HealthCheckPath: "/healthz",
      HealthCheckIntervalSeconds: 10,
    }),
  );
  const { SecurityGroups } = await aws.ec2.describeSecurityGroups();
  expect(
    SecurityGroups!
      .filter((each) => tagsOn(each)["kubernetes.io/cluster/demo"])
      .map(({ GroupName }) => GroupName),
    "the cloud controller must find one group on an instance",
  ).toEqual(["demo-lb"]);

  const everywhere = (...ids: string[]) => ({
    "demo-int:6443": ids,
    "demo-int:22623": ids,
    "demo-ext:6443": ids,
  });
  await world.addMachine("first", WORKER, { controlPlane: "init" });
  await world.untilReady(awsMachine, "first");
  await world.join("first");
  await world.addMachine("second", WORKER, { controlPlane: "join" });
  await world.untilReason(awsMachine, "second", "WaitingForAPIServer", "BalancerMember");
  const [first, second] = [await instanceIdOf("first"), await instanceIdOf("second")];
  expect(await aws.listenerMembers()).toEqual(everywhere(first));
  await world.join("second");
  await world.setApiServerHealth("second", "True");
  await world.advance(MINUTE);
  expect(await aws.listenerMembers()).toEqual(everywhere(first, second));
  expect(await writesAfterRestart(setting)).toEqual([]);

  const [outer] = (await aws.elb.describeLoadBalancers({ Names: ["demo-ext"] })).LoadBalancers!;
  const { Listeners } = await aws.elb.describeListeners({
    LoadBalancerArn: outer!.LoadBalancerArn,
  });
  await aws.elb.deleteListener({ ListenerArn: Listeners![0]!.ListenerArn });
  expect(JSON.stringify(await planOf(world))).toContain("listen on port 6443 of demo-ext");
  expect(await writesAfterRestart(setting)).toEqual(["CreateListener"]);

  await world.delete(machines, "first");
  await world.untilGone(machines, "first");
  expect(await aws.listenerMembers()).toEqual(everywhere(second));

  const rename = { spec: { secondaryControlPlaneLoadBalancer: { name: "other" } } };
  await expect(world.patch(awsCluster, "demo", rename)).rejects.toThrow("cannot be changed");
  await world.patch(awsCluster, "demo", {
    spec: {
      secondaryControlPlaneLoadBalancer: null,
      controlPlaneLoadBalancer: { additionalListeners: null },
    },
  });
  await world.advance(MINUTE);
  expect(await aws.listenerMembers()).toEqual({ "demo-int:6443": [second] });
  expect((await aws.elb.describeTargetGroups()).TargetGroups).toHaveLength(1);
  expect(await rulesOf(setting, "demo-lb")).toEqual(["6443 10.0.0.0/16"]);
  expect((await world.get(awsCluster, "demo")).metadata.annotations).not.toHaveProperty([
    "keelson.dev/balancer-parts",
  ]);

  await deleteCluster(setting);
  expect(await aws.everything()).toEqual(before);
});

test("a target group is looked up by name once, and again when it has been made anew", async () => {
  const { world, aws, record, instanceIdOf } = await awsClusterWorld(SMALL_CLUSTER, AT_ONCE);
  const addMember = async (name: string) => {
    await world.addMachine(name, WORKER, { controlPlane: name === "first" ? "init" : "join" });
    await world.untilReady(awsMachine, name);
    await world.join(name);
    await world.setApiServerHealth(name, "True");
    await world.untilReason(awsMachine, name, "Ready", "BalancerMember");
  };
  await addMember("first");
  const { calls } = record();
  await addMember("second");
  expect(calls("DescribeTargetGroups")).toEqual([]);

  const [group] = (await aws.elb.describeTargetGroups()).TargetGroups!;
  const LoadBalancerArn = group!.LoadBalancerArns![0];
  const [listener] = (await aws.elb.describeListeners({ LoadBalancerArn })).Listeners!;
  await aws.elb.deleteListener({ ListenerArn: listener!.ListenerArn });
  await aws.elb.deleteTargetGroup({ TargetGroupArn: group!.TargetGroupArn });
  await world.patch(awsCluster, "demo", { metadata: { annotations: { look: "again" } } });
  await world.advance(MINUTE);
  await addMember("third");
  expect(Object.values(await aws.listenerMembers()).flat()).toContain(await instanceIdOf("third"));
});

test("RKE2's shape: the endpoint waits for DNS, and client addresses are preserved only while asked for", async () => {
  const setting = await awsWorld({ ...AT_ONCE, dns: 2 * MINUTE });
  const { world, aws } = setting;
  await world.addCluster(RKE2);
  await world.advance(MINUTE);
  expect(await messageOf(world, awsCluster, "demo")).toMatch(
    /^Provisioning: waiting until .* resolves/,
  );
  expect((await world.get(awsCluster, "demo")).spec.controlPlaneEndpoint).toBeUndefined();
  await world.untilReady(awsCluster, "demo");
  expect(await rulesOf(setting, "demo-apiserver-lb")).toContain("9345 0.0.0.0/0");

  const preserve = async (preserveClientIP: boolean) => {
    await world.patch(awsCluster, "demo", {
      spec: { controlPlaneLoadBalancer: { preserveClientIP } },
    });
    await world.quiet();
    const { TargetGroups } = await aws.elb.describeTargetGroups();
    const values = TargetGroups!.map(async ({ TargetGroupArn }) => {
      const { Attributes } = await aws.elb.describeTargetGroupAttributes({ TargetGroupArn });
      return tagsOn({ Tags: Attributes })["preserve_client_ip.enabled"];
    });
    return [...(await Promise.all(values)), ...(await rulesOf(setting, "demo-lb"))];
  };
  expect(await preserve(true)).toEqual(["true", "true", "6443 0.0.0.0/0", "9345 0.0.0.0/0"]);
  expect(await preserve(false)).toEqual(["false", "false", "6443 10.0.0.0/16", "9345 10.0.0.0/16"]);
});

test("a classic load balancer takes further listeners, keeps those of others, and needs no DNS when told so", async () => {
  const controlPlaneLoadBalancer = {
    dnsResolutionCheck: "None",
    preserveClientIP: true,
    additionalListeners: [{ port: 9443 }],
  };
  const { world, aws } = await awsClusterWorld(
    { ...SMALL_CLUSTER, controlPlaneLoadBalancer },
    { dns: Infinity },
  );
  expect(await world.condition(awsCluster, "demo", "FieldsApplied")).toMatchObject({
    reason: "FieldWithoutEffect",
    message: "spec.controlPlaneLoadBalancer.preserveClientIP: that needs the type nlb",
  });
  const Listeners = [{ Protocol: "TCP", LoadBalancerPort: 22, InstancePort: 22 }];
  await aws.classic.createLoadBalancerListeners({ LoadBalancerName: "demo-apiserver", Listeners });
  await world.patch(awsCluster, "demo", {
    spec: {
      controlPlaneLoadBalancer: { preserveClientIP: null, additionalListeners: [{ port: 8132 }] },
    },
  });
  await world.quiet();
  const [found] = (await aws.classic.describeLoadBalancers()).LoadBalancerDescriptions!;
  expect(found!.ListenerDescriptions!.map(({ Listener }) => Listener!.LoadBalancerPort)).toEqual([
    6443, 22, 8132,
  ]);
  expect(await world.condition(awsCluster, "demo", "FieldsApplied")).toMatchObject({
    status: "True",
  });
});

test("an application load balancer of the user's is filled, and what the spec asks of it and of their VPC is reported", async () => {
  const { world, aws, record, instanceIdOf } = await awsWorld(AT_ONCE);
  const { VpcId, network, outer, inner } = await existingVpc(aws);
  const controlPlaneLoadBalancer = {
    loadBalancerType: "alb",
    name: "theirs",
    additionalListeners: [{ port: 9345 }],
  };
  const vpc = { id: VpcId, tags: { team: "a" }, emptyRoutesDefaultVPCSecurityGroup: true };
  const { writes } = record();
  await world.addCluster({ ...NLB, controlPlaneLoadBalancer, network: { ...network, vpc } });
  expect(await messageOf(world, awsCluster, "demo")).toMatch(/^InvalidSpec: .*needs a certificate/);
  expect(writes()).toEqual([]);

  const made = await aws.elb.createLoadBalancer({
    Name: "theirs",
    Type: "application",
    Subnets: [outer, inner],
  });
  const group = await aws.elb.createTargetGroup({
    Name: "api",
    VpcId,
    Protocol: "HTTPS",
    Port: 6443,
    TargetType: "instance",
  });
  await aws.elb.createListener({
    LoadBalancerArn: made.LoadBalancers![0]!.LoadBalancerArn,
    Protocol: "HTTP",
    Port: 6443,
    DefaultActions: [{ Type: "forward", TargetGroupArn: group.TargetGroups![0]!.TargetGroupArn }],
  });
  await world.addMachine("m", WORKER, { controlPlane: "init" });
  await world.untilReady(awsMachine, "m");
  await world.quiet();
  expect(await aws.listenerMembers()).toEqual({ "theirs:6443": [await instanceIdOf("m")] });
  expect((await world.condition(awsCluster, "demo", "FieldsApplied")).message).toMatch(
    /emptyRoutesDefaultVPCSecurityGroup, spec.network.vpc.tags: vpc-\w+ is yours.*additionalListeners: load balancer theirs is yours/,
  );
});

test("a control-plane machine is not launched where the load balancer cannot reach it", async () => {
  const { world, aws } = await awsWorld(AT_ONCE);
  const { VpcId, network } = await existingVpc(aws);
  const input = { VpcId, CidrBlock: "172.20.9.0/24", AvailabilityZone: "us-east-1c" };
  const apart = (await aws.ec2.createSubnet(input)).Subnet!.SubnetId!;
  await world.addCluster({
    ...NLB,
    network: { ...network, subnets: [{ id: apart }, ...network.subnets] },
  });
  await world.untilReady(awsCluster, "demo");
  await world.addMachine("apart", { ...WORKER, subnet: { id: apart } }, { controlPlane: "init" });
  expect(await messageOf(world, awsMachine, "apart")).toBe(
    `InvalidSpec: not launched: ${apart} is in us-east-1c, and the load balancer sends traffic only to us-east-1b`,
  );
  expect([await aws.instances(), await aws.secretNames()]).toEqual([[], []]);
  await world.addMachine("free", WORKER, { controlPlane: "init" });
  await world.untilReady(awsMachine, "free");
  expect(await aws.instances()).toMatchObject([{ Placement: { AvailabilityZone: "us-east-1b" } }]);
});

test("in a dual-stack VPC whose private subnets have only IPv4, the targets are IPv4", async () => {
  const network = { vpc: { ipv6: {} }, subnets: [{ ...PUBLIC, isIpv6: true }, PRIVATE] };
  const secondaryControlPlaneLoadBalancer = {
    name: "inner",
    loadBalancerType: "nlb",
    scheme: "internal",
  };
  const { world, aws, instanceIdOf } = await awsClusterWorld(
    { ...NLB, network, secondaryControlPlaneLoadBalancer },
    AT_ONCE,
  );
  await world.addMachine("m", WORKER, { controlPlane: "init" });
  await world.untilReason(awsMachine, "m", "Ready", "BalancerMember");
  const id = await instanceIdOf("m");
  expect(Object.values(await aws.listenerMembers())).toEqual([[id], [id]]);
});

test("a second load balancer that has the name of another CAPA cluster's gets no members", async () => {
  const { world, aws, instanceIdOf } = await awsWorld(AT_ONCE);
  const { VpcId, network, inner } = await existingVpc(aws);
  await world.addCluster({ ...NLB, network });
  await world.addMachine("m", WORKER, { controlPlane: "init" });
  await world.untilReason(awsMachine, "m", "Ready", "BalancerMember");
  const members = await aws.listenerMembers();
  expect(Object.values(members)).toEqual([[await instanceIdOf("m")]]);

  const Tags = [{ Key: "sigs.k8s.io/cluster-api-provider-aws/cluster/other", Value: "owned" }];
  const api = { Protocol: "TCP", Port: 6443, Tags } as const;
  const made = await aws.elb.createLoadBalancer({
    Name: "theirs",
    Type: "network",
    Scheme: "internal",
    Subnets: [inner],
    Tags,
  });
  const group = await aws.elb.createTargetGroup({ ...api, Name: "api", VpcId });
  await aws.elb.createListener({
    ...api,
    LoadBalancerArn: made.LoadBalancers![0]!.LoadBalancerArn,
    DefaultActions: [{ Type: "forward", TargetGroupArn: group.TargetGroups![0]!.TargetGroupArn }],
  });
  const secondaryControlPlaneLoadBalancer = {
    name: "theirs",
    loadBalancerType: "nlb",
    scheme: "internal",
  };
  await world.patch(awsCluster, "demo", { spec: { secondaryControlPlaneLoadBalancer } });
  await world.untilReason(awsCluster, "demo", "NameConflict");
  await (await world.start()).advance(MINUTE);
  expect(await aws.listenerMembers()).toEqual({ ...members, "theirs:6443": [] });
});
