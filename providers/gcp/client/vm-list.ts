import type gax from "google-gax";
import type { Resources } from "./resources.ts";
import { sendRest } from "./rest.ts";

type Vm = Resources["instances"];

interface Request {
  project: string;
  zone: string;
  filter?: string;
  maxResults?: number;
  pageToken?: string;
}

/** The SDK turns each VM into a protobuf message and back, which would be most of what a fleet costs. */
export class VmListClient {
  constructor(private readonly options: gax.ClientOptions) {}

  async list(request: Request, options: gax.CallOptions): Promise<[Vm[], Request | null]> {
    const { project, zone, filter, maxResults, pageToken } = request;
    const path = `projects/${project}/zones/${zone}/instances`;
    const given = Object.entries({ filter, maxResults, pageToken }).filter(([, value]) => value);
    const { items = [], nextPageToken } = await sendRest<{ items?: Vm[]; nextPageToken?: string }>(
      this.options,
      { method: "GET", path, params: Object.fromEntries(given) },
      options,
    );
    return [items, nextPageToken ? { ...request, pageToken: nextPageToken } : null];
  }
}
