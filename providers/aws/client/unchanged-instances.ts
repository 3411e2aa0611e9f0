import { createHash } from "node:crypto";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { timeSlice } from "#provider-sdk";
import type { DescribeInstancesResult, EC2Client, Reservation } from "@aws-sdk/client-ec2";
import { LRUCache } from "lru-cache";

/** Parsing instances is most of what a fleet costs, and nearly all are as they were last listed. */

interface Listed {
  digest: string;
  /** Set if it was last listed in the very same words. */
  reservation?: Reservation;
}

/** Longer than a poll. */
const WHILE_LISTED = { ttl: 3 * 60_000, ttlAutopurge: true, updateAgeOnGet: true };

/** Users' text in the answer is escaped, so it holds none of these tags. */
function withOutermostItems(xml: string, replace: (item: string) => string): string {
  let [result, depth, from] = ["", 0, 0];
  for (const { 0: tag, index } of xml.matchAll(/<\/?item>/g)) {
    if (tag === "<item>" && depth++ === 0) {
      result += xml.slice(from, index);
      from = index;
    } else if (tag === "</item>" && --depth === 0) {
      result += replace(xml.slice(from, index + tag.length));
      from = index + tag.length;
    }
  }
  return result + xml.slice(from);
}

/** Takes known reservations out of each answer before the SDK parses it, and puts them back after. */
export function parseOnlyChangedInstances({ middlewareStack }: EC2Client): void {
  const known = new LRUCache<string, Listed>(WHILE_LISTED);
  const pages = new WeakMap<object, Listed[]>();

  middlewareStack.add(
    (next, context) => async (input) => {
      const result = await next(input);
      const response = result.response as { statusCode: number; body: Readable };
      if (context.commandName !== "DescribeInstancesCommand" || response.statusCode !== 200)
        return result;
      const xml = await text(response.body).finally(timeSlice);
      const page: Listed[] = [];
      const changed = withOutermostItems(xml, (item) => {
        const digest = createHash("sha256").update(item).digest("base64");
        const last = known.get(/<reservationId>([^<]*)/.exec(item)?.[1] ?? "");
        page.push(last?.digest === digest ? last : { digest });
        return last?.digest === digest ? "" : item;
      });
      pages.set(response, page);
      response.body = Readable.from([Buffer.from(changed)]);
      return result;
    },
    { step: "deserialize", priority: "low" },
  );

  middlewareStack.add(
    (next) => async (input) => {
      const result = await next(input);
      const page = pages.get(result.response as object);
      if (!page) return result;
      const output = result.output as DescribeInstancesResult;
      const parsed = output.Reservations ?? [];
      for (const listed of page.filter(({ reservation }) => !reservation)) {
        listed.reservation = parsed.shift()!;
        known.set(listed.reservation.ReservationId!, listed);
      }
      output.Reservations = page.map(({ reservation }) => reservation!);
      return result;
    },
    { step: "deserialize", priority: "high" },
  );
}
