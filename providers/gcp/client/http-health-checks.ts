import type gax from "google-gax";
import { sendRest } from "./rest.ts";

interface Request {
  project: string;
  httpHealthCheck: string;
  requestId?: string;
}

/** The SDK leaves out legacy health checks, which the cloud controller still makes for Services. */
export class HttpHealthChecksClient {
  constructor(private readonly options: gax.ClientOptions) {}

  async get(request: Request, options: gax.CallOptions): Promise<[unknown]> {
    return [await this.#send("GET", request, options)];
  }

  async delete(request: Request, options: gax.CallOptions): Promise<[unknown]> {
    return [{ latestResponse: await this.#send("DELETE", request, options) }];
  }

  #send(method: "GET" | "DELETE", request: Request, call: gax.CallOptions): Promise<unknown> {
    const { project, httpHealthCheck, requestId } = request;
    const path = `projects/${project}/global/httpHealthChecks/${httpHealthCheck}`;
    return sendRest(this.options, { method, path, params: requestId ? { requestId } : {} }, call);
  }
}
