import { z } from "zod";
import { columnsWith, poolStatus } from "../../../src/capi/schema.ts";
import { parseDuration } from "../../../src/kube/duration.ts";
import { defineKind, type Finding, type Kind } from "../../../src/kube/kind.ts";
import { fields, int32, int64, strings, unsupported, withRules } from "../../../src/kube/schema.ts";
import {
  API,
  checkReferences,
  checkTags,
  flag,
  resourceReference,
  tags,
  text,
  when,
} from "./common.ts";
import { checkInstance, ignition, instanceFields } from "./instance.ts";

const lifecycleHook = fields(
  {
    name: text,
    lifecycleTransition: z.enum([
      "autoscaling:EC2_INSTANCE_LAUNCHING",
      "autoscaling:EC2_INSTANCE_TERMINATING",
    ]),
    defaultResult: z.enum(["CONTINUE", "ABANDON"]),
    heartbeatTimeout: text,
    notificationMetadata: text,
    notificationTargetARN: text,
    roleARN: text,
  },
  "name",
  "lifecycleTransition",
);

const mixedInstancesPolicy = fields({
  instancesDistribution: fields({
    onDemandAllocationStrategy: z.enum(["prioritized", "lowest-price"]).default("prioritized"),
    onDemandBaseCapacity: int64.default(0),
    onDemandPercentageAboveBaseCapacity: int64.default(100),
    spotAllocationStrategy: z
      .enum([
        "lowest-price",
        "capacity-optimized",
        "capacity-optimized-prioritized",
        "price-capacity-optimized",
      ])
      .default("lowest-price"),
  }),
  overrides: z.array(z.object({ instanceType: text })),
});

const suspendProcesses = fields({
  all: flag,
  processes: fields({
    addToLoadBalancer: flag,
    alarmNotification: flag,
    azRebalance: flag,
    healthCheck: flag,
    instanceRefresh: flag,
    launch: flag,
    replaceUnhealthy: flag,
    scheduledActions: flag,
    terminate: flag,
  }),
});

const spec = fields(
  {
    minSize: int32.min(0).default(1),
    maxSize: int32.min(1).default(1),
    awsLaunchTemplate: fields({
      ...instanceFields,
      enclaveOptions: fields({ enabled: unsupported(flag) }),
      name: unsupported(text),
      versionNumber: unsupported(int64),
    }).describe("The pool's instances. A change here replaces them."),
    availabilityZones: strings.describe("Unless given, the MachinePool's failure domains, or all."),
    availabilityZoneSubnetType: z
      .enum(["public", "private", "all"])
      .describe("Which subnets of the named zones are used; all unless given."),
    subnets: z.array(resourceReference).describe("Takes the place of the zones."),
    additionalTags: tags,
    refreshPreferences: fields({
      disable: flag.describe("Writes new templates, but replaces no instance."),
      strategy: text,
      instanceWarmup: int64.describe("In seconds."),
      minHealthyPercentage: int64,
      maxHealthyPercentage: int64.min(100).max(200),
    }),
    capacityRebalance: flag,
    defaultCoolDown: text.describe("A duration; 5m unless given."),
    defaultInstanceWarmup: text.describe("A duration; 5m unless given."),
    providerID: text.describe("Recorded by Keelson: the ARN of the Auto Scaling group."),
    providerIDList: strings.describe("Recorded by Keelson: every instance of the group."),
    ignition: unsupported(ignition),
    lifecycleHooks: unsupported(z.array(lifecycleHook)),
    mixedInstancesPolicy: unsupported(mixedInstancesPolicy),
    suspendProcesses: unsupported(suspendProcesses, {}),
  },
  "minSize",
  "maxSize",
  "awsLaunchTemplate",
);
export type AWSMachinePoolSpec = z.infer<typeof spec>;

function checkRefresh(preferences: AWSMachinePoolSpec["refreshPreferences"] = {}): Finding[] {
  const {
    strategy = "Rolling",
    minHealthyPercentage: min,
    maxHealthyPercentage: max,
  } = preferences;
  const path = "spec.refreshPreferences";
  const atMin = `${path}.minHealthyPercentage`;
  return [
    ...when(strategy !== "Rolling", `${path}.strategy`, "must be Rolling"),
    ...when(
      (preferences.instanceWarmup ?? 0) < 0,
      `${path}.instanceWarmup`,
      "must not be negative",
    ),
    ...when(min !== undefined && (min < 0 || min > 100), atMin, "must be from 0 to 100"),
    ...when(
      max !== undefined && (min === undefined || max - min > 100),
      atMin,
      "must be given with maxHealthyPercentage, and be at most 100 below it",
    ),
  ];
}

export const awsMachinePool: Kind<AWSMachinePoolSpec> = defineKind({
  ...API,
  kind: "AWSMachinePool",
  plural: "awsmachinepools",
  shortNames: ["awsmp"],
  description: "The launch template and Auto Scaling group of one MachinePool.",
  columns: columnsWith(
    { name: "Replicas", jsonPath: ".status.replicas", type: "integer" },
    { name: "MinSize", jsonPath: ".spec.minSize", type: "integer" },
    { name: "MaxSize", jsonPath: ".spec.maxSize", type: "integer" },
  ),
  spec: withRules(spec, {
    rule: "self.minSize <= self.maxSize",
    message: "minSize must not be above maxSize",
  }),
  status: fields({
    ...poolStatus,
    asgStatus: text,
    instances: z.array(fields({ instanceID: text, version: text })),
    launchTemplateID: text,
    launchTemplateVersion: text,
  }),
  rules: (pool) => [
    ...when(pool.minSize > pool.maxSize, "spec.minSize", "must not be above maxSize"),
    ...checkInstance(pool.awsLaunchTemplate, "spec.awsLaunchTemplate"),
    ...checkTags(pool.additionalTags, "spec.additionalTags"),
    ...checkReferences(pool.subnets, "spec.subnets"),
    ...checkRefresh(pool.refreshPreferences),
    ...(["defaultCoolDown", "defaultInstanceWarmup"] as const).flatMap((field) =>
      when(
        parseDuration(pool[field] ?? "0") === undefined,
        `spec.${field}`,
        "must be a duration such as 5m",
      ),
    ),
  ],
});
