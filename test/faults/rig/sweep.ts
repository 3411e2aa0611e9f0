import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { expect } from "vitest";
import { MINUTE } from "../../support/world.ts";
import { type Moment, Saboteur } from "./crash.ts";
import { PHASES, stateOf } from "./phases.ts";
import { Run } from "./run.ts";
import { EVERYTHING, ONLY_RUN, REPLAY, SEED } from "./sampling.ts";
import type { TargetKind } from "./target.ts";

const SAMPLED_RUNS = 2;
const MOMENTS: Moment[] = ["before the write", "with the reply lost"];

type CrashPoint = { write: string; moment: Moment };
type Plan = { number: number; aims: (CrashPoint | undefined)[] };
type Recorded = { points: CrashPoint[]; state: Awaited<ReturnType<typeof stateOf>> };

async function recordCleanRun(kind: TargetKind) {
  const run = await Run.start(kind);
  const saboteur = new Saboteur(run.target);
  const recorded: Recorded[] = [];
  for (const phase of Object.values(PHASES)) {
    saboteur.arm();
    await phase(run);
    await run.world.advance(MINUTE);
    const points = saboteur.writes.flatMap((write) => MOMENTS.map((moment) => ({ write, moment })));
    recorded.push({ points, state: await stateOf(run) });
  }
  expect(recorded.at(-1)!.state.cloud).toEqual(run.empty);
  await run.expectNoSecretShown();
  await run.world.stop();
  return recorded;
}

/** The phases again, from an empty account, with one crash in each. Resolves to how many fell. */
async function runWithCrashes(kind: TargetKind, clean: Recorded[], { number, aims }: Plan) {
  const run = await Run.start(kind);
  const saboteur = new Saboteur(run.target);
  const phases = Object.entries(PHASES).slice(0, aims.findLastIndex(Boolean) + 1);
  for (const [index, [name, phase]] of phases.entries()) {
    const { write, moment } = aims[index] ?? {};
    const { state } = clean[index]!;
    saboteur.arm(write, moment);
    try {
      await phase(run);
      // What a crash left in doubt is looked for a while longer. The comparison below says what differs.
      let reached;
      const same = async () => isDeepStrictEqual((reached = await stateOf(run)), state);
      await run.world.until(same, 6 * MINUTE).catch(() => {});
      expect(run.wishes.broken).toEqual([]);
      expect(reached).toEqual(state);
    } catch (error) {
      const where = `on ${kind.name}, in "${name}", crashing at ${write} ${moment}`;
      (error as Error).message += `\n${where}; ${REPLAY} --run ${number}`;
      await run.world.stop();
      throw error;
    }
  }
  await run.expectNoSecretShown();
  await run.world.stop();
  return saboteur.crashes;
}

const losesLaunch = ({ write, moment }: CrashPoint) =>
  /^(RunInstances|instances\.insert) /.test(write) && moment === "with the reply lost";

/** A lost launch is the costliest of crashes, so no seed leaves it out. */
function sampleOf(points: CrashPoint[]) {
  const shuffled = fc.shuffledSubarray(points, { minLength: points.length });
  const [sample = []] = fc.sample(shuffled, { seed: SEED, numRuns: 1 });
  const launch = sample.filter(losesLaunch).slice(0, 1);
  return [...new Set([...launch, ...sample])].slice(0, SAMPLED_RUNS);
}

/** Every crash point of every phase, or a sample of them. */
export async function sweep(kind: TargetKind) {
  const clean = await recordCleanRun(kind);
  const lists = clean.map(({ points }) => (EVERYTHING ? points : sampleOf(points)));
  const plans = Array.from({ length: Math.max(...lists.map(({ length }) => length)) })
    .map((_, index): Plan => ({ number: index + 1, aims: lists.map((list) => list[index]) }))
    .filter(({ number }) => number === (ONLY_RUN ?? number));
  expect(plans, `the sweep has no run ${ONLY_RUN}`).not.toEqual([]);

  let crashes = 0;
  const failures: unknown[] = [];
  for (const plan of plans) {
    try {
      crashes += await runWithCrashes(kind, clean, plan);
    } catch (error) {
      // A whole sweep is long, so a failure shows at once and hides no later one.
      console.error(error);
      failures.push(error);
    }
  }
  if (failures.length > 0) throw new AggregateError(failures);
  // Passes that run side by side can make one status write of two, so a few points are not met again.
  const aimed = plans.flatMap(({ aims }) => aims).filter(Boolean).length;
  console.log(`${kind.name}: ${crashes} crashes at ${aimed} points, in ${plans.length} runs`);
  expect(crashes).toBeGreaterThan(aimed / 2);
}
