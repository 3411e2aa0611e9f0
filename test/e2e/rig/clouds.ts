import { AWS } from "./aws.ts";

export const CLOUDS = [AWS];
