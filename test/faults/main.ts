import { Command } from "commander";
import { startVitest } from "vitest/node";

const command = new Command("npm run test:faults --")
  .argument("[files...]", "parts of the names of test files")
  .option("--all", "every crash point, and 200 schedules", false)
  .option("--seed <number>", "picks the sample and the schedules", "1")
  .option("-t, --name <pattern>", "only the tests whose names match")
  .parse();
const { all, seed, name } = command.opts();
if (!/^-?\d+$/.test(seed)) command.error("--seed takes a whole number");

const vitest = await startVitest("test", command.args, {
  run: true,
  project: "faults",
  reporters: "verbose",
  testNamePattern: name,
  provide: { faults: { all, seed: Number(seed) } },
});
await vitest.exit();
