import { afterAll, beforeAll, inject } from "vitest";
import { startKubernetes } from "../../sandbox/kubernetes.ts";
import type { SimulatedNode } from "../../sandbox/openshift/node.ts";
import { Operator } from "../../sandbox/openshift/operator.ts";

export const AUTH = btoa("robot:canary-password");
export const configOf = (auth: string) =>
  JSON.stringify({ auths: { "quay.example": { auth } } }, null, 2);
export const [OLD, NEW] = [configOf(btoa("robot:old")), configOf(AUTH)];
export const ONE_NODE = { master: ["m0"], worker: [] };
export const DRIFTED = { drift: "once" } as const;

export let openshift: Awaited<ReturnType<typeof startKubernetes>>;
export let operator: Operator;

/** Sets `openshift` and `operator` for the tests of the calling file. */
export function useOpenShift() {
  beforeAll(async () => {
    openshift = await startKubernetes(inject("sandbox").programs);
    operator = await new Operator(openshift.client).install(openshift.until);
  });
  afterAll(async () => {
    operator.stop();
    await openshift.stop();
  });
}

export async function clusterWith(
  trouble: Partial<Pick<SimulatedNode, "drift" | "hung">> = {},
  names: Record<string, string[]> = ONE_NODE,
  pullSecret = OLD,
) {
  await operator.reset(pullSecret, names);
  for (const node of operator.nodes) node.drift = trouble.drift ?? "none";
  await operator.beat();
  for (const node of operator.nodes) node.hung = trouble.hung ?? "no";
  return operator.nodes[0]!;
}
