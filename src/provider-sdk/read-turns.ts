import { CrowdLimit, type CrowdShare } from "../kube/crowd-limit.ts";

const SHARE: CrowdShare = { alone: 16, besideUrgent: 4, longestTurnMs: 250 };
/** Longer than a cloud that works takes to answer any of several reads. */
const SILENT_MS = 3000;

/** One for the process, whose one thread decodes the answers of every account. */
const crowds = new CrowdLimit(SHARE);

/** One account's part in the line for reads that are not urgent, such as those of a fleet's resync. */
export class ReadTurns {
  /** Since when it has been asked without any answer. */
  #unansweredSince = Infinity;

  take<T>(read: () => Promise<T>): Promise<T> {
    // An account that does not answer leaves nothing to decode, and must not use up the turns of others.
    const isSilent = (): boolean => performance.now() - this.#unansweredSince > SILENT_MS;
    return crowds.inTurn(() => this.#noting(read), isSilent);
  }

  async #noting<T>(read: () => Promise<T>): Promise<T> {
    const askedAt = performance.now();
    this.#unansweredSince = Math.min(this.#unansweredSince, askedAt);
    try {
      const answer = await read();
      this.#unansweredSince = Infinity;
      return answer;
    } catch (error) {
      // A refusal is an answer, and a timeout is none.
      if (performance.now() - askedAt < SILENT_MS) this.#unansweredSince = Infinity;
      throw error;
    }
  }
}
