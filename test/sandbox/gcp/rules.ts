import { randomBytes } from "node:crypto";
import { GceError, invalid } from "./errors.ts";

/** What Compute Engine asks of names, labels, metadata and fingerprints. */

const NAME = /^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/;

export function checkName(field: string, name: unknown) {
  if (typeof name !== "string" || !NAME.test(name))
    throw invalid(field, name, `Must be a match of regex '${NAME.source}'`);
}

export function checkLabels(field: string, labels: Record<string, string> = {}) {
  if (Object.keys(labels).length > 64) throw invalid(field, "", "At most 64 labels are allowed.");
  for (const [key, value] of Object.entries(labels)) {
    if (!/^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}$/u.test(key))
      throw invalid(field, "", `Label key '${key}' violates format constraints.`);
    if (!/^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$/u.test(value))
      throw invalid(field, "", `Label value '${value}' violates format constraints.`);
  }
}

export function checkTags(field: string, tags: string[] = []) {
  if (tags.length > 64) throw invalid(field, "", "At most 64 tags are allowed.");
  if (new Set(tags).size < tags.length) throw invalid(field, tags, "Duplicate tags.");
  for (const tag of tags) checkName(field, tag);
}

export function checkMetadata(field: string, items: { key: string; value?: string }[] = []) {
  let total = 0;
  for (const [index, { key, value = "" }] of items.entries()) {
    const size = Buffer.byteLength(value);
    total += key.length + size;
    if (!/^[\w-]{1,127}$/.test(key)) throw invalid(`${field}.items[${index}].key`, key, "Bad key.");
    if (items.findIndex((item) => item.key === key) < index)
      throw invalid(field, key, "Metadata has duplicate keys.");
    if (size > 262_144) {
      const message = `Value for field '${field}.items[${index}].value' is too large: maximum size 262144 character(s); actual size ${size}.`;
      throw new GceError(413, "fieldSizeTooLarge", message);
    }
  }
  if (total > 524_288) throw new GceError(413, "fieldSizeTooLarge", `'${field}' is too large.`);
}

export const newFingerprint = () => randomBytes(8).toString("base64");

export function checkFingerprint(given: string | undefined, current: string) {
  if (given !== current)
    throw new GceError(412, "conditionNotMet", "Supplied fingerprint does not match current.");
}

/** JSON merge patch, which is what PATCH means here. */
export function merged(target: any, patch: any): any {
  if (typeof patch !== "object" || Array.isArray(patch)) return patch;
  const result = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else result[key] = merged(result[key], value);
  }
  return result;
}
