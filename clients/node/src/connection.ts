// One connection that callers take turns on, with its retries.
import { socketPath } from "./address.js";
import { now, sleep } from "./clock.js";
import { UnreachableError } from "./errors.js";
import { readReply } from "./protocol.js";
import { pauseAfter } from "./retry.js";
import { Stream } from "./stream.js";

export class Connection {
  readonly #path: string | undefined;
  readonly #timeout: number;
  #stream: Stream | undefined;
  /** Set while a reply is awaited. It gets what the stream reports, or undefined at the deadline. */
  #listener: ((event?: string | Error) => void) | undefined;
  #deadline = -Infinity;
  #isWatching = false;
  /** The reply to a command that was sent ahead. */
  #early: Promise<string | void> | undefined;
  #queue: Promise<unknown> = Promise.resolve();
  #failure: { error: unknown; at: number } | undefined;

  constructor(path: string | undefined, timeout: number) {
    this.#path = path;
    this.#timeout = timeout;
  }

  /** Does `work`, which may `ask`. The queue needs no timer, since every caller ahead has an earlier deadline. */
  inTurn<T>(work: () => T | Promise<T>): Promise<T> {
    const result = this.#queue.then(work);
    this.#queue = result.then(ignore, ignore);
    return result;
  }

  async ask<T>(began: number, command: () => string, read: (reply: string) => T): Promise<T> {
    const deadline = began + this.#timeout;
    await this.#settle();
    for (let failures = 0; now() < deadline; failures++) {
      try {
        const reply = await this.#exchange(command(), deadline);
        if (reply === undefined) break;
        this.#failure = undefined;
        return read(reply);
      } catch (error) {
        // The stream is kept only after a good reply, so no later call can read this one's.
        this.#disconnect();
        const pause = pauseAfter(error, failures, deadline);
        this.#failure = { error, at: now() };
        await sleep(pause);
      }
    }
    // What held up the caller ahead has held up this one too.
    if (this.#failure && this.#failure.at >= began) throw this.#failure.error;
    throw new UnreachableError(socketPath(this.#path), new Error("timed out"));
  }

  /** Sends a command whose reply nobody waits for yet, so it is not retried and does not keep the process alive. */
  askAhead(began: number, command: string): void {
    this.#early = this.#exchange(command, began + this.#timeout).catch(() => this.#disconnect());
    this.#stream?.unref();
  }

  /** That reply, once, if it was a good one. */
  async earlyReply<T>(read: (reply: string) => T): Promise<T | undefined> {
    const reply = await this.#settle();
    this.#early = undefined;
    try {
      return reply ? read(reply) : undefined;
    } catch {
      return undefined;
    }
  }

  close(): void {
    this.#listener?.(new Error("closed"));
    this.#disconnect();
  }

  #settle(): Promise<string | void> | undefined {
    if (this.#listener) this.#stream?.ref();
    return this.#early;
  }

  #disconnect(): void {
    const stream = this.#stream;
    this.#stream = undefined;
    stream?.destroy();
  }

  /** Gives undefined if the time ran out. Only an awaited reply keeps the process alive. */
  async #exchange(command: string, deadline: number): Promise<string | undefined> {
    try {
      return await new Promise((resolve, reject) => {
        let received = "";
        this.#listener = (event) => {
          if (event === undefined) return resolve(undefined);
          if (typeof event !== "string") return reject(new UnreachableError(socketPath(this.#path), event));
          try {
            const reply = readReply((received += event));
            if (reply !== undefined) resolve(reply);
          } catch (error) {
            reject(error);
          }
        };
        this.#deadline = deadline;
        if (!this.#isWatching) void this.#watch();
        (this.#stream ?? this.#connect()).ref().write(command);
      });
    } finally {
      this.#stream?.unref();
      this.#listener = undefined;
    }
  }

  /** Deadlines only move later, so one timer serves many exchanges. */
  async #watch(): Promise<void> {
    this.#isWatching = true;
    do await sleep(this.#deadline - now(), { ref: false });
    while (this.#listener && now() < this.#deadline);
    this.#isWatching = false;
    if (!this.#listener) return;
    this.#listener();
    this.#disconnect();
  }

  #connect(): Stream {
    const stream: Stream = new Stream((event) => {
      if (stream !== this.#stream) return;
      if (this.#listener) this.#listener(event);
      else this.#disconnect();
    });
    this.#stream = stream;
    return stream.connect(socketPath(this.#path));
  }
}

function ignore(): void {}
