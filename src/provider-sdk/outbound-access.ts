import { type Poll, unlessBrief } from "../runtime/poll.ts";
import { type Result, settled, someOf, stalled } from "../runtime/result.ts";

/** How long one reading of a network's routes serves all its machines, also one that failed. */
export const ROUTING_MAX_AGE_MS = 5 * 60_000;

/** Some appliances take the default route by announcing its two halves. */
export function isDefaultRoute(destination: string | null | undefined): boolean {
  return destination === "0.0.0.0/0" || destination === "0.0.0.0/1";
}

/** From one entry for each instance: why it has no way out, or undefined if it has one. */
export function outboundAccessOf(obstacles: (string | undefined)[]): Result {
  const distinct = [...new Set(obstacles.filter((each) => each !== undefined))];
  if (distinct.length === 0) return settled();
  return stalled("NoOutboundRoute", `there is no route to the internet from ${someOf(distinct)}`);
}

/** A route that is lost shows at the next resync. Somebody waits for a new one, so polls look for that. */
export async function judgeRouting(
  poll: Poll | undefined,
  judge: (maxAgeMs: number) => Promise<Result>,
): Promise<Result> {
  const last = await judge(unlessBrief(poll, ROUTING_MAX_AGE_MS));
  return last.kind === "settled" || !poll?.isBrief ? last : judge(ROUTING_MAX_AGE_MS);
}
