import { awsTarget } from "./aws.ts";
import { GCP } from "./gcp.ts";

export const TARGETS = [awsTarget("aws"), GCP];
