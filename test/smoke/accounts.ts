import { awsProvider } from "../../providers/aws/provider.ts";
import { gcpProvider } from "../../providers/gcp/provider.ts";

type Variables = (name: string) => string;

/** The smallest cluster that each cloud can make, from the variables that the templates take. */
export const ACCOUNTS = {
  aws(_: string, variable: Variables) {
    const machine = {
      instanceType: "t3.small",
      iamInstanceProfile: "nodes.cluster-api-provider-aws.sigs.k8s.io",
      sshKeyName: "",
      ami: { id: variable("IMAGE_ID") },
    };
    const cluster = {
      region: variable("AWS_REGION"),
      controlPlaneLoadBalancer: { loadBalancerType: "nlb" },
      network: { vpc: { availabilityZoneUsageLimit: 1 } },
    };
    const pool = { minSize: 1, maxSize: 1, awsLaunchTemplate: machine };
    return { provider: awsProvider(), cluster, machine, pool };
  },

  gcp(name: string, variable: Variables) {
    const machine = { instanceType: "e2-standard-2", image: variable("IMAGE_ID") };
    const cluster = {
      project: variable("GCP_PROJECT"),
      region: variable("GCP_REGION"),
      network: { name },
    };
    return { provider: gcpProvider(), cluster, machine, pool: machine };
  },
};
