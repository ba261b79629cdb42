import { createHash } from "node:crypto";

import { type Call, Calls } from "./calls.js";
import { Connection, Exchange } from "./connection.js";
import { converter, type Form } from "./forms.js";
import { type Contents, encode, type Id, readBound, readCode, readContents } from "./protocol.js";
import { type Order, Stock } from "./stock.js";

export interface Options {
  /** By default `SIDEFLAKE_SOCKET`, or else the pod's. */
  socket?: string;
  /** With `false`, each ID is made after its call began. */
  buffered?: boolean;
  /** For how many milliseconds a call rides out restarts and temporary refusals. 15,000 by default. */
  timeout?: number;
}

/** The IDs of one of the pool's generators. `T` tells the type checker whether they are decimal, unless `as` does. */
export class Generator<T extends Id | number = Id> {
  readonly name: string;
  readonly #stock: Stock<T>;
  readonly #connection: Connection;
  readonly #calls: Calls;
  readonly #convert: ((id: Id) => T) | undefined;

  /**
   * Connects on first use. With `as: String` it gives strings. With `as: Number` it gives numbers, and fails for an ID
   * that a number cannot hold exactly.
   */
  constructor(name: string, { as, socket, buffered = true, timeout = 15_000 }: Options & { as?: Form<T> } = {}) {
    if (!(timeout > 0)) throw new RangeError(`timeout must be above 0, not ${timeout}`);
    this.name = name;
    this.#convert = converter(as);
    this.#connection = new Connection(socket);
    this.#calls = new Calls(this.#connection, timeout);
    this.#stock = new Stock(name, buffered, this.#convert, this.#connection);
  }

  async next(): Promise<T> {
    return this.#stock.next() ?? (await this.batch(1))[0];
  }

  /** An ID that is at hand, or undefined if it would have to wait: `tryNext() ?? await next()`. */
  tryNext(): T | undefined {
    return this.#stock.next();
  }

  /** For callers that cannot await. With no ID at hand, it blocks the thread, at worst until the timeout. */
  nextSync(): T {
    return this.#stock.next() ?? this.#waitForNext();
  }

  /** `count` IDs, all or none. */
  async batch(count: number): Promise<T[]> {
    if (!Number.isSafeInteger(count) || count < 0) throw new RangeError(`count must be a whole number, not ${count}`);
    const order = this.#stock.order(count);
    try {
      if (!(this.#stock.isOnly(order) && this.#stock.fill(order))) await this.#calls.run(this.#callFor(order));
      return order.ids;
    } finally {
      this.#stock.end(order);
    }
  }

  /** The code of `content`, from a generator of kind `hash`. Text counts as UTF-8. */
  async hash(content: string | Uint8Array): Promise<string> {
    return this.#ask("HASHDIGEST", createHash("sha256").update(content).digest("hex"), readCode);
  }

  async decode(id: Id | number): Promise<Contents> {
    if (typeof id === "number" && !Number.isSafeInteger(id)) throw new RangeError(`${id} is not an exact ID`);
    return this.#ask("DECODE", String(id), readContents);
  }

  /** The lowest ID that `time` can have, for range queries. It is not an issued ID. */
  async bound(time: Date): Promise<T> {
    const bound = await this.#ask("BOUND", String(time.getTime()), readBound);
    return this.#convert ? this.#convert(bound) : (bound as T);
  }

  /** Drops the IDs at hand and the connection, after the calls under way. A later call connects again. */
  close(): Promise<void> {
    return this.#calls.inTurn(() => this.#stock.close());
  }

  #waitForNext(): T {
    const order = this.#stock.order(1);
    try {
      this.#calls.runSync(this.#callFor(order));
      return order.ids[0];
    } finally {
      this.#stock.end(order);
    }
  }

  #callFor(order: Order<T>): Call {
    return { isDone: () => this.#stock.fill(order), send: () => this.#stock.ask(order) };
  }

  async #ask<R>(verb: string, argument: string, read: (reply: string) => R): Promise<R> {
    const command = encode(verb, this.name, argument);
    let exchange: Exchange<R> | undefined;
    await this.#calls.run({
      isDone: () => exchange?.value !== undefined,
      send: () => {
        this.#connection.send(command, (exchange = new Exchange(read)));
        return exchange;
      },
    });
    return exchange!.value!;
  }
}
