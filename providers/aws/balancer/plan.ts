import {
  type Action,
  CreateListenerCommand,
  CreateLoadBalancerCommand,
  CreateTargetGroupCommand,
  ModifyListenerCommand,
  ModifyLoadBalancerAttributesCommand,
  ModifyTargetGroupAttributesCommand,
  ModifyTargetGroupCommand,
  type ModifyTargetGroupInput,
  SetSecurityGroupsCommand,
  SetSubnetsCommand,
} from "@aws-sdk/client-elastic-load-balancing-v2";
import type { ApplyContext, Change, Step } from "../../../src/cloud/plan.ts";
import { waiting } from "../../../src/runtime/outcome.ts";
import type { BalancerSpec } from "../api/balancer.ts";
import { differences, sameMembers } from "../compare.ts";
import type { Blueprint } from "../network/blueprint.ts";
import { API_SERVER_PORT, groupKey } from "../network/ingress.ts";
import { onePerZone, subnetKey } from "../network/layout.ts";
import { SLOW_RECHECK_MS } from "../network/nat.ts";
import { GATEWAY_ATTACHED, VPC } from "../network/vpc.ts";
import { balancerTagger, retag } from "../retag.ts";
import type { Site } from "../site.ts";
import { formerUserTags, type Tagged, tagList, type Tags, tagsFor } from "../tags.ts";
import { BALANCER, type Front, TARGET_GROUP } from "./inventory.ts";
import { balancerNameOf, targetGroupNameOf } from "./names.ts";

const LISTENER = "listener";
const CROSS_ZONE = "load_balancing.cross_zone.enabled";

const TARGET_ATTRIBUTES = {
  // With it on, a node that is a target cannot reach the API server through the balancer.
  "preserve_client_ip.enabled": "false",
  "target_health_state.unhealthy.connection_termination.enabled": "false",
  "target_health_state.unhealthy.draining_interval_seconds": "300",
};

function tagsOfPart({ cluster }: Site, key: string): Tags {
  return tagsFor(cluster, { key, name: balancerNameOf(cluster), role: "apiserver" });
}

function mendTags(site: Site, key: string, arn: string | undefined, part: Tagged): Step[] {
  const former = formerUserTags(site.cluster.object);
  return retag(balancerTagger(site.aws, arn!), part, tagsOfPart(site, key), former);
}

/** A change to a part that exists, or will by then. */
function adjust(
  action: string,
  summary: string,
  needs: string[],
  send: (context: ApplyContext) => Promise<unknown>,
): Change {
  return {
    key: action,
    needs,
    summary,
    action: `elasticloadbalancing:${action}`,
    apply: async (context) => {
      await send(context);
    },
  };
}

export function planFront(blueprint: Blueprint, front: Front): Step[] {
  const steps = [
    ...planBalancer(blueprint, front),
    ...planTargetGroup(blueprint, front),
    ...planListener(blueprint, front),
  ];
  const state = front.balancer?.State;
  if (state && !isActive(front)) {
    const message = `the load balancer is ${state.Code}${state.Reason ? `: ${state.Reason}` : ""}`;
    steps.push({ key: "balancer/state", hold: waiting("Provisioning", message, SLOW_RECHECK_MS) });
  }
  return steps;
}

export function isActive({ balancer }: Front): boolean {
  return balancer?.State?.Code?.startsWith("active") ?? false;
}

function planBalancer({ site, layout, ids }: Blueprint, { balancer }: Front): Step[] {
  const { elb } = site.aws;
  const spec = site.spec.controlPlaneLoadBalancer ?? {};
  const { scheme = "internet-facing", additionalSecurityGroups = [] } = spec;
  const Name = balancerNameOf(site.cluster);
  const subnets = onePerZone(layout, scheme === "internet-facing").map(subnetKey);
  const group = groupKey("apiserver-lb");
  const steps: Step[] = [];

  if (balancer) {
    const { LoadBalancerArn, AvailabilityZones = [], SecurityGroups } = balancer;
    steps.push(...mendTags(site, BALANCER, LoadBalancerArn, balancer));
    const attached = AvailabilityZones.map(({ SubnetId }) => SubnetId);
    if (
      !sameMembers(
        attached,
        subnets.map((key) => ids[key]),
      )
    ) {
      steps.push(
        adjust("SetSubnets", `set the subnets of ${Name}`, subnets, ({ idOf }) =>
          elb.send(new SetSubnetsCommand({ LoadBalancerArn, Subnets: subnets.map(idOf) })),
        ),
      );
    }
    if (!sameMembers(SecurityGroups, [ids[group], ...additionalSecurityGroups])) {
      steps.push(
        adjust("SetSecurityGroups", `set the security groups of ${Name}`, [group], ({ idOf }) => {
          const input = {
            LoadBalancerArn,
            SecurityGroups: [idOf(group), ...additionalSecurityGroups],
          };
          return elb.send(new SetSecurityGroupsCommand(input));
        }),
      );
    }
  } else {
    steps.push({
      key: BALANCER,
      needs: [...subnets, group, GATEWAY_ATTACHED],
      summary: `create load balancer ${Name}`,
      action: "elasticloadbalancing:CreateLoadBalancer",
      creates: "deduplicated",
      async apply({ idOf }) {
        const command = new CreateLoadBalancerCommand({
          Name,
          Type: "network",
          Scheme: scheme,
          Subnets: subnets.map(idOf),
          SecurityGroups: [idOf(group), ...additionalSecurityGroups],
          Tags: tagList(tagsOfPart(site, BALANCER)),
        });
        return { id: (await elb.send(command)).LoadBalancers?.[0]?.LoadBalancerArn };
      },
    });
  }

  const crossZone = String(spec.crossZoneLoadBalancing ?? false);
  if ((balancer?.attributes[CROSS_ZONE] ?? "false") !== crossZone) {
    const summary = `set cross-zone balancing of ${Name} to ${crossZone}`;
    steps.push(
      adjust("ModifyLoadBalancerAttributes", summary, [BALANCER], ({ idOf }) => {
        const input = {
          LoadBalancerArn: idOf(BALANCER),
          Attributes: tagList({ [CROSS_ZONE]: crossZone }),
        };
        return elb.send(new ModifyLoadBalancerAttributesCommand(input));
      }),
    );
  }
  return steps;
}

