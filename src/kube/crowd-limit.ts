import { currentFlow, FairLine } from "./flow.ts";
import { urgentWorkIsUnderWay } from "./time-slice.ts";

const REQUESTS_AT_ONCE = 4;
const REQUESTS_BESIDE_URGENT = 2;
/** A request that hangs, as on a webhook that is down, must not hold up the others. */
const LONGEST_TURN_MS = 500;

/** Keeps work that is not urgent from filling the API server, where every request would wait behind it. */
export class CrowdLimit {
  readonly #line = new FairLine();
  #underWay = 0;

  async inTurn<T>(send: () => Promise<T>): Promise<T> {
    const flow = currentFlow.getStore();
    if (!flow || flow.isUrgent()) return send();
    const turn = this.#line.join(flow);
    this.#admit();
    await turn;

    let endTurn!: () => void;
    void new Promise<void>((resolve) => (endTurn = resolve)).then(() => {
      this.#underWay--;
      this.#admit();
    });
    const overdue = setTimeout(endTurn, LONGEST_TURN_MS);
    try {
      return await send();
    } finally {
      clearTimeout(overdue);
      endTurn();
    }
  }

  #admit(): void {
    const most = urgentWorkIsUnderWay() ? REQUESTS_BESIDE_URGENT : REQUESTS_AT_ONCE;
    for (; this.#underWay < most && !this.#line.isEmpty; this.#underWay++) this.#line.wakeNext();
  }
}
