import { once } from "node:events";
import { createServer, type Server } from "node:http";

export interface Address {
  /** Undefined listens on every interface. */
  host?: string;
  port: number;
}

export interface Reply {
  code: number;
  body: string;
  contentType?: string;
}

/** Serves a few fixed paths over plain HTTP: the probes and the metrics. */
export async function serve(
  address: Address,
  routes: Record<string, () => Reply | Promise<Reply>>,
): Promise<Server> {
  const table = new Map(Object.entries(routes));
  const server = createServer((request, response) => {
    const route = table.get(request.url?.split("?")[0] ?? "");
    void Promise.resolve()
      .then(() => route?.() ?? { code: 404, body: "not found\n" })
      .catch((): Reply => ({ code: 500, body: "internal error\n" }))
      .then(({ code, body, contentType = "text/plain" }: Reply) =>
        response.writeHead(code, { "content-type": contentType }).end(body),
      );
  });
  await once(server.listen(address), "listening");
  return server;
}
