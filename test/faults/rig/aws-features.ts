import { roleIdentity } from "../../../providers/aws/api/identity.ts";
import { PROFILES } from "../../sandbox/aws/account.ts";
import {
  ADDRESS_POOL,
  EDGE_SUBNETS,
  GIANT_SWARM,
  OPENSHIFT,
  PRIVATE,
  PUBLIC,
} from "../../support/aws-distributions.ts";
import { existingVpc } from "../../support/aws-existing-vpc.ts";
import { CREDENTIALS, NLB, POOL, WORKER } from "../../support/aws-world.ts";
import { awsTarget } from "./aws.ts";

export const AWS_IN_EXISTING_VPC = awsTarget(
  "aws with an existing VPC, a role, a classic load balancer, a bastion, SSM and spot",
  async ({ world, gateway, aws }) => {
    const identityRef = { kind: roleIdentity.kind, name: world.namespace };
    const roleARN = gateway.sts.addRole("tenant", { caller: CREDENTIALS.accessKeyId });
    await world.client.create(roleIdentity, {
      metadata: { name: identityRef.name },
      spec: { roleARN, allowedNamespaces: {} },
    });
    const { network } = await existingVpc(aws);
    return {
      zones: ["us-east-1b", "us-east-1a", "us-east-1c"],
      cluster: { region: gateway.region, identityRef, network, bastion: { enabled: true } },
      machine: {
        ...WORKER,
        spotMarketOptions: {},
        cloudInit: { secureSecretsBackend: "ssm-parameter-store" },
      },
      pool: {
        ...POOL,
        mixedInstancesPolicy: { instancesDistribution: { onDemandPercentageAboveBaseCapacity: 0 } },
        lifecycleHooks: [
          {
            name: "farewell",
            lifecycleTransition: "autoscaling:EC2_INSTANCE_TERMINATING",
            // Nothing answers this hook, and by default it would hold each instance for an hour.
            heartbeatTimeout: "30s",
          },
        ],
        suspendProcesses: { processes: { azRebalance: true } },
      },
    };
  },
);

export const AWS_WITH_IGNITION = awsTarget("aws with IPv6 and Ignition", ({ world }) => {
  world.dataFormat = "ignition";
  return {
    cluster: {
      ...NLB,
      network: { vpc: { availabilityZoneUsageLimit: 1, ipv6: {} } },
      s3Bucket: {
        name: "cluster-api-provider-aws-demo",
        controlPlaneIAMInstanceProfile: PROFILES.controlPlane,
        nodesIAMInstanceProfiles: [PROFILES.nodes],
      },
    },
    pool: { ...POOL, ignition: { version: "3.4" } },
  };
});

export const AWS_AS_DISTRIBUTIONS_USE_IT = awsTarget(
  "aws with two load balancers, pools of addresses, edge zones and dedicated hosts",
  ({ gateway }) => {
    gateway.addressPools.ipam.set("ipam-pool-1", { name: "fleet", block: "10.0.0.0/8" });
    gateway.addressPools.publicIpv4.set(ADDRESS_POOL.publicIpv4Pool, 100);
    const { vpc, subnets } = GIANT_SWARM.network;
    const onlyIpv6 = { id: "six", availabilityZone: PUBLIC.availabilityZone, isIpv6: true };
    return {
      cluster: {
        ...OPENSHIFT,
        network: {
          vpc: { ...vpc, ipamPool: { name: "fleet" }, elasticIpPool: ADDRESS_POOL, ipv6: {} },
          subnets: [subnets[0], PUBLIC, PRIVATE, EDGE_SUBNETS[1], onlyIpv6],
        },
      },
      machine: {
        ...WORKER,
        publicIP: true,
        elasticIpPool: ADDRESS_POOL,
        tenancy: "host",
        hostAffinity: "host",
        dynamicHostAllocation: {},
      },
      pool: { ...POOL, subnets: [{ filters: [{ name: "tag:Name", values: [PRIVATE.id] }] }] },
    };
  },
);
