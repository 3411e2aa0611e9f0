import { readdirSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "../../sandbox/processes.ts";
import { cacheEntry, locate, runAloud } from "../../sandbox/programs.ts";

/** A folder with the distribution's packages, unpacked and not installed. Undefined without apt. */
export async function unpackedPackages(packages: string[]) {
  if (!locate("apt-get")) return undefined;
  const { folder, fill } = cacheEntry(packages.join());
  await fill(async () => {
    const downloads = scratchFolder();
    await runAloud("apt-get", ["download", "--quiet=2", ...packages], downloads);
    for (const file of readdirSync(downloads)) {
      await runAloud("dpkg-deb", ["--extract", join(downloads, file), folder]);
    }
  });
  return folder;
}
