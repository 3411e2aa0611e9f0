import { afterAll, beforeAll } from "vitest";
import type { CloudKind, EmulatedCloud } from "../rig/cloud.ts";
import { steps } from "../rig/steps.ts";
import { RealCluster } from "./cluster.ts";
import type { Management } from "./management.ts";

export type Suite<Cloud extends EmulatedCloud> = ReturnType<typeof suiteCluster<Cloud>>;

/** Call it in a suite. The cluster is there from the suite's first step. */
export function suiteCluster<Cloud extends EmulatedCloud>(
  name: string,
  kind: CloudKind<Cloud>,
  management: () => Management,
) {
  const suite = {
    cluster: undefined! as RealCluster<Cloud>,
    emptyAccount: [] as string[],
    step: steps((): Promise<string> => suite.cluster.report()),
  };
  beforeAll(async () => {
    suite.cluster = await RealCluster.prepare(name, kind, management());
    suite.emptyAccount = await suite.cluster.cloud.everything();
  });
  afterAll(() => suite.cluster?.stop());
  return suite;
}
