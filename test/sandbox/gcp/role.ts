import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";

/** The permissions that `deploy/` ships, so that every suite proves that they suffice. */
export const SHIPPED_ROLE: ReadonlySet<string> = new Set(
  parse(readFileSync(join(import.meta.dirname, "../../../deploy/gcp/role.yaml"), "utf8"))
    .includedPermissions,
);
