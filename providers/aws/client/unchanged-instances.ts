import { hash } from "node:crypto";
import { timeSlice } from "#provider-sdk";
import type { DescribeInstancesResult, EC2Client, Reservation } from "@aws-sdk/client-ec2";
import { LRUCache } from "lru-cache";

/** Parsing instances is most of what a fleet costs, and nearly all are as they were last listed. */

interface Listed {
  /** Of its XML. */
  length: number;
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

/** Half of it is longer than a poll. */
const KNOWN_MS = 6 * 60_000;
/** A whole page of new instances, as after a restart, would stall the event loop. */
const PARSED_AT_ONCE = 10;

const [OPENING, CLOSING] = [Buffer.from("<item>"), Buffer.from("</item>")];
const RESERVATION_ID = Buffer.from("<reservationId>");
const LESS_THAN = "<".charCodeAt(0);

/** Where the item that opens at `start` ends. Users' text is escaped, so it holds none of these tags. */
function endOfItem(xml: Buffer, start: number): number {
  let [opening, end, depth] = [start, start, 0];
  do {
    const closing = xml.indexOf(CLOSING, end);
    if (closing < 0) throw new Error("the listing of instances is cut short");
    for (; opening >= 0 && opening < closing; opening = xml.indexOf(OPENING, opening + 1)) depth++;
    end = closing + CLOSING.length;
  } while (--depth > 0);
  return end;
}

function reservationIdAfter(xml: Buffer, start: number): string {
  const from = xml.indexOf(RESERVATION_ID, start) + RESERVATION_ID.length;
  return xml.toString("utf8", from, xml.indexOf(LESS_THAN, from));
}

function digestAt(xml: Buffer, start: number, length: number): string {
  return hash("sha256", xml.subarray(start, start + length), "base64");
}

/**
 * Gives the SDK only the changed reservations of each answer, a few at a time, and adds the known ones.
 * The client must have `parseAnswersInSlices` too.
 */
export function parseOnlyChangedInstances({ middlewareStack }: EC2Client): void {
  const known = new LRUCache<string, Listed>({ ttl: KNOWN_MS, ttlAutopurge: true });
  /** By the context of a call. */
  const pages = new WeakMap<object, Page>();

  function listedAt(xml: Buffer, start: number): Listed {
    const id = reservationIdAfter(xml, start);
    const last = known.get(id);
    // The same bytes end where they ended before, so only a changed item is searched for its end.
    if (last && last.digest === digestAt(xml, start, last.length)) {
      // Not at every listing, since each renewal sets a timer.
      if (known.getRemainingTTL(id) < KNOWN_MS / 2) known.set(id, last);
      return last;
    }
    const length = endOfItem(xml, start) - start;
    return { length, digest: digestAt(xml, start, length) };
  }

  /** The answer stays bytes: a fleet's pages as strings would bring on a full collection at every poll. */
  function pageOf(response: object, xml: Buffer): Page {
    const listed: Listed[] = [];
    const unparsed: Buffer[] = [];
    let [start, end] = [xml.indexOf(OPENING), 0];
    const head = xml.subarray(0, Math.max(0, start));
    for (; start >= 0; start = xml.indexOf(OPENING, end)) {
      const item = listedAt(xml, start);
      end = start + item.length;
      listed.push(item);
      if (!item.reservation) unparsed.push(xml.subarray(start, end));
    }
    const tail = xml.subarray(end);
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
