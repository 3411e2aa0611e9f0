/** Upstream stores a map by name. Under contract v1beta2 Cluster API can read only a list. */

type Domain = { name: string } & Record<string, unknown>;

/** Undefined when there is no map to convert. */
export function domainsAsList(stored: unknown): Domain[] | undefined {
  if (!stored || Array.isArray(stored)) return undefined;
  return Object.entries(stored as Record<string, object>).map(([name, rest]) => ({
    name,
    ...rest,
  }));
}

/** Undefined when there is no list to convert. */
export function domainsAsMap(stored: unknown): Record<string, object> | undefined {
  if (!Array.isArray(stored)) return undefined;
  return Object.fromEntries((stored as Domain[]).map(({ name, ...rest }) => [name, rest]));
}
