import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";

/** The data path of an emulated balancer: each connection goes to one serving member, or nowhere. */
export class Balancer {
  /** The port of each serving member's API server; undefined when none runs there. */
  #backends = new Map<string, number | undefined>();
  readonly #connections = new Map<Socket, string>();
  readonly #server = createServer((socket) => this.#forward(socket));
  #turn = 0;

  async listen({ host, port }: { host: string; port: number }) {
    await once(this.#server.listen(port, host), "listening");
  }

  /** Connections to a member that no longer serves are cut. */
  route(backends: Map<string, number | undefined>) {
    this.#backends = backends;
    for (const [socket, member] of this.#connections) {
      if (backends.get(member) === undefined) socket.destroy();
    }
  }

  close() {
    this.#server.close();
    this.route(new Map());
  }

  #forward(client: Socket) {
    client.on("error", () => {});
    const [member, port] = [...this.#backends][this.#turn++ % this.#backends.size] ?? [];
    if (member === undefined || port === undefined) return void client.destroy();
    const backend = connect(port, "127.0.0.1").on("error", () => client.destroy());
    this.#connections.set(client, member);
    client.on("close", () => (this.#connections.delete(client), backend.destroy()));
    client.pipe(backend).pipe(client);
  }
}
