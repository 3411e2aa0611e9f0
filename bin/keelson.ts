#!/usr/bin/env node
import { main } from "../src/cli/main.ts";

const providers = {
  aws: async () => (await import("../providers/aws/provider.ts")).awsProvider(),
  byoh: async () => (await import("../providers/byoh/provider.ts")).byohProvider(),
};

await main(providers, async (flags, stop) =>
  (await import("../providers/byoh/agent/main.ts")).runAgent(flags, stop),
);
