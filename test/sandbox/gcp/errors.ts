/** An error in Compute Engine's envelope. Inside an operation, it carries `code` instead. */
export class GceError extends Error {
  constructor(
    readonly status: number,
    readonly reason: string,
    message: string,
    readonly code = reason.replace(/[A-Z]/g, "_$&").toUpperCase(),
  ) {
    super(message);
  }

  get body() {
    const { status: code, reason, message } = this;
    const domain = /LimitExceeded|quotaExceeded/.test(reason) ? "usageLimits" : "global";
    return { error: { code, message, errors: [{ message, domain, reason }] } };
  }
}

export const notFound = (path: string) =>
  new GceError(404, "notFound", `The resource '${path}' was not found`, "RESOURCE_NOT_FOUND");

export const alreadyExists = (path: string) =>
  new GceError(409, "alreadyExists", `The resource '${path}' already exists`);

export const notReady = (path: string) =>
  new GceError(400, "resourceNotReady", `The resource '${path}' is not ready`);

export const inUse = (path: string, user: string) =>
  new GceError(
    400,
    "resourceInUseByAnotherResource",
    `The resource '${path}' is already being used by '${user}'`,
  );

export const invalid = (field: string, value: unknown, why: string) =>
  new GceError(400, "invalid", `Invalid value for field '${field}': '${String(value)}'. ${why}`);

export const forbidden = (permission: string, path: string) =>
  new GceError(403, "forbidden", `Required '${permission}' permission for '${path}'`);

export const rateLimited = () => new GceError(403, "rateLimitExceeded", "Rate Limit Exceeded");

export const backendError = () => new GceError(503, "backendError", "Internal error. Try again.");

export const quotaExceeded = (metric: string, limit: number) =>
  new GceError(403, "quotaExceeded", `Quota '${metric}' exceeded.  Limit: ${limit.toFixed(1)}.`);

export const stockout = (zone: string) =>
  new GceError(
    503,
    "zoneResourcePoolExhausted",
    `The zone '${zone}' does not have enough resources available to fulfill the request.`,
  );
