import type { TestProject } from "vitest/node";
import { type SandboxAddress, startSandbox } from "../sandbox/sandbox.ts";
import { FAKE_MANIFESTS } from "./fake-provider.ts";

declare module "vitest" {
  interface ProvidedContext {
    sandbox: SandboxAddress;
  }
}

/** One API server and one moto for a whole run. */
export default async function setUp(project: TestProject) {
  const sandbox = await startSandbox(FAKE_MANIFESTS);
  project.provide("sandbox", sandbox.address);
  return async () => {
    await sandbox.stop();
  };
}
