import { gzipSync } from "node:zlib";
import { CreateSecretCommand, DeleteSecretCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { digestOf } from "../../../src/cloud/digest.ts";
import { tolerating } from "../../../src/cloud/errors.ts";
import type { Change } from "../../../src/cloud/plan.ts";
import type { Account } from "../account/account.ts";
import { tagList, type Tags } from "../tags.ts";
import type { LaunchMemory } from "./memory.ts";

/** Bootstrap data in Secrets Manager, from just before a launch until the node has joined. */

/** Node roles may read only secrets whose names start with this. */
const PREFIX = "aws.cluster.x-k8s.io/";
const MAX_SECRET_BYTES = 65_536;

export type Parts = Map<string, Buffer>;

/**
 * Named for the machine and the content, so that a repeated launch finds its own parts in place,
 * and changed data never has to overwrite what an earlier launch may still be reading.
 */
export function partsOf(bytes: Buffer, owner: string[]): Parts {
  const gzipped = gzipSync(bytes, { level: 9 });
  const stem = PREFIX + digestOf([...owner, gzipped.toString("base64")], 32);
  const parts: Parts = new Map();
  for (let start = 0; start < gzipped.length; start += MAX_SECRET_BYTES) {
    parts.set(`${stem}-${parts.size}`, gzipped.subarray(start, start + MAX_SECRET_BYTES));
  }
  return parts;
}

export async function stash(aws: Account, parts: Parts, tags: Tags): Promise<void> {
  for (const [Name, SecretBinary] of parts) {
    const command = new CreateSecretCommand({ Name, SecretBinary, Tags: tagList(tags) });
    await tolerating(/^ResourceExists/, aws.client("secretsmanager", SecretsManagerClient).send(command));
  }
}

export function planUnstash(aws: Account, memory: LaunchMemory): Change[] {
  return memory.facts.secrets.map((SecretId) => ({
    key: SecretId,
    summary: `delete the bootstrap data in secret ${SecretId}`,
    action: "secretsmanager:DeleteSecret",
    async apply({ save }) {
      const command = new DeleteSecretCommand({ SecretId, ForceDeleteWithoutRecovery: true });
      await tolerating(/^ResourceNotFound/, aws.client("secretsmanager", SecretsManagerClient).send(command));
      await memory.update(save, { secrets: memory.facts.secrets.filter((id) => id !== SecretId) });
    },
  }));
}
