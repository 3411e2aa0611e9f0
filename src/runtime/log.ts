import { type DestinationStream, type Logger, pino } from "pino";
import { messageOf, redact } from "./redact.ts";

export type { Logger };

/** One JSON object a line, on standard error unless told otherwise. */
export function createLogger(level: string, destination?: DestinationStream): Logger {
  return pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      serializers: {
        // Only these two: an SDK's error also carries the request that caused it.
        err: (error: unknown) => ({
          message: messageOf(error),
          stack: error instanceof TypeError ? redact(error.stack ?? "") : undefined,
        }),
      },
    },
    destination ?? pino.destination({ fd: 2, sync: true }),
  );
}
