#!/usr/bin/env node
import { main } from "../src/cli/main.ts";

await main({
  aws: async () => (await import("../providers/aws/provider.ts")).awsProvider(),
});
