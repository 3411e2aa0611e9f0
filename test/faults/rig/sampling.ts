import { inject } from "vitest";

declare module "vitest" {
  interface ProvidedContext {
    faults: { all: boolean; seed: number; run?: number };
  }
}

/** `all` runs every crash point and many schedules; otherwise the seed picks a sample. */
export const { all: EVERYTHING, seed: SEED, run: ONLY_RUN } = inject("faults");

export const REPLAY = `replay with: npm run test:faults -- --seed ${SEED}${EVERYTHING ? " --all" : ""}`;
