// How calls take turns on the connection, and ask again. That is always safe: at worst, the IDs of a lost reply are
// never used.
import { now, sleep, sleepSync } from "./clock.js";
import type { Connection, Exchange } from "./connection.js";
import { SideflakeError } from "./errors.js";

const FIRST_PAUSE = 2;
const LONGEST_PAUSE = 250;

export interface Call {
  /** Asked before each attempt, since the call may be served meanwhile without the sidecar. */
  isDone(): boolean;
  send(): Exchange;
}

export class Calls {
  readonly #connection: Connection;
  readonly #timeout: number;
  #queue: Promise<unknown> = Promise.resolve();
  #failure: { error: unknown; at: number } | undefined;

  constructor(connection: Connection, timeout: number) {
    this.#connection = connection;
    this.#timeout = timeout;
  }

  /** The queue needs no timer, since every caller ahead has an earlier deadline. */
  inTurn(work: () => void | Promise<void>): Promise<void> {
    const result = this.#queue.then(work);
    this.#queue = result.catch(() => {});
    return result;
  }

  run(call: Call): Promise<void> {
    const began = now();
    return this.inTurn(async () => {
      for (let failures = 0; !call.isDone();) {
        const own = this.#attempt(call, began);
        await this.#connection.settle(began + this.#timeout);
        if (this.#hasFailed(own)) await sleep(this.#pause(failures++, began));
      }
    });
  }

  /** It cannot wait for its turn, only for the reply that is owed. */
  runSync(call: Call): void {
    const began = now();
    for (let failures = 0; !call.isDone();) {
      const own = this.#attempt(call, began);
      this.#connection.settleSync(began + this.#timeout);
      if (this.#hasFailed(own)) sleepSync(this.#pause(failures++, began));
    }
  }

  /** Gives undefined if another command's reply must come first. */
  #attempt(call: Call, began: number): Exchange | undefined {
    if (now() < began + this.#timeout) return this.#connection.isIdle ? call.send() : undefined;
    // What held up the caller ahead has held up this one too.
    if (this.#failure && this.#failure.at >= began) throw this.#failure.error;
    throw this.#connection.unreachable(new Error("timed out"));
  }

  /** Throws an error that is not temporary. */
  #hasFailed(own: Exchange | undefined): boolean {
    if (own?.value !== undefined) this.#failure = undefined;
    if (!own?.error) return false;
    // The sidecar hangs up after some refusals.
    if (this.#connection.isIdle) this.#connection.close();
    if (!(own.error instanceof SideflakeError && own.error.temporary)) throw own.error;
    this.#failure = { error: own.error, at: now() };
    return true;
  }

  #pause(failures: number, began: number): number {
    return Math.min(FIRST_PAUSE * 2 ** failures, LONGEST_PAUSE, began + this.#timeout - now());
  }
}
