import { rmSync } from "node:fs";
import type { TestProject } from "vitest/node";
import { startMoto } from "../../sandbox/aws/moto.ts";
import type { Access } from "../../sandbox/kubernetes.ts";
import { writeRepositories } from "./clusterctl.ts";
import { LOGS } from "./commands.ts";
import { type Repositories, startManagement } from "./management.ts";
import type { RigPrograms } from "./programs.ts";

export interface Rig extends Repositories {
  /** The management cluster, and the one that clusters are moved to. */
  first: Access;
  second: Access;
  motoUrl: string;
}

declare module "vitest" {
  interface ProvidedContext {
    rig: Rig;
  }
}

export default async function setUp(project: TestProject) {
  const { KEELSON_RIG_PROGRAMS } = process.env;
  if (!KEELSON_RIG_PROGRAMS) throw new Error("Start this suite with `npm run test:e2e`.");
  const programs: RigPrograms = JSON.parse(KEELSON_RIG_PROGRAMS);
  rmSync(LOGS, { recursive: true, force: true });

  const base = { programs, ...(await writeRepositories(programs)) };
  const [first, second, moto] = await Promise.all([
    startManagement("first", base),
    startManagement("second", base),
    startMoto(programs),
  ]);
  project.provide("rig", { ...base, first: first.admin, second: second.admin, motoUrl: moto.url });
  return async () => {
    await Promise.all([first.stop(), second.stop(), moto.stop()]);
  };
}
