import { ReconcileError } from "../runtime/result.ts";
import { FencedError, type Runtime } from "../runtime/runtime.ts";
import type { CloudError } from "./errors.ts";
import type { RateLimiter } from "./rate-limiter.ts";
import { ReadTurns } from "./read-turns.ts";

export interface CloudCall {
  /** As the cloud's access policies name it. */
  action: string;
  isWrite: boolean;
  /** Turns what the cloud's SDK throws into a result. */
  toCloudError(thrown: unknown): CloudError;
  /** The error code with which this read says that something is absent. It counts as a success. */
  absenceCode?: string;
}

/** Every call to a cloud goes through one of these, to be rate limited, fenced and counted. */
export class CloudCaller {
  readonly #readTurns = new ReadTurns();

  constructor(
    private readonly runtime: Runtime,
    private readonly provider: string,
    private readonly rateLimiter: RateLimiter,
  ) {}

  /** `send` must call `fence` as its last step before the wire, after fetching any credentials. */
  async call<T>(call: CloudCall, send: (fence: () => void) => Promise<T>): Promise<T> {
    const { runtime, provider, rateLimiter } = this;
    const { action, isWrite } = call;
    const count = (result: string): void => {
      const { bucket, seconds } = rateLimiter.costOf(action);
      runtime.metrics.cloudCalls.inc({ provider, action, result });
      runtime.metrics.quotaUse.inc({ provider, account: rateLimiter.account, bucket }, seconds);
    };
    // The executor has reserved a write's place already.
    if (!isWrite) await rateLimiter.wait(action);
    try {
      const reply = await (isWrite
        ? send(runtime.fence)
        : this.#readTurns.take(() => send(() => undefined)));
      count("ok");
      return reply;
    } catch (thrown) {
      // Neither has reached the wire: a ReconcileError here comes from fetching credentials.
      if (thrown instanceof FencedError || thrown instanceof ReconcileError) throw thrown;
      const error = call.toCloudError(thrown);
      count(error.code === call.absenceCode ? "ok" : error.result.reason);
      if (error.result.reason === "RateLimited") rateLimiter.throttled(action);
      throw error;
    }
  }
}
