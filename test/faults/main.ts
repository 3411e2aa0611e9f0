import { Command } from "commander";
import { startVitest } from "vitest/node";

const command = new Command("npm run test:faults --")
  .argument("[files...]", "parts of the names of test files")
  .option("--all", "every crash point, and 200 schedules", false)
  .option("--seed <number>", "picks the sample and the schedules", "1")
  .option("--run <number>", "only this run of a cloud's crash sweep")
  .option("-t, --name <pattern>", "only the tests whose names match")
  .parse();
const { all, seed, run, name } = command.opts();
if (!/^-?\d+$/.test(seed)) command.error("--seed takes a whole number");
if (run !== undefined && !/^[1-9]\d*$/.test(run)) command.error("--run takes a number from 1");

const vitest = await startVitest("test", command.args, {
  run: true,
  project: "faults",
  reporters: "verbose",
  testNamePattern: name,
  provide: { faults: { all, seed: Number(seed), run: run && Number(run) } },
});
await vitest.exit();
