import {
  type Clock,
  keyOf,
  type KubeClient,
  outsideAnyFlow,
  proxyAgent,
  refuse,
  secrets,
  SharedRead,
} from "#provider-sdk";
import { defaultProvider } from "@aws-sdk/credential-provider-node";
import { secretOfIdentity } from "./identity-chain.ts";

export interface Credentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
  expiration?: Date;
}

export type CredentialSource = () => Promise<Credentials>;

const RENEW_BEFORE_EXPIRY_MS = 5 * 60_000;
/** Keys do not expire, but they are rotated. */
const REREAD_MS = 60_000;

/** One session for all of a principal's clients. */
export function session(clock: Clock, source: CredentialSource): CredentialSource {
  // The SDK asks once for all the calls that wait, however urgent the others are.
  const read = new SharedRead(clock, () => outsideAnyFlow(source));
  return async () => {
    const held = await read.get(Infinity);
    const leftMs = (held.expiration?.getTime() ?? 0) - clock.now();
    const current = leftMs > RENEW_BEFORE_EXPIRY_MS ? held : await read.get(REREAD_MS);
    // A client keeps what has not expired for ever, so it is told to ask again each time.
    return { ...current, expiration: new Date() };
  };
}

/** The SDK's usual chain, made anew each time so that a changed credentials file is read. */
export function managerCredentials(region: string): Promise<Credentials> {
  // For STS and single sign-on. The instance's and the pod's own endpoints are never proxied.
  const httpsAgent = proxyAgent({ keepAlive: false });
  const clientConfig = { region, ...(httpsAgent && { requestHandler: { httpsAgent } }) };
  return defaultProvider({ ignoreCache: true, clientConfig })();
}

export async function keysInSecret(client: KubeClient, name: string): Promise<Credentials> {
  const where = secretOfIdentity(name);
  const what = `Secret ${keyOf(where)} of the static identity`;
  const secret = await client.get(secrets, where).catch((error: Error) => {
    refuse("PermissionDenied", `${what} cannot be read: ${error.message}`);
  });
  if (!secret) refuse("InvalidSpec", `${what} does not exist`);
  // A value made with `echo KEY | base64` ends in a newline.
  const valueOf = (key: string): string =>
    Buffer.from(secret.data?.[key] ?? "", "base64")
      .toString()
      .trim();
  const required = (key: string): string =>
    valueOf(key) || refuse("InvalidSpec", `${what} has no ${key}`);
  return {
    accessKeyId: required("AccessKeyID"),
    secretAccessKey: required("SecretAccessKey"),
    sessionToken: valueOf("SessionToken") || undefined,
  };
}
