import { awsTarget } from "./aws.ts";
import { AWS_IN_EXISTING_VPC, AWS_WITH_IGNITION } from "./aws-features.ts";
import { GCP } from "./gcp.ts";

export const TARGETS = [awsTarget("aws"), AWS_IN_EXISTING_VPC, AWS_WITH_IGNITION, GCP];
