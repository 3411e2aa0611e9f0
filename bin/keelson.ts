#!/usr/bin/env node
import { loadGcp } from "../providers/gcp/loader.ts";
import { main } from "../src/cli/main.ts";

const providers = {
  aws: async () => (await import("../providers/aws/provider.ts")).awsProvider(),
  gcp: loadGcp,
  byoh: async () => (await import("../providers/byoh/provider.ts")).byohProvider(),
};

await main(providers, async (flags, stop) =>
  (await import("../providers/byoh/agent/main.ts")).runAgent(flags, stop),
);
