import { z } from "zod";
import { defineKind, type Kind } from "../../../src/kube/kind.ts";
import { fields, int32, stringMap, strings } from "../../../src/kube/schema.ts";
import { API, identityReference, text } from "./common.ts";

const allowedNamespaces = fields({
  list: strings.nullable(),
  selector: fields({
    matchLabels: stringMap,
    matchExpressions: z.array(
      fields({ key: text, operator: text, values: strings }, "key", "operator"),
    ),
  }).meta({ "x-kubernetes-map-type": "atomic" }),
})
  .nullable()
  .describe("The namespaces whose clusters may use the identity. Empty allows all; unset, none.");
export type AllowedNamespaces = z.infer<typeof allowedNamespaces>;

export const MOVE_HIERARCHY = { "clusterctl.cluster.x-k8s.io/move-hierarchy": "" };

const IDENTITY = { ...API, clusterScoped: true, labels: { ...API.labels, ...MOVE_HIERARCHY } };

export const controllerIdentity: Kind<{ allowedNamespaces?: AllowedNamespaces }> = defineKind({
  ...IDENTITY,
  kind: "AWSClusterControllerIdentity",
  plural: "awsclustercontrolleridentities",
  shortNames: ["awsci"],
  description: "Says which namespaces may use the manager's own AWS credentials.",
  spec: fields({ allowedNamespaces }),
});

export const roleIdentity: Kind = defineKind({
  ...IDENTITY,
  kind: "AWSClusterRoleIdentity",
  plural: "awsclusterroleidentities",
  shortNames: ["awsri"],
  description: "An IAM role to assume. Stored, but a cluster that refers to one is refused.",
  spec: fields(
    {
      allowedNamespaces,
      roleARN: text,
      sessionName: text,
      durationSeconds: int32.min(900).max(43_200),
      externalID: text,
      inlinePolicy: text,
      policyARNs: strings,
      sourceIdentityRef: identityReference,
    },
    "roleARN",
  ),
});

export const staticIdentity: Kind = defineKind({
  ...IDENTITY,
  kind: "AWSClusterStaticIdentity",
  plural: "awsclusterstaticidentities",
  shortNames: ["awssi"],
  description: "Access keys in a Secret. Stored, but a cluster that refers to one is refused.",
  spec: fields({ allowedNamespaces, secretRef: text }, "secretRef"),
});
