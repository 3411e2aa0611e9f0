import { AutoScalingClient } from "@aws-sdk/client-auto-scaling";
import { EC2Client, type EC2ClientConfig, type Instance } from "@aws-sdk/client-ec2";
import { ElasticLoadBalancingV2Client } from "@aws-sdk/client-elastic-load-balancing-v2";
import { SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { LRUCache } from "lru-cache";
import { Budget } from "../../../src/cloud/budget.ts";
import type { Settings } from "../../../src/cloud/provider.ts";
import { SharedRead } from "../../../src/cloud/shared-read.ts";
import type { Clock } from "../../../src/kube/clock.ts";
import { FencedError, type Runtime } from "../../../src/runtime/runtime.ts";
import { batchedLookUp, batchedTermination } from "../compute/instances.ts";
import { toCloudError } from "./errors.ts";
import { isRead, limitOf } from "./limits.ts";

export type ClientOverrides = Pick<EC2ClientConfig, "credentials"> & { endpoint?: string };

const CLIENT_DEFAULTS = {
  // The SDK would resend a create that has no token. Retries are the controller's to decide.
  maxAttempts: 1,
  customUserAgent: "keelson",
  requestHandler: {
    connectionTimeout: 5000,
    requestTimeout: 30_000,
    socketTimeout: 30_000,
    throwOnRequestTimeout: true,
  },
};

/** One AWS account in one region: its clients, its call budget, and the calls that are shared. */
export class Account {
  readonly clock: Clock;
  readonly budget: Budget;
  readonly ec2: EC2Client;
  readonly elb: ElasticLoadBalancingV2Client;
  readonly autoScaling: AutoScalingClient;
  readonly secrets: SecretsManagerClient;
  readonly findInstance: (id: string) => Promise<Instance | undefined>;
  readonly terminate: (id: string) => Promise<void>;
  readonly #lookUps = new LRUCache<string, SharedRead<unknown>>({ max: 2000 });

  constructor(
    readonly region: string,
    private readonly runtime: Runtime,
    { quotaShare }: Settings,
    overrides: ClientOverrides,
  ) {
    this.clock = runtime.clock;
    this.budget = new Budget(runtime.clock, limitOf, quotaShare);
    const config = { ...CLIENT_DEFAULTS, ...overrides, region };
    this.ec2 = this.#govern("ec2", new EC2Client(config));
    this.elb = this.#govern("elasticloadbalancing", new ElasticLoadBalancingV2Client(config));
    this.autoScaling = this.#govern("autoscaling", new AutoScalingClient(config));
    this.secrets = this.#govern("secretsmanager", new SecretsManagerClient(config));
    this.findInstance = batchedLookUp(this.ec2);
    this.terminate = batchedTermination(this.ec2, this.budget);
  }

  /** Shares a read of something that Keelson never writes. `question` must determine `load`. */
  lookUp<T>(question: unknown[], maxAgeMs: number, load: () => Promise<T>): Promise<T> {
    const key = JSON.stringify(question);
    const read = this.#lookUps.get(key) ?? new SharedRead(this.clock, load);
    this.#lookUps.set(key, read);
    return read.get(maxAgeMs) as Promise<T>;
  }

  close(): void {
    for (const client of [this.ec2, this.elb, this.autoScaling, this.secrets]) client.destroy();
  }

  /** Every call passes through here: it is paced, fenced, counted, and its error is explained. */
  #govern<Client extends { middlewareStack: unknown }>(service: string, client: Client): Client {
    const { metrics, fence } = this.runtime;
    const stack = client.middlewareStack as EC2Client["middlewareStack"];
    const actionOf = (command = ""): string => `${service}:${command.replace(/Command$/, "")}`;
    stack.add(
      (next, { commandName }) =>
        async (call) => {
          const action = actionOf(commandName);
          // Writes have been admitted by the executor already.
          if (isRead(action)) await this.budget.pace(action);
          try {
            const reply = await next(call);
            metrics.cloudCalls.inc({ provider: "aws", action, result: "ok" });
            return reply;
          } catch (thrown) {
            if (thrown instanceof FencedError) throw thrown;
            const error = toCloudError(action, thrown);
            metrics.cloudCalls.inc({ provider: "aws", action, result: error.outcome.reason });
            if (error.outcome.reason === "RateLimited") this.budget.throttled(action);
            throw error;
          }
        },
      { step: "initialize" },
    );
    // The last step before the wire, after credentials have been fetched.
    stack.add(
      (next, { commandName }) =>
        (call) => {
          if (!isRead(actionOf(commandName))) fence();
          return next(call);
        },
      { step: "deserialize" },
    );
    return client;
  }
}
