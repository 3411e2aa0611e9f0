import { createHash } from "node:crypto";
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
  unparsed: Buffer[];
  /** The answer, with the next few of those as its only reservations. */
  nextPart(): { output: never; response: object };
}

/** Longer than a poll. */
const WHILE_LISTED = { ttl: 3 * 60_000, ttlAutopurge: true, updateAgeOnGet: true };
/** A whole page of new instances, as after a restart, would stall the event loop. */
const PARSED_AT_ONCE = 10;

const [OPENING, CLOSING] = [Buffer.from("<item>"), Buffer.from("</item>")];

/**
 * Users' text in the answer is escaped, so it holds none of these tags. The answer stays bytes, since
 * a fleet's pages as strings would bring on a full garbage collection at every poll.
 */
function splitAtOutermostItems(xml: Buffer): { head: Buffer; items: Buffer[]; tail: Buffer } {
  const items: Buffer[] = [];
  let [opening, end] = [xml.indexOf(OPENING), 0];
  const head = xml.subarray(0, Math.max(0, opening));
  while (opening >= 0) {
    const start = opening;
    end = start;
    let depth = 0;
    do {
      const closing = xml.indexOf(CLOSING, end);
      if (closing < 0) throw new Error("the listing of instances is cut short");
      for (; opening >= 0 && opening < closing; opening = xml.indexOf(OPENING, opening + 1))
        depth++;
      end = closing + CLOSING.length;
    } while (--depth > 0);
    items.push(xml.subarray(start, end));
  }
  return { head, items, tail: xml.subarray(end) };
}

function reservationIdIn(item: Buffer): string {
  const start = item.indexOf("<reservationId>") + "<reservationId>".length;
  return item.toString("utf8", start, item.indexOf("<", start));
}

/**
 * Gives the SDK only the changed reservations of each answer, a few at a time, and adds the known ones.
 * The client must have `parseAnswersInSlices` too.
 */
export function parseOnlyChangedInstances({ middlewareStack }: EC2Client): void {
  const known = new LRUCache<string, Listed>(WHILE_LISTED);
  /** By the context of a call. */
  const pages = new WeakMap<object, Page>();

  function pageOf(response: object, xml: Buffer): Page {
    const { head, items, tail } = splitAtOutermostItems(xml);
    const listed = items.map((item): Listed => {
      const digest = createHash("sha256").update(item).digest("base64");
      const last = known.get(reservationIdIn(item));
      return last?.digest === digest ? last : { digest };
    });
    const unparsed = items.filter((_, index) => !listed[index]!.reservation);
    const nextPart: Page["nextPart"] = () => {
      const body = Buffer.concat([head, ...unparsed.splice(0, PARSED_AT_ONCE), tail]);
      return { output: undefined as never, response: { ...response, body } };
    };
    return { listed, unparsed, nextPart };
  }

  // Between the SDK's parser and the wire.
  middlewareStack.add(
    (next, context) => async (input) => {
      if (pages.has(context)) {
        await timeSlice();
      } else {
        const result = await next(input);
        const response = result.response as { statusCode: number; body: Buffer };
        if (context.commandName !== "DescribeInstancesCommand" || response.statusCode !== 200)
          return result;
        pages.set(context, pageOf(response, response.body));
      }
      return pages.get(context)!.nextPart();
    },
    { step: "deserialize" },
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
