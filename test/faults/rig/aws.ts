import { gunzipSync } from "node:zlib";
import { AwsError, type Call, isWrite, listOf } from "../../sandbox/aws/wire.ts";
import { awsWorld, POOL, SMALL_CLUSTER, tagsOn, WORKER } from "../../support/aws-world.ts";
import { POOL_NAME, type TargetKind } from "./target.ts";

const DELAYS = {
  instanceStart: 4000,
  instanceShutdown: 4000,
  natGateway: 4000,
  balancer: 4000,
  targetHealthy: 4000,
  targetDraining: 4000,
};

const ZONES = ["us-east-1a", "us-east-1b", "us-east-1c"];
const BASTION = "demo-bastion";

function decoded(base64 = "") {
  const bytes = Buffer.from(base64, "base64");
  return (bytes[0] === 0x1f ? gunzipSync(bytes) : bytes).toString();
}

const throttle = ({ service }: Call) =>
  service === "ec2"
    ? new AwsError("RequestLimitExceeded", "Request limit exceeded.", 503)
    : new AwsError(
        service === "autoscaling" ? "Throttling" : "ThrottlingException",
        "Rate exceeded",
      );

/** `vpc-0a1b` is a `vpc`, and an ARN is its service and type. */
const kindOf = (id: string) =>
  id.replace(/^arn:aws:(\w+):.*?:\d+:(\w+).*|^\/?([a-z0-9.]+)[-/:].*/, "$1$2$3");

type Preparation = (setting: Awaited<ReturnType<typeof awsWorld>>) => object | Promise<object>;

/** What `prepare` returns replaces whole specs, or the zones, for a story about other features. */
export function awsTarget(name: string, prepare: Preparation = () => ({})): TargetKind {
  return {
    name,
    async start(referee) {
      const setting = await awsWorld(DELAYS);
      const { world, gateway, aws } = setting;
      const { zones = ZONES, ...changes }: any = await prepare(setting);
      /** Follows user data that points into the bucket. */
      const fetched = (userData: string) => {
        const [, bucket = "", key = ""] = /"s3:\/\/([^/]+)\/([^"]+)/.exec(userData) ?? [];
        return gateway.s3.buckets.get(bucket)?.objects.get(key)?.body ?? userData;
      };
      const instances = async () =>
        (await aws.instances({ terminated: true })).map((each) => ({
          id: each.InstanceId!,
          type: each.InstanceType!,
          owner: tagsOn(each).Name as string,
          alive: ["pending", "running"].includes(each.State!.Name!),
        }));
      const ownersOf = async (ids: string[]) =>
        (await instances()).flatMap(({ id, owner }) => (ids.includes(id) ? owner : []));
      const living = async (owner: string) =>
        (await instances()).filter((each) => each.alive && each.owner === owner);

      gateway.intercept(async ({ action, params }) => {
        if (action === "CreateSecret") referee.sawData("machine", decoded(params.SecretBinary));
        const boot = action === "RunInstances" && decoded(params.UserData);
        if (action === "PutParameter") referee.sawData("machine", decoded(params.Value));
        const needsData = boot !== false && !Object.values(params).includes(BASTION);
        if (needsData && !boot.startsWith("#cloud-boothook"))
          referee.sawData("machine", fetched(boot));
        if (/^CreateLaunchTemplate(Version)?$/.test(action)) {
          referee.sawData("pool", fetched(decoded(params["LaunchTemplateData.UserData"])));
        }
        if (!action.startsWith("Register")) return;
        const targets = [
          ...listOf(params, "Targets.member"),
          ...listOf(params, "Instances.member"),
        ];
        const ids = targets.map(({ Id, InstanceId }) => Id ?? InstanceId);
        for (const owner of await ownersOf(ids)) referee.sawRegistration(owner);
      });

      return {
        world,
        specs: { cluster: SMALL_CLUSTER, machine: WORKER, pool: POOL, ...changes },
        poolOfType: (instanceType) => ({ awsLaunchTemplate: { instanceType } }),
        machineTypes: [WORKER.instanceType, "m5.large"],
        intercept: (interceptor) =>
          gateway.intercept((call) => {
            const fault = interceptor({
              ...call,
              write: isWrite(call),
            });
            if (fault === "throttle") return throttle(call);
            return fault === "server error"
              ? new AwsError("InternalError", "Try again.", 500)
              : fault;
          }),
        // A second bastion would show in the census.
        launched: async () => (await instances()).filter(({ owner }) => owner !== BASTION),
        poolTypes: async () => (await living(POOL_NAME)).map(({ type }) => type),
        poolData: async () => fetched((await aws.templateVersions(POOL_NAME))[0]?.userData ?? ""),
        async members() {
          const targets = Object.entries(await aws.targets());
          return ownersOf(targets.flatMap(([id, state]) => (state === "draining" ? [] : id)));
        },
        async census() {
          const { SecurityGroupRules = [] } = await aws.ec2.describeSecurityGroupRules();
          const { RouteTables = [] } = await aws.ec2.describeRouteTables();
          const routes = RouteTables.flatMap(({ Routes = [] }) => Routes);
          return [
            ...(await aws.everything()).map(kindOf),
            ...SecurityGroupRules.map((rule) => `rule ${rule.IpProtocol} ${rule.FromPort}`),
            ...routes.map((route) => `route ${route.DestinationCidrBlock}`),
          ].toSorted();
        },
        zones: zones,
        takeDown(zone) {
          gateway.downZones.add(zone);
          return () => void gateway.downZones.delete(zone);
        },
        hidesMembersIn: () => false,
        hideNewResources: (ms) => void (gateway.delays.visibility = ms),
        pageByOne: () => void (gateway.paging.byOne = true),
        outOfBand: {
          async terminate(owner) {
            const [victim] = await living(owner);
            if (victim) await aws.ec2.terminateInstances({ InstanceIds: [victim.id] });
            return victim !== undefined;
          },
          async dropFirewallRule() {
            const { SecurityGroups = [] } = await aws.ec2.describeSecurityGroups();
            const group = SecurityGroups.find(({ GroupName }) => GroupName!.endsWith("-node"));
            const IpPermissions = group?.IpPermissions?.slice(0, 1);
            if (!IpPermissions?.length) return;
            await aws.ec2.revokeSecurityGroupIngress({ GroupId: group!.GroupId, IpPermissions });
          },
          async deregister(machine) {
            const Targets = (await living(machine)).map(({ id }) => ({ Id: id }));
            const { TargetGroups = [] } = await aws.elb.describeTargetGroups();
            if (!Targets.some(({ Id }) => Id) || !(await aws.targets())[Targets[0]!.Id]) return;
            for (const { LoadBalancerName } of (await aws.classic.describeLoadBalancers())
              .LoadBalancerDescriptions ?? []) {
              const Instances = Targets.map(({ Id }) => ({ InstanceId: Id }));
              await aws.classic.deregisterInstancesFromLoadBalancer({
                LoadBalancerName,
                Instances,
              });
            }
            for (const { TargetGroupArn } of TargetGroups) {
              await aws.elb.deregisterTargets({ TargetGroupArn, Targets });
            }
          },
        },
      };
    },
  };
}
