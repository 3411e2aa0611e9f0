import { z } from "zod";
import { columnsWith, conditions, machineStatus, templateOf } from "../../../src/capi/schema.ts";
import { defineKind, type Kind } from "../../../src/kube/kind.ts";
import { fields, unchanged, withRules } from "../../../src/kube/schema.ts";
import { API, text } from "./common.ts";
import { checkInstance, instanceFields } from "./instance.ts";

const spec = fields(
  {
    ...instanceFields,
    providerID: text.describe("Recorded by Keelson: gce://PROJECT/ZONE/NAME."),
    aliasIPRanges: z
      .array(
        fields(
          {
            ipCidrRange: text
              .regex(/^(\d{1,3}(\.\d{1,3}){3}(\/\d\d?)?|\/\d\d?)$/)
              .describe("An address, a network, or only a size such as /24."),
            subnetworkRangeName: text,
          },
          "ipCidrRange",
        ),
      )
      .describe("Alias address ranges of the VM's interface."),
  },
  "instanceType",
);
export type GCPMachineSpec = z.infer<typeof spec>;

const CHANGEABLE = ["additionalLabels", "additionalNetworkTags"];
const why = "the VM exists already; replace the Machine";

export const gcpMachine: Kind<GCPMachineSpec> = defineKind({
  ...API,
  kind: "GCPMachine",
  plural: "gcpmachines",
  description: "The Compute Engine VM of one Machine. The VM takes this object's name.",
  columns: columnsWith(
    { name: "State", jsonPath: ".status.instanceState" },
    { name: "InstanceID", jsonPath: ".spec.providerID" },
  ),
  spec: withRules(
    spec,
    ...Object.keys(spec.shape)
      .filter((field) => !CHANGEABLE.includes(field))
      .map((field) => unchanged(field, { once: "providerID", why })),
  ),
  status: fields({ ...machineStatus, instanceState: text }),
  rules: checkInstance,
});

export const gcpMachineTemplate: Kind = templateOf(gcpMachine, spec, {
  status: fields({
    capacity: z.record(text, z.unknown().meta({ "x-kubernetes-int-or-string": true })),
    nodeInfo: fields({ architecture: text, operatingSystem: text }),
    conditions,
  }),
});
