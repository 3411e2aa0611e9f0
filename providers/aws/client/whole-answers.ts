import type { Readable } from "node:stream";
import { timeSlice } from "#provider-sdk";
import type { EC2Client } from "@aws-sdk/client-ec2";

/** The SDK would parse each answer as its last bytes arrive, however many arrive in one turn of the event loop. */
export function parseAnswersInSlices(stack: EC2Client["middlewareStack"]): void {
  stack.add(
    (next) => async (input) => {
      const result = await next(input);
      const response = result.response as { body: Readable | Buffer };
      response.body = Buffer.concat(await (response.body as Readable).toArray());
      await timeSlice();
      return result;
    },
    { step: "deserialize", priority: "low" },
  );
}
