import { z } from "zod";
import { columnsWith, conditions, machineStatus, templateOf } from "../../../src/capi/schema.ts";
import { defineKind, type Kind } from "../../../src/kube/kind.ts";
import {
  fields,
  int32,
  int64,
  stringMap,
  strings,
  unchanged,
  unsupported,
  withRules,
} from "../../../src/kube/schema.ts";
import {
  API,
  checkReference,
  checkTags,
  elasticIpPool,
  flag,
  resourceReference,
  tags,
  text,
  toggle,
} from "./common.ts";
import { checkInstance, ignition, instanceFields } from "./instance.ts";

const spec = fields(
  {
    ...instanceFields,
    instanceType: instanceFields.instanceType.min(2),
    providerID: text.describe("Recorded by Keelson: aws:///ZONE/INSTANCE."),
    instanceID: text.describe("Recorded by Keelson."),
    additionalTags: tags,
    subnet: resourceReference.describe("Unless given, the cluster's in the Machine's zone."),
    publicIP: flag,
    uncompressedUserData: flag.describe("Unless given, user data is gzipped only to make it fit."),
    cloudInit: fields({
      insecureSkipSecretsManager: flag.describe("Puts the bootstrap data in the user data itself."),
      secureSecretsBackend: unsupported(
        z.enum(["secrets-manager", "ssm-parameter-store"]),
        "secrets-manager",
      ),
      secretPrefix: unsupported(text),
      secretCount: unsupported(int32, 0),
    }),
    assignPrimaryIPv6: unsupported(toggle, "disabled"),
    cpuOptions: unsupported(
      fields({
        confidentialCompute: z.enum(["Disabled", "AMDEncryptedVirtualizationNestedPaging"]),
        nestedVirtualization: toggle,
      }),
    ),
    dynamicHostAllocation: unsupported(fields({ tags: stringMap })),
    elasticIpPool: unsupported(elasticIpPool, {}),
    hostAffinity: unsupported(z.enum(["default", "host"]).default("default")),
    hostID: unsupported(text.max(19).regex(/^h-[0-9a-f]{17}$/)),
    ignition: unsupported(ignition),
    networkInterfaceType: unsupported(z.enum(["interface", "efa"]), "interface"),
    networkInterfaces: unsupported(strings.max(2)),
    placementGroupName: unsupported(text),
    placementGroupPartition: unsupported(int64.min(1).max(7)),
    securityGroupOverrides: unsupported(stringMap, {}),
    tenancy: unsupported(z.enum(["default", "dedicated", "host"]), "default"),
  },
  "instanceType",
);
export type AWSMachineSpec = z.infer<typeof spec>;

/** They take effect only at launch, so a later edit would be silently ignored. */
const FIXED_AT_LAUNCH = [
  "providerID",
  "instanceType",
  "ami.id",
  "iamInstanceProfile",
  "sshKeyName",
  "imageLookupFormat",
  "imageLookupOrg",
  "imageLookupBaseOS",
  "rootVolume",
  "nonRootVolumes",
  "subnet",
  "publicIP",
  "instanceMetadataOptions",
  "privateDnsName",
];
const why = "the instance has been launched; replace the Machine instead";

export const awsMachine: Kind<AWSMachineSpec> = defineKind({
  ...API,
  kind: "AWSMachine",
  plural: "awsmachines",
  shortNames: ["awsm"],
  description: "The EC2 instance of one Machine.",
  columns: columnsWith(
    { name: "State", jsonPath: ".status.instanceState" },
    { name: "InstanceID", jsonPath: ".spec.providerID" },
  ),
  spec: withRules(
    spec,
    ...FIXED_AT_LAUNCH.map((field) => unchanged(field, { once: "providerID", why })),
  ),
  status: fields({ ...machineStatus, instanceState: text, dedicatedHost: fields({ id: text }) }),
  rules: (machine) => [
    ...checkInstance(machine, "spec"),
    ...checkTags(machine.additionalTags, "spec.additionalTags"),
    ...(machine.subnet ? checkReference(machine.subnet, "spec.subnet") : []),
  ],
});

export const awsMachineTemplate: Kind = templateOf(awsMachine, spec, {
  shortNames: ["awsmt"],
  status: fields({
    capacity: z.record(text, z.unknown().meta({ "x-kubernetes-int-or-string": true })),
    nodeInfo: fields({
      architecture: z.enum(["amd64", "arm64"]),
      operatingSystem: z.enum(["linux", "windows"]),
    }),
    conditions,
  }),
});
