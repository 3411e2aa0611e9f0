import { AWS } from "./aws.ts";
import { GCP } from "./gcp.ts";

export const CLOUDS = [AWS, GCP];