function healthCheckOf(spec: BalancerSpec = {}): Omit<ModifyTargetGroupInput, "TargetGroupArn"> {
  const { healthCheckProtocol: protocol = "TCP", healthCheck = {} } = spec;
  return {
    HealthCheckProtocol: protocol as "TCP" | "HTTP" | "HTTPS",
    HealthCheckPort: String(API_SERVER_PORT),
    HealthCheckPath: protocol === "TCP" ? undefined : "/readyz",
    HealthCheckIntervalSeconds: healthCheck.intervalSeconds ?? 5,
    HealthCheckTimeoutSeconds: healthCheck.timeoutSeconds ?? 4,
    HealthyThresholdCount: healthCheck.thresholdCount ?? 2,
    UnhealthyThresholdCount: healthCheck.unhealthyThresholdCount ?? 6,
  };
}

function planTargetGroup({ site }: Blueprint, { targetGroup }: Front): Step[] {
  const { elb } = site.aws;
  const Name = targetGroupNameOf(site.cluster.id);
  const healthCheck = healthCheckOf(site.spec.controlPlaneLoadBalancer);
  const steps: Step[] = [];

  if (targetGroup) {
    const { TargetGroupArn } = targetGroup;
    steps.push(...mendTags(site, TARGET_GROUP, TargetGroupArn, targetGroup));
    if (differences(targetGroup, healthCheck)) {
      steps.push(
        adjust("ModifyTargetGroup", `set the health check of ${Name}`, [], () =>
          elb.send(new ModifyTargetGroupCommand({ TargetGroupArn, ...healthCheck })),
        ),
      );
    }
  } else {
    steps.push({
      key: TARGET_GROUP,
      needs: [VPC],
      summary: `create target group ${Name}`,
      action: "elasticloadbalancing:CreateTargetGroup",
      creates: "deduplicated",
      async apply({ idOf }) {
        const command = new CreateTargetGroupCommand({
          ...healthCheck,
          Name,
          VpcId: idOf(VPC),
          Protocol: "TCP",
          Port: API_SERVER_PORT,
          TargetType: "instance",
          Tags: tagList(tagsOfPart(site, TARGET_GROUP)),
        });
        return { id: (await elb.send(command)).TargetGroups?.[0]?.TargetGroupArn };
      },
    });
  }

  if (differences(targetGroup?.attributes ?? {}, TARGET_ATTRIBUTES)) {
    const summary = `set the attributes of ${Name}`;
    steps.push(
      adjust("ModifyTargetGroupAttributes", summary, [TARGET_GROUP], ({ idOf }) => {
        const input = {
          TargetGroupArn: idOf(TARGET_GROUP),
          Attributes: tagList(TARGET_ATTRIBUTES),
        };
        return elb.send(new ModifyTargetGroupAttributesCommand(input));
      }),
    );
  }
  return steps;
}

function planListener({ site, port }: Blueprint, { listener, targetGroup }: Front): Step[] {
  const { elb } = site.aws;
  const forwarding = ({ idOf }: ApplyContext): { DefaultActions: Action[] } => ({
    DefaultActions: [{ Type: "forward", TargetGroupArn: idOf(TARGET_GROUP) }],
  });
  if (!listener) {
    return [
      adjust("CreateListener", `listen on port ${port}`, [BALANCER, TARGET_GROUP], (context) => {
        const command = new CreateListenerCommand({
          ...forwarding(context),
          LoadBalancerArn: context.idOf(BALANCER),
          Protocol: "TCP",
          Port: port,
          Tags: tagList(tagsOfPart(site, LISTENER)),
        });
        return elb.send(command);
      }),
    ];
  }
  const { ListenerArn, DefaultActions = [] } = listener;
  const steps = mendTags(site, LISTENER, ListenerArn, listener);
  if (!targetGroup || DefaultActions[0]?.TargetGroupArn !== targetGroup.TargetGroupArn) {
    steps.push(
      adjust("ModifyListener", `point port ${port} at the API servers`, [TARGET_GROUP], (context) =>
        elb.send(new ModifyListenerCommand({ ListenerArn, ...forwarding(context) })),
      ),
    );
  }
  return steps;
}
