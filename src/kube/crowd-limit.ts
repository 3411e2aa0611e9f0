import { currentFlow, FairLine } from "./flow.ts";
import { timeSlice, urgentWorkIsUnderWay } from "./time-slice.ts";

export interface CrowdShare {
  /** Requests under way at once. */
  alone: number;
  besideUrgent: number;
  /** A request that hangs must not hold up the others. */
  longestTurnMs: number;
}

/** Keeps work that is not urgent from having so much under way that every request waits behind it. */
export class CrowdLimit {
  readonly #line = new FairLine();
  #underWay = 0;

  constructor(private readonly share: CrowdShare) {}

  /** A request takes no turn if its server has come to be `isSilent` by then. */
  async inTurn<T>(send: () => Promise<T>, isSilent?: () => boolean): Promise<T> {
    const flow = currentFlow.getStore();
    if (!flow || flow.isUrgent() || isSilent?.()) return send();
    const turn = this.#line.join(flow);
    this.#admit();
    await turn;

    let endTurn!: () => void;
    void new Promise<void>((resolve) => (endTurn = resolve)).then(() => {
      this.#underWay--;
      this.#admit();
    });
    const overdue = setTimeout(endTurn, this.share.longestTurnMs);
    // In a slice, or a whole line of such requests would be sent without a break.
    if (isSilent?.()) await timeSlice().then(endTurn);
    try {
      return await send();
    } finally {
      clearTimeout(overdue);
      endTurn();
    }
  }

  #admit(): void {
    const most = urgentWorkIsUnderWay() ? this.share.besideUrgent : this.share.alone;
    for (; this.#underWay < most && !this.#line.isEmpty; this.#underWay++) this.#line.wakeNext();
  }
}
