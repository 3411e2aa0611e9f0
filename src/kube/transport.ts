import type { IncomingMessage } from "node:http";
import https from "node:https";
import pLimit from "p-limit";
import { CrowdLimit, type CrowdShare } from "./crowd-limit.ts";
import { parseCountedJson, parseEmbeddedJson } from "./json.ts";
import type { KubeConfig } from "./kubeconfig.ts";
import { Allowance, LIMITS } from "./limits.ts";
import { proxyAgent } from "./proxy.ts";
import { timeSlice } from "./time-slice.ts";

// The API server closes a connection that idles for 90 s, and a request sent just then is lost.
const KEEP_ALIVE = { keepAlive: true, timeout: 60_000 };

/** Each has a connection, and a manager may have thousands of workers. Watches are not counted. */
const MOST_REQUESTS_AT_ONCE = 128;

/** One may hang, as on a webhook that is down. */
export const API_SERVER_SHARE: CrowdShare = { alone: 4, besideUrgent: 2, longestTurnMs: 500 };

export class KubeError extends Error {
  override readonly name = "KubeError";
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, code: number): boolean {
  return error instanceof KubeError && error.code === code;
}

/** What one read of an untrusted server may use, over all its pages. */
export class ReadAllowance {
  readonly bytes = new Allowance(LIMITS.listingBytes);
  readonly values = new Allowance(LIMITS.listingValues);
  readonly pages = new Allowance(LIMITS.listingPages);
}

export interface Request {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Record<string, string | undefined>;
  body?: unknown;
  headers?: Record<string, string>;
  /** For the whole exchange, body included: a frozen connection raises no error by itself. */
  timeoutMs: number;
  signal?: AbortSignal;
  /** Runs after credentials are fetched, which can be slow, and may throw to call it off. */
  beforeSend?: () => void;
  /** Set when the server is a tenant's. */
  allowance?: ReadAllowance;
}

/** HTTPS to one API server, over connections that are kept alive. */
export class Transport {
  readonly #agent = proxyAgent(KEEP_ALIVE) ?? new https.Agent(KEEP_ALIVE);
  readonly #inTurn = pLimit(MOST_REQUESTS_AT_ONCE);
  readonly #crowds = new CrowdLimit(API_SERVER_SHARE);
  readonly #receiving = new Allowance(LIMITS.answerBytes);

  constructor(private readonly config: KubeConfig) {}

  /** Resolves to the body of a successful response; any other status throws a `KubeError`. */
  async open(request: Request): Promise<IncomingMessage> {
    const response = await this.#send(request);
    const code = response.statusCode ?? 0;
    if (code >= 200 && code < 300) return response;
    const body = await this.#textOf(response, request);
    const isStatus = response.headers["content-type"] === "application/json";
    const status = isStatus ? (parseEmbeddedJson(body) as { message?: unknown } | null) : null;
    const message =
      typeof status?.message === "string"
        ? status.message.slice(0, LIMITS.quotedBytes.most)
        : `${request.method} ${request.path}: HTTP ${code}`;
    throw new KubeError(code, message);
  }

  async json(request: Request): Promise<unknown> {
    const { allowance } = request;
    allowance?.pages.take(1);
    const exchange = async (): Promise<string> => this.#textOf(await this.open(request), request);
    const send = (): Promise<string> => this.#inTurn(exchange);
    // A tenant's server is asked for tokens with little patience, which a wait in line would use up.
    const body = await (allowance ? send() : this.#crowds.inTurn(send));
    await timeSlice();
    return allowance ? parseCountedJson(body, allowance.values) : JSON.parse(body);
  }

  /** Runs a command in a pod, and resolves to its exit code. */
  async exec(request: Request, command: string[]): Promise<number> {
    const { runRemoteCommand } = await import("./exec.ts");
    const url = this.#urlOf(request);
    for (const word of command) url.searchParams.append("command", word);
    const options: https.RequestOptions = { headers: { "user-agent": "keelson" } };
    await this.#secure(options);
    request.beforeSend?.();
    const refusal = (code: number): Error => new KubeError(code, `${request.path}: HTTP ${code}`);
    return runRemoteCommand(url, options, { timeoutMs: request.timeoutMs, refusal });
  }

  close(): void {
    this.#agent.destroy();
  }

  async #textOf(response: IncomingMessage, { allowance }: Request): Promise<string> {
    const chunks: Buffer[] = [];
    let taken = 0;
    try {
      for await (const chunk of response as AsyncIterable<Buffer>) {
        if (allowance) {
          allowance.bytes.take(chunk.length);
          this.#receiving.take(chunk.length);
          taken += chunk.length;
        }
        chunks.push(chunk);
      }
      return Buffer.concat(chunks).toString();
    } finally {
      this.#receiving.giveBack(taken);
    }
  }

  /** A kubeconfig's own proxy comes before the environment's. */
  async #secure(options: https.RequestOptions): Promise<void> {
    await this.config.applyToHTTPSOptions(options);
    if (!this.config.getCurrentCluster()?.proxyUrl) options.agent = this.#agent;
  }

  #urlOf(request: Request): URL {
    const cluster = this.config.getCurrentCluster();
    const url = new URL(`${cluster?.server.replace(/\/$/, "")}${request.path}`);
    for (const [name, value] of Object.entries(request.query ?? {})) {
      if (value !== undefined) url.searchParams.set(name, value);
    }
    return url;
  }

  async #send(request: Request): Promise<IncomingMessage> {
    const url = this.#urlOf(request);
    const body = request.body === undefined ? "" : JSON.stringify(request.body);
    const options: https.RequestOptions = {
      method: request.method,
      signal: request.signal,
      headers: {
        accept: "application/json",
        "content-type": "application/json",
        // Node frames the body of a DELETE only when told its length.
        "content-length": Buffer.byteLength(body),
        // Also the name under which the API server records the fields that we write.
        "user-agent": "keelson",
        ...request.headers,
      },
    };
    await this.#secure(options);
    request.beforeSend?.();

    return new Promise((resolve, reject) => {
      let incoming: IncomingMessage | undefined;
      const outgoing = https.request(url, options, (response) => resolve((incoming = response)));
      const deadline = setTimeout(() => {
        const silence = `${request.method} ${request.path}: no answer in ${request.timeoutMs} ms`;
        (incoming ?? outgoing).destroy(new Error(silence));
        this.#dropIdleConnections();
      }, request.timeoutMs);
      outgoing.on("close", () => clearTimeout(deadline)).on("error", reject);
      outgoing.end(body);
    });
  }

  /** What froze one connection has probably frozen its neighbours. */
  #dropIdleConnections(): void {
    for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
  }
}
