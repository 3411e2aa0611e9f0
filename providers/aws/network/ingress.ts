import type { AWSClusterSpec } from "../api/cluster.ts";
import type { IngressRule } from "../api/common.ts";
import { natHosts, type PlannedSubnet, publicIpKey, vpcBlockOf } from "./layout.ts";

/** The traffic that each of a cluster's security groups lets in. The defaults are CAPA's. */

export const GROUP_ROLES = ["apiserver-lb", "lb", "controlplane", "node"] as const;
export type GroupRole = (typeof GROUP_ROLES)[number];

export const API_SERVER_PORT = 6443;

export const groupKey = (role: string): string => `security-group/${role}`;

/** `key` stands for a group or an address that may not exist yet. */
export type Source = { literal: string } | { key: string };

export interface Rule {
  description: string;
  protocol: string;
  fromPort: number;
  toPort: number;
  sources: Source[];
}

const CALICO = [
  { description: "bgp (calico)", protocol: "tcp", fromPort: 179, toPort: 179 },
  { description: "IP-in-IP (calico)", protocol: "4", fromPort: -1, toPort: 65_535 },
];

const literally = (...values: string[]): Source[] => values.map((literal) => ({ literal }));
const groups = (...roles: string[]): Source[] => roles.map((role) => ({ key: groupKey(role) }));

function tcp(description: string, sources: Source[], fromPort: number, toPort = fromPort): Rule {
  return { description, protocol: "tcp", fromPort, toPort, sources };
}

function fromSpec(rules: IngressRule[] | undefined, natAddresses: Source[]): Rule[] {
  return (rules ?? []).map(({ description, protocol, fromPort, toPort, ...from }) => {
    const named = [
      ...(from.natGatewaysIPsSource ? natAddresses : []),
      ...literally(...(from.cidrBlocks ?? []), ...(from.sourceSecurityGroupIds ?? [])),
      ...groups(...(from.sourceSecurityGroupRoles ?? [])),
    ];
    const sources = named.length > 0 ? named : groups("controlplane");
    return { description, protocol, fromPort, toPort, sources };
  });
}

export function ingressOf(
  role: GroupRole,
  { network = {}, controlPlaneLoadBalancer: balancer = {} }: AWSClusterSpec,
  { layout, port }: { layout: PlannedSubnet[]; port: number },
): Rule[] {
  const [anywhere, vpc] = [literally("0.0.0.0/0"), literally(vpcBlockOf(network))];
  const nats = natHosts(layout).map((host) => ({ key: publicIpKey(host.availabilityZone) }));
  const allNodes = groups("controlplane", "node");
  const cniRules = network.cni ? (network.cni.cniIngressRules ?? []) : CALICO;
  const cni = cniRules.map((rule) => ({ ...rule, sources: allNodes }));
  switch (role) {
    case "apiserver-lb": {
      const own = fromSpec(balancer.ingressRules, nats);
      const fromKubelets = tcp("Kubernetes API", balancer.scheme === "internal" ? vpc : nats, port);
      return [fromKubelets, ...(own.length > 0 ? own : [tcp("Kubernetes API", anywhere, port)])];
    }
    case "lb":
      return [tcp("Allow NLB traffic to the control plane instances.", vpc, port)];
    case "controlplane":
      return [
        ...cni,
        tcp("Kubernetes API", [...groups("apiserver-lb"), ...allNodes], API_SERVER_PORT),
        tcp("etcd", groups("controlplane"), 2379),
        tcp("etcd peer", groups("controlplane"), 2380),
        ...fromSpec(network.additionalControlPlaneIngressRules, nats),
      ];
    case "node": {
      const allowed = literally(...(network.nodePortIngressRuleCidrBlocks ?? []));
      return [
        ...cni,
        tcp("Node Port Services", allowed.length > 0 ? allowed : anywhere, 30_000, 32_767),
        tcp("Kubelet API", allNodes, 10_250),
        ...fromSpec(network.additionalNodeIngressRules, nats),
      ];
    }
  }
}
