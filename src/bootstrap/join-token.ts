import { timestamp } from "../kube/clock.ts";
import type { ObjectName, Secret } from "../kube/objects.ts";
import type { UserData } from "./user-data.ts";

export const TOKEN_NAMESPACE = "kube-system";
export const TOKEN_TYPE = "bootstrap.kubernetes.io/token";

/** What a workload cluster holds for one token, judged when it was read. */
export interface StoredToken {
  secret: string;
  /** Set when that time has passed. */
  expiredAt?: string;
}

export type TokenState = { is: "live" } | { is: "gone" } | { is: "expired"; at: string };

const TOKEN = /^([a-z0-9]{6})\.([a-z0-9]{16})$/;
/** The first `token:` under `bootstrapToken:`. Templated data need not parse as YAML. */
const IN_DISCOVERY = /^ *bootstrapToken: *\r?\n(?:.*\r?\n){0,20}? *token: *["']?([a-z0-9.]+)/gm;

export function storedToken({ data = {} }: Secret, now: number): StoredToken {
  const field = (name: string): string => Buffer.from(data[name] ?? "", "base64").toString();
  const expiry = Date.parse(field("expiration"));
  return {
    secret: field("token-secret"),
    expiredAt: expiry <= now ? timestamp(expiry) : undefined,
  };
}

/** A kubeadm bootstrap token. Its parts are private, so it never prints. */
export class JoinToken {
  readonly #id: string;
  readonly #secret: string;

  private constructor(id: string, secret: string) {
    this.#id = id;
    this.#secret = secret;
  }

  static parse(text = ""): JoinToken | undefined {
    const [, id, secret] = TOKEN.exec(text) ?? [];
    return id && secret ? new JoinToken(id, secret) : undefined;
  }

  /** Undefined for data that is not a kubeadm join by token. */
  static in(data: UserData): JoinToken | undefined {
    const raw = data.reveal().toString();
    // Ignition carries its files as data URLs.
    const text =
      data.format === "ignition" ? raw.replace(/%[0-7][\dA-F]/g, decodeURIComponent) : raw;
    if (!text.includes("kind: JoinConfiguration")) return undefined;
    // The bootstrap provider puts its own file after the user's.
    return JoinToken.parse([...text.matchAll(IN_DISCOVERY)].at(-1)?.[1]);
  }

  get location(): ObjectName {
    return { namespace: TOKEN_NAMESPACE, name: `bootstrap-token-${this.#id}` };
  }

  stateGiven(stored: StoredToken | undefined): TokenState {
    if (stored?.secret !== this.#secret) return { is: "gone" };
    return stored.expiredAt ? { is: "expired", at: stored.expiredAt } : { is: "live" };
  }

  /** The Secret by which a cluster lets nodes join with this token, until `expiry`. */
  toSecret(expiry: number): Secret & { type: string; stringData: Record<string, string> } {
    return {
      metadata: this.location,
      type: TOKEN_TYPE,
      stringData: {
        "token-id": this.#id,
        "token-secret": this.#secret,
        expiration: timestamp(expiry),
        "usage-bootstrap-authentication": "true",
        "usage-bootstrap-signing": "true",
        "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
        description: "restored by Keelson for a machine that has not joined",
      },
    };
  }
}
