import { z } from "zod";
import type { Finding } from "../../../src/kube/kind.ts";
import { fields, int64, keyedList, strings, unsupported } from "../../../src/kube/schema.ts";
import { flag, ingressRule, notImplemented, text, when } from "./common.ts";
import { checkIngressRules } from "./network.ts";

const ipType = z.enum(["ipv4", "ipv6"]);

const healthCheckTimes = {
  intervalSeconds: int64.min(5).max(300),
  timeoutSeconds: int64.min(2).max(120),
  thresholdCount: int64.min(2).max(10),
  unhealthyThresholdCount: int64.min(2).max(10),
};

const listener = fields(
  {
    port: int64.min(1).max(65_535),
    protocol: z.enum(["TCP"]).default("TCP"),
    targetGroupIPType: ipType,
    healthCheck: fields({
      ...healthCheckTimes,
      path: text,
      port: text,
      protocol: z.enum(["TCP", "HTTP", "HTTPS"]),
    }),
  },
  "port",
);

export const balancer = fields({
  loadBalancerType: z
    .enum(["classic", "elb", "alb", "nlb", "disabled"])
    .default("classic")
    .describe("Keelson implements nlb."),
  name: text
    .max(32)
    .regex(/^[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?$/)
    .describe("NAMESPACE-CLUSTER-apiserver unless given, or a hash when that is too long."),
  scheme: z.enum(["internet-facing", "internal"]).default("internet-facing"),
  crossZoneLoadBalancing: flag,
  healthCheckProtocol: z.enum(["TCP", "SSL", "HTTP", "HTTPS", "TLS", "UDP"]),
  healthCheck: fields(healthCheckTimes),
  additionalSecurityGroups: strings.describe("Ids of further security groups for the balancer."),
  ingressRules: z.array(ingressRule).describe("Who may reach the API server; anyone unless given."),
  additionalListeners: unsupported(keyedList(listener, "port")),
  disableHostsRewrite: unsupported(flag, true),
  dnsResolutionCheck: unsupported(z.enum(["None", "Enabled"]), "None"),
  preserveClientIP: unsupported(flag),
  subnets: unsupported(strings),
  targetGroupIPType: unsupported(ipType, "ipv4"),
});
export type BalancerSpec = z.infer<typeof balancer>;

export function checkBalancer(spec: BalancerSpec = {}): Finding[] {
  const path = "spec.controlPlaneLoadBalancer";
  const { loadBalancerType: type = "classic", healthCheckProtocol: protocol = "TCP" } = spec;
  const what = `a balancer of type ${type}${type === "classic" ? " (the default; set nlb)" : ""}`;
  return [
    ...notImplemented(type !== "nlb", `${path}.loadBalancerType`, what),
    ...when(
      type === "nlb" && !["TCP", "HTTP", "HTTPS"].includes(protocol),
      `${path}.healthCheckProtocol`,
      "must be TCP, HTTP or HTTPS for a network load balancer",
    ),
    ...checkIngressRules(spec.ingressRules, `${path}.ingressRules`),
  ];
}
