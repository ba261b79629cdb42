// A few sequence numbers in each tick of the next seconds, which this client alone may use.
import { UnexpectedError } from "./errors.js";

const WIDEST = 65536;
const halves = new DataView(new ArrayBuffer(8));

/** It counts in offsets from its first ID. Those fit a `number`, which is far cheaper than a `bigint`. */
export class Strip {
  /** In Unix milliseconds. */
  readonly end: number;
  readonly #start: number;
  readonly #tickMs: number;
  readonly #ticks: number;
  readonly #first: bigint;
  readonly #firstHigh: number;
  readonly #firstLow: number;
  readonly #stride: number;
  readonly width: number;
  readonly #phase: number;
  readonly #step: number;
  readonly #modulus: number;
  /** The lowest offset that is above every ID so far. It only rises, so no clock can cause a repeat. */
  #cursor = 0;

  /** Gives undefined for `none`. */
  static read(reply: string): Strip | undefined {
    if (reply === "none") return undefined;
    if (!/^strip( \d+){9}$/.test(reply)) throw new UnexpectedError(reply);
    return new Strip(reply);
  }

  private constructor(reply: string) {
    const words = reply.split(" ");
    const [, start, tickMs, ticks, , stride, width, phase, step, modulus] = words.map(Number);
    this.end = start + ticks * tickMs;
    this.#start = start;
    this.#tickMs = tickMs;
    this.#ticks = ticks;
    this.#first = BigInt(words[4]);
    this.#firstHigh = Number(this.#first >> 32n);
    this.#firstLow = Number(this.#first & 0xffff_ffffn);
    this.#stride = stride;
    this.width = width;
    this.#phase = phase;
    this.#step = step;
    this.#modulus = modulus;

    const reach = ticks * stride + modulus + width;
    const isExact = Number.isSafeInteger(Math.max(this.end, this.#firstLow + reach, phase + ticks * step));
    const hasRoom = Math.min(tickMs, ticks, width, modulus) >= 1 && width <= WIDEST;
    if (!isExact || !hasRoom || this.#first + BigInt(reach) > 2n ** 63n) throw new UnexpectedError(reply);
  }

  /** Gives undefined outside the strip, or if the tick has no more. */
  compose(time: number): bigint | undefined {
    const at = Math.floor((time - this.#start) / this.#tickMs);
    if (at < 0 || at >= this.#ticks) return undefined;
    const low = at * this.#stride + ((this.#phase + at * this.#step) % this.#modulus);
    const offset = this.#cursor > low ? this.#cursor : low;
    if (offset >= low + this.width) return undefined;
    this.#cursor = offset + 1;
    // This is `first + BigInt(offset)`, without that call into V8's runtime.
    const sum = this.#firstLow + offset;
    halves.setUint32(0, this.#firstHigh + Math.floor(sum / 2 ** 32));
    halves.setUint32(4, sum);
    return halves.getBigInt64(0);
  }

  /** A difference that a `number` rounds is far outside the strip. */
  skipPast(id: bigint): void {
    this.#cursor = Math.max(this.#cursor, Number(id - this.#first) + 1);
  }
}
