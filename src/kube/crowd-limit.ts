import { currentFlow, FairLine } from "./flow.ts";

const REQUESTS_AT_ONCE = 4;
/** A request that hangs, as on a webhook that is down, must not hold up the others. */
const LONGEST_TURN_MS = 500;

/** Keeps work that is not urgent from filling the API server, where every request would wait behind it. */
export class CrowdLimit {
  readonly #line = new FairLine();
  #free = REQUESTS_AT_ONCE;

  async inTurn<T>(send: () => Promise<T>): Promise<T> {
    const flow = currentFlow.getStore();
    if (!flow || flow.isUrgent()) return send();
    if (this.#free > 0) this.#free--;
    else await this.#line.join(flow);

    let endTurn!: () => void;
    void new Promise<void>((resolve) => (endTurn = resolve)).then(() => this.#passOn());
    const overdue = setTimeout(endTurn, LONGEST_TURN_MS);
    try {
      return await send();
    } finally {
      clearTimeout(overdue);
      endTurn();
    }
  }

  #passOn(): void {
    if (this.#line.isEmpty) this.#free++;
    else this.#line.wakeNext();
  }
}
