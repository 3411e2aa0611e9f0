import type { Target } from "./target.ts";

export type Moment = "before the write" | "with the reply lost";

/** Longer than the wait before a create is sent again, so only its token can prevent a duplicate. */
const UNSEEN_MS = 30_000;

/** Sees every write of the manager's, to the cloud and to Kubernetes, and can stop it at one. */
export class Saboteur {
  /** Since `arm`: each write's name, numbered so that it is the same from run to run. */
  writes: string[] = [];
  crashes = 0;
  #aim: { write: string; moment: Moment } | undefined;

  constructor(private readonly target: Target) {
    const { world } = target;
    target.intercept(({ action, write }) => {
      const moment = write ? this.#meet(action) : undefined;
      if (write && world.working) {
        target.hideNewResources(moment === "with the reply lost" ? UNSEEN_MS : 0);
      }
      if (moment) void world.crash();
      return moment && (moment === "before the write" ? "server error" : "lose reply");
    });
    world.interceptKube(async ({ method, path }, send) => {
      // A crash beside an Event is the same as one beside the write before or after it.
      if (method === "GET" || path.endsWith("/events")) return send();
      const moment = this.#meet(`${method} ${path.replace(/.*\/namespaces\/[^/]+\//, "")}`);
      if (!moment) return send();
      if (moment === "with the reply lost") await send().catch(() => {});
      void world.crash();
      throw new Error("the manager has crashed");
    });
  }

  arm(write?: string, moment?: Moment) {
    this.writes = [];
    this.#aim = write && moment ? { write, moment } : undefined;
  }

  #meet(name: string) {
    const earlier = this.writes.filter((each) => each.startsWith(`${name} #`));
    const write = `${name} #${earlier.length + 1}`;
    this.writes.push(write);
    if (write !== this.#aim?.write || !this.target.world.working) return undefined;
    this.crashes++;
    return this.#aim.moment;
  }
}
