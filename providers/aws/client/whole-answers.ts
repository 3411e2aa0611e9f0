import type { Readable } from "node:stream";
import { timeSlice } from "#provider-sdk";
import type { EC2Client } from "@aws-sdk/client-ec2";

async function withWholeBody<Result extends { response: unknown }>(
  result: Result,
): Promise<Result> {
  const response = result.response as { body: Readable | Buffer };
  response.body = Buffer.concat(await (response.body as Readable).toArray());
  return result;
}

/** The SDK would parse each answer as its last bytes arrive, however many arrive in one turn of the event loop. */
export function parseAnswersInSlices(stack: EC2Client["middlewareStack"]): void {
  stack.add(
    // Calls that time out together are no different.
    (next) => (input) => next(input).then(withWholeBody).finally(timeSlice),
    { step: "deserialize", priority: "low" },
  );
}
