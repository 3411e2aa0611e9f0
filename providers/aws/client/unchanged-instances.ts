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

interface Page {
  listed: Listed[];
  /** The XML of the reservations that the SDK has yet to parse. */
  unparsed: string[];
  /** The answer, with the next few of those as its only reservations. */
  nextPart(): { output: never; response: object };
}

/** Longer than a poll. */
const WHILE_LISTED = { ttl: 3 * 60_000, ttlAutopurge: true, updateAgeOnGet: true };
/** A whole page of new instances, as after a restart, would stall the event loop. */
const PARSED_AT_ONCE = 25;

/** Users' text in the answer is escaped, so it holds none of these tags. */
function splitAtOutermostItems(xml: string): { head: string; items: string[]; tail: string } {
  const items: string[] = [];
  let [depth, from, to] = [0, 0, 0];
  for (const { 0: tag, index } of xml.matchAll(/<\/?item>/g)) {
    if (tag === "<item>" && depth++ === 0) from = index;
    else if (tag === "</item>" && --depth === 0) {
      to = index + tag.length;
      items.push(xml.slice(from, to));
    }
  }
  return { head: xml.slice(0, Math.max(0, xml.indexOf("<item>"))), items, tail: xml.slice(to) };
}

/** Gives the SDK only the changed reservations of each answer, a few at a time, and adds the known ones. */
export function parseOnlyChangedInstances({ middlewareStack }: EC2Client): void {
  const known = new LRUCache<string, Listed>(WHILE_LISTED);
  /** By the context of a call. */
  const pages = new WeakMap<object, Page>();

  function pageOf(response: object, xml: string): Page {
    const { head, items, tail } = splitAtOutermostItems(xml);
    const listed = items.map((item): Listed => {
      const digest = createHash("sha256").update(item).digest("base64");
      const last = known.get(/<reservationId>([^<]*)/.exec(item)?.[1] ?? "");
      return last?.digest === digest ? last : { digest };
    });
    const unparsed = items.filter((_, index) => !listed[index]!.reservation);
    const nextPart: Page["nextPart"] = () => {
      const part = head + unparsed.splice(0, PARSED_AT_ONCE).join("") + tail;
      const body = Readable.from([Buffer.from(part)]);
      return { output: undefined as never, response: { ...response, body } };
    };
    return { listed, unparsed, nextPart };
  }

  // Between the SDK's parser and the wire.
  middlewareStack.add(
    (next, context) => async (input) => {
      if (!pages.has(context)) {
        const result = await next(input);
        const response = result.response as { statusCode: number; body: Readable };
        if (context.commandName !== "DescribeInstancesCommand" || response.statusCode !== 200)
          return result;
        pages.set(context, pageOf(response, await text(response.body)));
      }
      await timeSlice();
      return pages.get(context)!.nextPart();
    },
    { step: "deserialize", priority: "low" },
  );

  // Around the parser.
  middlewareStack.add(
    (next, context) => async (input) => {
      pages.delete(context);
      const result = await next(input);
      const page = pages.get(context);
      if (!page) return result;
      const parsed = reservationsIn(result);
      while (page.unparsed.length > 0) parsed.push(...reservationsIn(await next(input)));
      for (const listed of page.listed.filter(({ reservation }) => !reservation)) {
        listed.reservation = parsed.shift()!;
        known.set(listed.reservation.ReservationId!, listed);
      }
      const Reservations = page.listed.map(({ reservation }) => reservation!);
      Object.assign(result.output!, { Reservations });
      return result;
    },
    { step: "deserialize", priority: "high" },
  );
}

function reservationsIn({ output }: { output?: object }): Reservation[] {
  return (output as DescribeInstancesResult).Reservations ?? [];
}
