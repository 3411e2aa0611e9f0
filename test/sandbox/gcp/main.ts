import { Command } from "commander";
import { systemClock } from "../../../src/kube/clock.ts";
import { REGIONS } from "./catalog.ts";
import { GceEmulator, IMAGE, PROJECT } from "./emulator.ts";

const command = new Command("npm run gce-emulator --")
  .description("serve an emulated Compute Engine on loopback")
  .option("--port <number>", "0 for any free one", "0")
  .parse();

/** Slow enough to be seen as asynchronous, and quick enough to try things by hand. */
const DELAYS = { operation: 200, instanceStart: 1000, instanceStop: 1000, healthy: 1000 };

try {
  const gce = await new GceEmulator(systemClock, DELAYS).start(Number(command.opts().port));
  // Nobody reads the log of calls here, and it would grow for ever.
  gce.observe(() => (gce.calls.length = 0));
  console.log(`Compute Engine emulator: --gcp-endpoint ${gce.url}`);
  console.log(`project ${PROJECT}, image ${IMAGE}, regions ${Object.keys(REGIONS).join(", ")}`);
} catch (error) {
  command.error(`cannot listen on --port ${command.opts().port}: ${(error as Error).message}`);
}
