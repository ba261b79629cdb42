// The IDs that a generator has at hand, and the commands that get more.
//
// They come from the batch, else from the batch that was asked for ahead, else from the strip. They rise because a
// strip skips past each batch, composing drops the batch, and nothing is composed until a TAKE's reply is dealt with.
import { now, wallTime } from "./clock.js";
import { type Connection, Exchange } from "./connection.js";
import { UnreachableError } from "./errors.js";
import { type Batch, encode, type Id, readBatch } from "./protocol.js";
import { Strip } from "./strip.js";

const PAUSE_AFTER_NONE = 5000;

/** What one call wants, and has got so far. */
export interface Order<T> {
  readonly ids: T[];
  readonly count: number;
  /** The wall time at which the call began. A batch that was good then may serve it. */
  readonly began: number;
}

export class Stock<T> {
  /** How many IDs the calls under way still lack. */
  #waiting = 0;

  #ids: ArrayLike<T> = [];
  #at = 0;
  /** Where the batch ends, or 0 once it is dropped. */
  #end = 0;
  #asked = -Infinity;
  #expiry = -Infinity;
  /** The latest TAKE. It has a batch as its value only if it was sent ahead. */
  #take: { exchange: Exchange<Batch<T> | null>; asked: number } | undefined;

  #strip: Strip | undefined;
  #nextStrip: Exchange<Strip | undefined> | undefined;
  #hasHadStrip = false;
  #refusedAt = -Infinity;
  /** The highest ID that was composed or in a batch. */
  #last = 0n;

  /** How many IDs were ever composed, and how many of those before the last report and before the batch. */
  #composed = 0;
  #reported = 0;
  #composedEarlier = 0;
  #begun = now();

  readonly #convert: ((id: Id) => T) | undefined;
  readonly #name: string;
  readonly #buffered: boolean;
  readonly #connection: Connection;

  constructor(name: string, buffered: boolean, convert: ((id: Id) => T) | undefined, connection: Connection) {
    this.#name = name;
    this.#buffered = buffered;
    this.#convert = convert;
    this.#connection = connection;
  }

