import { createHash } from "node:crypto";

import { BlockingConnection } from "./blocking.js";
import { now } from "./clock.js";
import { Connection } from "./connection.js";
import { converter, type Form } from "./forms.js";
import {
  type Batch,
  type Contents,
  encode,
  type Id,
  readBatch,
  readBound,
  readCode,
  readContents,
} from "./protocol.js";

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
  readonly #buffered: boolean;
  readonly #connection: Connection;
  readonly #blocking: BlockingConnection;
  readonly #convert: ((id: Id) => T) | undefined;
  #ids: ArrayLike<T> = [];
  #used = 0;
  #begun = now();
  /** When the last awaited TAKE was sent, or -Infinity if its reply must not become the buffer. */
  #asked = -Infinity;
  #expiry = -Infinity;
  #wanted = 0;

  /**
   * Connects on first use. With `as: String` it gives strings. With `as: Number` it gives numbers, and fails for an ID
   * that a number cannot hold exactly.
   */
  constructor(name: string, { as, socket, buffered = true, timeout = 15_000 }: Options & { as?: Form<T> } = {}) {
    if (!(timeout > 0)) throw new RangeError(`timeout must be above 0, not ${timeout}`);
    this.name = name;
    this.#buffered = buffered;
    this.#connection = new Connection(socket, timeout);
    this.#blocking = new BlockingConnection(socket, timeout);
    this.#convert = converter(as);
  }

  async next(): Promise<T> {
    return this.tryNext() ?? (await this.batch(1))[0];
  }

  /** An ID from the buffer, or undefined when it needs a refill: `tryNext() ?? await next()`. */
  tryNext(): T | undefined {
    const ids = this.#ids;
    return this.#used < ids.length && now() < this.#expiry ? ids[this.#used++] : undefined;
  }

  /** For callers that cannot await. When the buffer needs a refill, it blocks the thread, at worst until the timeout. */
  nextSync(): T {
    return this.tryNext() ?? this.#refillSync();
  }

  /** `count` IDs, all or none. */
  async batch(count: number): Promise<T[]> {
    if (!Number.isSafeInteger(count) || count < 0) throw new RangeError(`count must be a whole number, not ${count}`);
    const began = now();
    const taken: T[] = [];
    const move = () => {
      while (taken.length < count && this.#used < this.#ids.length) taken.push(this.#ids[this.#used++]);
    };
    this.#wanted += count;
    return this.#connection.inTurn(async () => {
      try {
        if (began < this.#expiry) move();
        while (taken.length < count) {
          const [used, begun] = [this.#used, this.#begun];
          const command = () => {
            // Without a buffer, IDs fetched for other callers could go to waste.
            const waiting = (this.#buffered ? this.#wanted : count) - taken.length;
            return this.#takeCommand(used, (this.#asked = now()) - begun, waiting);
          };
          const early = await this.#connection.earlyReply(this.#readBatch);
          const isUsable = early && began < this.#asked + early.lifetime;
          const batch = isUsable ? early : await this.#connection.ask(began, command, this.#readBatch);
          this.#refill(batch, this.#asked);
          move();
          if (batch.asksAhead && this.#buffered) this.#connection.askAhead(began, command());
        }
        return taken;
      } finally {
        this.#wanted -= count;
      }
    });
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

  /** Drops the buffer and the connection, after the calls under way. A later call connects again. */
  close(): Promise<void> {
    return this.#connection.inTurn(() => {
      this.#expiry = this.#asked = -Infinity;
      this.#connection.close();
      this.#blocking.close();
    });
  }

  #refillSync(): T {
    let asked = -Infinity;
    const command = () => this.#takeCommand(this.#used, (asked = now()) - this.#begun, 1);
    this.#refill(this.#blocking.ask(command, this.#readBatch), asked);
    // A reply that is under way may hold lower IDs than these. It may serve only the call that already awaits it.
    this.#asked = -Infinity;
    return this.#ids[this.#used++];
  }

  #refill({ ids, lifetime }: Batch<T>, asked: number): void {
    this.#ids = ids;
    this.#used = 0;
    this.#begun = now();
    this.#expiry = this.#buffered ? asked + lifetime : asked;
  }

  #takeCommand(used: number, millis: number, waiting: number): string {
    const numbers = [this.#buffered ? used : 0, Math.round(millis * 1000), waiting];
    return encode("TAKE", this.name, ...numbers.map(String));
  }

  readonly #readBatch = (reply: string): Batch<T> => {
    const batch = readBatch(reply);
    return this.#convert ? { ...batch, ids: Array.from(batch.ids, this.#convert) } : (batch as Batch<T>);
  };

  #ask<R>(verb: string, argument: string, read: (reply: string) => R): Promise<R> {
    const [began, command] = [now(), encode(verb, this.name, argument)];
    return this.#connection.inTurn(() => this.#connection.ask(began, () => command, read));
  }
}
