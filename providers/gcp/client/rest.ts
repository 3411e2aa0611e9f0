import type { AuthClient } from "google-auth-library";
import type gax from "google-gax";

interface RestCall {
  method: "GET" | "DELETE";
  /** Below the API's root. */
  path: string;
  params: object;
}

/** One call past the SDK, with its endpoint, its transport and the shape of its errors. */
export async function sendRest<T>(
  { protocol, apiEndpoint, port, authClient }: gax.ClientOptions,
  { method, path, params }: RestCall,
  { otherArgs }: gax.CallOptions,
): Promise<T> {
  const { status, data } = await (authClient as AuthClient).request<string>({
    method,
    url: `${protocol}://${apiEndpoint}:${port}/compute/v1/${path}`,
    params,
    headers: otherArgs?.headers as Record<string, string>,
    responseType: "text",
    validateStatus: () => true,
  });
  if (status >= 300) throw Object.assign(new Error(data), { status });
  return JSON.parse(data) as T;
}