  /** Never waits. While other calls do, it leaves the strip and the replies to them, so that calls keep their order. */
  next(): T | undefined {
    const time = wallTime();
    if (this.#at < this.#end && time < this.#expiry && time >= this.#asked) return this.#ids[this.#at++];
    if (this.#waiting > 0) return undefined;
    return this.#compose(time) ?? this.#nextAfterReply(time);
  }

  /** Every order must be `end`ed. */
  order(count: number): Order<T> {
    const order = { ids: [], count, began: wallTime() };
    this.#waiting += count;
    return order;
  }

  end(order: Order<T>): void {
    this.#waiting -= lacking(order);
  }

  /** Whether no other call waits. */
  isOnly(order: Order<T>): boolean {
    return this.#waiting === lacking(order);
  }

  /** Adds what is at hand, and gives whether the order is complete. */
  fill(order: Order<T>): boolean {
    while (lacking(order) > 0) {
      const time = wallTime();
      if (order.began < this.#expiry && time >= this.#asked) this.#moveBatch(order);
      // The rest of a large batch would lack room above this tick's IDs.
      if (this.#strip && lacking(order) <= this.#strip.width) this.#moveComposed(order, time);
      if (lacking(order) > 0 && !this.#takeUp(time, order.began)) return false;
    }
    return true;
  }

  /** Sends TAKE. Its batch serves this order first, however old it is by then. */
  ask(order: Order<T>): Exchange {
    // Without a buffer, IDs fetched for other callers could go to waste.
    const command = this.#takeCommand(this.#buffered ? this.#waiting : lacking(order));
    return this.#sendTake(command, (batch, asked) => {
      this.#begin(batch, asked);
      this.#moveBatch(order);
      return null;
    });
  }

  close(): void {
    const made = this.#composed - this.#reported;
    this.#reported = this.#composed;
    this.#end = 0;
    this.#take = this.#strip = this.#nextStrip = undefined;
    this.#connection.poll();
    this.#connection.close(made > 0 ? encode("STRIP", this.#name, made) : undefined);
  }

  #compose(time: number): T | undefined {
    const id = this.#take ? undefined : this.#strip?.compose(time);
    if (id === undefined) return undefined;
    this.#last = id;
    this.#end = 0;
    this.#composed++;
    return this.#convert ? this.#convert(id) : (id as T);
  }

  /** The caller may never yield, so the event loop cannot be left to read the reply. */
  #nextAfterReply(time: number): T | undefined {
    if (this.#take || this.#lacksStrip(time)) this.#connection.poll();
    return this.#takeUp(time, time) ? this.next() : undefined;
  }

  #moveComposed(order: Order<T>, time: number): void {
    for (let id; lacking(order) > 0 && (id = this.#compose(time)) !== undefined; this.#waiting--) order.ids.push(id);
  }

  #moveBatch(order: Order<T>): void {
    const [ids, count] = [this.#ids, Math.min(lacking(order), Math.max(0, this.#end - this.#at))];
    for (let at = this.#at, end = at + count; at < end; at++) order.ids.push(ids[at]);
    this.#at += count;
    this.#waiting -= count;
  }

  /** Deals with a reply that has arrived and is needed now. Gives false if there is none. */
  #takeUp(time: number, began: number): boolean {
    if (this.#take) {
      const { exchange, asked } = this.#take;
      if (exchange.isOwed) return false;
      this.#take = undefined;
      if (exchange.value && time >= asked && began < asked + exchange.value.lifetime)
        this.#begin(exchange.value, asked);
      return true;
    }
    if (!this.#nextStrip || this.#nextStrip.isOwed || !this.#lacksStrip(time)) return false;
    const { value: strip, error } = this.#nextStrip;
    this.#nextStrip = undefined;
    this.#strip = strip;
    if (strip) {
      this.#hasHadStrip = true;
      strip.skipPast(this.#last);
      if (time < strip.end) this.#askForStrip(strip.end);
    } else if (!(error instanceof UnreachableError)) {
      this.#refusedAt = now();
    }
    return true;
  }

  #begin({ ids, lifetime, asksAhead, highest }: Batch<T>, asked: number): void {
    if (highest !== undefined && highest > this.#last) this.#last = highest;
    this.#strip?.skipPast(this.#last);
    this.#take = undefined;
    // This comes first, since a TAKE tells of the batch that has just been finished.
    if (this.#buffered && this.#connection.isIdle) {
      if (asksAhead) this.#sendTake(this.#takeCommand(Math.max(0, this.#waiting - ids.length)), (batch) => batch);
      else if (highest !== undefined && this.#wantsStrip()) this.#askForStrip(0);
    }
    this.#ids = ids;
    this.#at = 0;
    this.#end = ids.length;
    this.#composedEarlier = this.#composed;
    this.#begun = now();
    this.#asked = asked;
    this.#expiry = this.#buffered ? asked + lifetime : -Infinity;
  }

  #takeCommand(waiting: number): string {
    const used = this.#buffered ? this.#at + this.#composed - this.#composedEarlier : 0;
    const micros = Math.round((now() - this.#begun) * 1000);
    return encode("TAKE", this.#name, used, micros, waiting, ...(this.#hasHadStrip ? [this.#last] : []));
  }

  #sendTake(command: string, use: (batch: Batch<T>, asked: number) => Batch<T> | null): Exchange {
    const asked = wallTime();
    const exchange = new Exchange((reply) => {
      const batch = readBatch(reply);
      return use(this.#convert ? { ...batch, ids: Array.from(batch.ids, this.#convert) } : (batch as Batch<T>), asked);
    });
    this.#take = { exchange, asked };
    this.#connection.send(command, exchange);
    return exchange;
  }

  #lacksStrip(time: number): boolean {
    return !this.#strip || time >= this.#strip.end;
  }

  #wantsStrip(): boolean {
    return !this.#nextStrip && this.#lacksStrip(wallTime()) && now() >= this.#refusedAt + PAUSE_AFTER_NONE;
  }

  /** If this fails, or a look-up has the connection, the TAKE that follows the strip's end leads here again. */
  #askForStrip(from: number): void {
    if (!this.#connection.isIdle) return;
    const command = encode("STRIP", this.#name, this.#composed - this.#reported, from);
    this.#nextStrip = new Exchange(Strip.read);
    if (this.#connection.send(command, this.#nextStrip)) this.#reported = this.#composed;
  }
}

function lacking({ ids, count }: Order<unknown>): number {
  return count - ids.length;
}
