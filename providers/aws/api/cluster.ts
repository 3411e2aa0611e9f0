import { z } from "zod";
import { clusterStatus, columnsWith, endpoint, templateOf } from "../../../src/capi/schema.ts";
import { defineKind, type Kind } from "../../../src/kube/kind.ts";
import {
  anyObject,
  fields,
  strings,
  unchanged,
  unsupported,
  withRules,
} from "../../../src/kube/schema.ts";
import { balancer, checkBalancer } from "./balancer.ts";
import {
  API,
  checkLookupFormat,
  checkTags,
  flag,
  identityReference,
  imageLookup,
  tags,
  text,
  when,
} from "./common.ts";
import { checkNetwork, network } from "./network.ts";

const spec = fields({
  region: text.describe("The AWS region."),
  partition: text.describe("Not needed: the region decides the partition."),
  identityRef: identityReference.describe("The controller identity `default` unless given."),
  sshKeyName: text.describe('The key pair for machines that name none; "" for no key.'),
  additionalTags: tags,
  controlPlaneEndpoint: endpoint,
  controlPlaneLoadBalancer: balancer.describe("The balancer in front of the API servers."),
  network,
  ...imageLookup,
  bastion: fields({
    enabled: unsupported(flag),
    allowedCIDRBlocks: strings,
    ami: text,
    disableIngressRules: flag,
    instanceType: text,
  }),
  s3Bucket: unsupported(
    fields(
      {
        name: text
          .min(3)
          .max(63)
          .regex(/^[a-z0-9][a-z0-9.-]+[a-z0-9]$/),
        bestEffortDeleteObjects: flag,
        controlPlaneIAMInstanceProfile: text,
        nodesIAMInstanceProfiles: strings,
        presignedURLDuration: text,
      },
      "name",
    ),
  ),
  secondaryControlPlaneLoadBalancer: unsupported(balancer),
});
export type AWSClusterSpec = z.infer<typeof spec>;

const REGION = /^[a-z]+(-[a-z]+)+-\d+$/;

export const awsCluster: Kind<AWSClusterSpec> = defineKind({
  ...API,
  kind: "AWSCluster",
  plural: "awsclusters",
  shortNames: ["awsc"],
  description: "The network, security groups and API server balancer of one cluster on AWS.",
  columns: columnsWith(
    { name: "VPC", jsonPath: ".spec.network.vpc.id" },
    { name: "Endpoint", jsonPath: ".spec.controlPlaneEndpoint.host", priority: 1 },
  ),
  spec: withRules(
    spec,
    unchanged("region", { once: "region", why: "the cluster's resources are there" }),
    unchanged("controlPlaneLoadBalancer.name", { why: "the balancer is found by it" }),
  ),
  status: fields({
    ...clusterStatus,
    ready: flag.default(false),
    networkStatus: anyObject.describe("The balancer, the security groups and the NAT addresses."),
    bastion: anyObject,
  }),
  rules: ({ region = "", ...rest }) => [
    ...when(!REGION.test(region), "spec.region", "must name an AWS region, such as us-east-1"),
    ...checkTags(rest.additionalTags, "spec.additionalTags"),
    ...checkLookupFormat(rest.imageLookupFormat, "spec.imageLookupFormat"),
    ...checkNetwork(rest.network),
    ...checkBalancer(rest.controlPlaneLoadBalancer),
  ],
});

export const awsClusterTemplate: Kind = templateOf(awsCluster, spec, { shortNames: ["awsct"] });
