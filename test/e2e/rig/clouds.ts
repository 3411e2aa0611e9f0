import { describe } from "vitest";
import { AWS } from "./aws.ts";
import type { CloudKind } from "./cloud.ts";
import { GCP } from "./gcp.ts";

/** One suite for each cloud, side by side. `describe.concurrent.for` would run them in turn. */
export function onEachCloud(
  title: string,
  story: (kind: CloudKind) => void,
  { skip = false } = {},
) {
  for (const kind of [AWS, GCP]) {
    describe(`${title} on ${kind.name}`, { concurrent: true, skip }, () => story(kind));
  }
}
