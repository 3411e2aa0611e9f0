import { type DestinationStream, type Logger, pino } from "pino";
import { KubeError } from "../kube/transport.ts";
import { messageOf, redact } from "./redact.ts";
import { ReconcileError, type Result } from "./result.ts";
import { StackMapper } from "./stack.ts";

export type { Logger };

/** Refusals, timeouts and failed connections, of which the message says all. */
function isExpected(error: Error): boolean {
  // With these two the API server says that the request was malformed.
  if (error instanceof KubeError) return error.code !== 400 && error.code !== 422;
  if (error instanceof AggregateError)
    return error.errors.every((each) => !(each instanceof Error) || isExpected(each));
  const { name, syscall, code } = error as NodeJS.ErrnoException;
  const unreached = syscall === "connect" || syscall === "getaddrinfo" || code === "ECONNRESET";
  return (
    error instanceof ReconcileError || unreached || name === "AbortError" || name === "TimeoutError"
  );
}

const MOST_CAUSES = 3;

interface LoggedError {
  message: string;
  stack?: string;
  cause?: LoggedError;
}

/** Only these fields: an SDK's error also carries the request that caused it. */
function describe(error: unknown, stacks: StackMapper, depth = 0): LoggedError {
  const message = messageOf(error);
  if (!(error instanceof Error)) return { message };
  // Redacted apart, or a private key that is cut short would take the frames with it.
  const lines = isExpected(error) ? [] : [`${error.name}: ${message}`, ...stacks.framesOf(error)];
  const hasCause = error.cause !== undefined && depth < MOST_CAUSES;
  return {
    message,
    stack: lines.map(redact).join("\n") || undefined,
    cause: hasCause ? describe(error.cause, stacks, depth + 1) : undefined,
  };
}

/** Logs the failed cloud calls among a reconcile's results, with what the cloud's support asks for. */
export function logCloudErrors(log: Logger, results: readonly Result[]): void {
  const logged = new Set<unknown>();
  for (const result of results) {
    if (result.kind === "settled" || !result.cloudCall || logged.has(result.cloudCall)) continue;
    logged.add(result.cloudCall);
    const {
      reason,
      message,
      cloudCall: { requestId, thrown },
    } = result;
    // The SDK's own message can quote the request, and the result's has been cleaned.
    const err = new Error(message, { cause: thrown?.cause });
    Object.assign(err, {
      name: thrown?.name ?? reason,
      stack: thrown?.stack?.replace(thrown.message, ""),
    });
    const unexpected = reason === "CloudUnavailable" || reason === "CloudRejected";
    log[unexpected ? "warn" : "debug"]({ reason, requestID: requestId, err }, "cloud call failed");
  }
}

/** Several minutes of a busy fleet's lines. */
const MOST_UNREAD_BYTES = 8 * 2 ** 20;

/** Never waits for whoever reads standard error, since the Lease would not be renewed meanwhile. */
export function createBackgroundLogger(level: string): Logger {
  const destination = pino.destination({ fd: 2, sync: false, maxLength: MOST_UNREAD_BYTES });
  const log = createLogger(level, destination);
  let lines = 0;
  destination.on("drop", () => lines++);
  destination.on("drain", () => {
    if (lines > 0) log.error({ lines }, "log lines were dropped");
    lines = 0;
  });
  return log;
}

/** One JSON object a line, on standard error unless told otherwise. */
export function createLogger(level: string, destination?: DestinationStream): Logger {
  const stacks = new StackMapper();
  return pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      serializers: { err: (error: unknown) => describe(error, stacks) },
    },
    destination ?? pino.destination({ fd: 2, sync: true }),
  );
}
