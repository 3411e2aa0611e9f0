import {
  type Clock,
  CloudCaller,
  proxyAgent,
  type RateLimiter,
  ReadCache,
  type Runtime,
} from "#provider-sdk";
import { AutoScalingClient } from "@aws-sdk/client-auto-scaling";
import { EC2Client, type Instance } from "@aws-sdk/client-ec2";
import { ElasticLoadBalancingV2Client } from "@aws-sdk/client-elastic-load-balancing-v2";
import { actionOf, type SdkClient } from "./api-call.ts";
import type { CredentialSource } from "./credentials.ts";
import { toCloudError } from "./errors.ts";
import { batchedLookUp, batchedTermination } from "./instances.ts";
import { isRead } from "./limits.ts";
import { parseOnlyChangedInstances } from "./unchanged-instances.ts";
import { parseAnswersInSlices } from "./whole-answers.ts";

interface Connection {
  region: string;
  credentials: CredentialSource;
  endpoint?: string;
}

const CLIENT_DEFAULTS = {
  // The SDK would resend a create that has no token. Retries are the controller's to decide.
  maxAttempts: 1,
  customUserAgent: "keelson",
};

const TIMEOUTS = {
  connectionTimeout: 5000,
  requestTimeout: 30_000,
  socketTimeout: 30_000,
  throwOnRequestTimeout: true,
};

/** One principal in one region: its clients, its rate limiter, and the calls that are shared. */
export class Account {
  readonly region: string;
  readonly clock: Clock;
  readonly findInstance: (id: string) => Promise<Instance | undefined>;
  readonly terminate: (id: string) => Promise<void>;
  readonly #clients = new Map<unknown, SdkClient>();
  readonly #lookUps: ReadCache;
  readonly #caller: CloudCaller;

  constructor(
    readonly key: string,
    runtime: Runtime,
    readonly rateLimiter: RateLimiter,
    readonly connection: Connection,
  ) {
    this.region = connection.region;
    this.clock = runtime.clock;
    this.#lookUps = new ReadCache(runtime.clock, 2000);
    this.#caller = new CloudCaller(runtime, "aws", rateLimiter);
    parseOnlyChangedInstances(this.ec2);
    this.findInstance = batchedLookUp(this.ec2);
    this.terminate = batchedTermination(this.ec2, rateLimiter);
  }

  get ec2(): EC2Client {
    return this.client(EC2Client);
  }

  get elb(): ElasticLoadBalancingV2Client {
    return this.client(ElasticLoadBalancingV2Client);
  }

  get autoScaling(): AutoScalingClient {
    return this.client(AutoScalingClient);
  }

  /** The caller brings the class, so that an SDK is loaded only with the feature that needs it. */
  client<Client extends SdkClient>(Class: new (config: Connection) => Client): Client {
    const client = this.#clients.get(Class) ?? this.#routeThroughCaller(new Class(this.#config));
    this.#clients.set(Class, client);
    return client as Client;
  }

  /** Shares a read that no write of Keelson's needs to outdate. `question` must determine `load`. */
  lookUp<T>(question: unknown[], maxAgeMs: number, load: () => Promise<T>): Promise<T> {
    return this.#lookUps.of(JSON.stringify(question), load).get(maxAgeMs);
  }

  close(): void {
    for (const client of this.#clients.values()) client.destroy();
  }

  get #config(): Connection & { requestHandler: object } {
    const requestHandler = { ...TIMEOUTS, httpsAgent: proxyAgent() };
    return { ...CLIENT_DEFAULTS, requestHandler, ...this.connection };
  }

  #routeThroughCaller(client: SdkClient): SdkClient {
    const stack = client.middlewareStack as EC2Client["middlewareStack"];
    stack.add(
      (next, context) => (input) => {
        const action = actionOf(client, context.commandName!);
        const call = {
          action,
          isWrite: !isRead(action),
          toCloudError: toCloudError.bind(null, action),
        };
        return this.#caller.call(call, (fence) => {
          context.fence = fence;
          return next(input);
        });
      },
      { step: "initialize" },
    );
    // The last step before the wire, after credentials have been fetched.
    stack.add(
      (next, context) => (input) => {
        (context.fence as () => void)();
        return next(input);
      },
      { step: "deserialize" },
    );
    parseAnswersInSlices(stack);
    return client;
  }
}
