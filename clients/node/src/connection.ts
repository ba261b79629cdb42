// One connection, which owes at most one reply. A caller may await that reply, block for it, or leave it for later.
import { socketPath } from "./address.js";
import { now, sleep, sleepSync } from "./clock.js";
import { RefusedError, UnreachableError } from "./errors.js";
import { readReply } from "./protocol.js";
import { Stream } from "./stream.js";

const SHORTEST_POLL = 0.01;
const LONGEST_POLL = 5;

/** What became of a command. One that was given up has neither a value nor an error. */
export class Exchange<T = unknown> {
  isOwed = true;
  value: T | undefined;
  error: unknown;

  /** `read` runs as soon as the reply is in, whoever was waiting. */
  constructor(readonly read: (reply: string) => T) {}
}

export class Connection {
  readonly #path: string | undefined;
  #stream: Stream | undefined;
  #owed: Exchange | undefined;
  #received = "";
  /** Set while the reply is awaited. Only then does it keep the process alive. */
  #wake: (() => void) | undefined;
  #deadline = -Infinity;
  #isWatching = false;

  constructor(path: string | undefined) {
    this.#path = path;
  }

  get isIdle(): boolean {
    return !this.#owed;
  }

  /** Only for an idle connection. Gives whether the command went out. */
  send(command: string, exchange: Exchange): boolean {
    this.#owed = exchange;
    return this.#open().send(command);
  }

  /** Reads the owed reply if it has arrived. */
  poll(): void {
    if (this.#owed) this.#stream?.poll();
  }

  /** Waits for the owed reply, and gives it up at the deadline. One caller at a time may do so. */
  async settle(deadline: number): Promise<void> {
    if (!this.#owed) return;
    this.#stream?.ref();
    this.#deadline = deadline;
    if (!this.#isWatching) void this.#watch();
    await new Promise<void>((resolve) => (this.#wake = resolve));
  }

  settleSync(deadline: number): void {
    for (const [owed, began] = [this.#owed, now()]; owed?.isOwed; this.poll()) {
      if (now() >= deadline) return this.close();
      sleepSync(Math.min(Math.max(SHORTEST_POLL, (now() - began) / 4), LONGEST_POLL));
    }
  }

  /** Gives up the owed reply. Nobody reads the reply to `farewell`. */
  close(farewell?: string): void {
    this.#finish();
    if (farewell) this.#open().send(farewell);
    const stream = this.#stream;
    this.#stream = undefined;
    stream?.destroy();
  }

  unreachable(cause: Error): UnreachableError {
    return new UnreachableError(socketPath(this.#path), cause);
  }

  #open(): Stream {
    if (this.#stream) return this.#stream;
    const stream: Stream = new Stream(socketPath(this.#path), (event) => {
      if (stream === this.#stream) this.#receive(event);
    });
    return (this.#stream = stream);
  }

  #receive(event: string | Error): void {
    const owed = this.#owed;
    if (!owed) return this.close();
    try {
      if (typeof event !== "string") throw this.unreachable(event);
      const reply = readReply((this.#received += event));
      if (reply === undefined) return;
      this.#finish();
      owed.value = owed.read(reply);
    } catch (error) {
      owed.error = error;
      // After anything but a whole refusal, a later call could read the rest of this reply.
      if (error instanceof RefusedError) this.#finish();
      else this.close();
    }
  }

  #finish(): void {
    if (this.#owed) this.#owed.isOwed = false;
    this.#owed = undefined;
    this.#received = "";
    if (!this.#wake) return;
    this.#stream?.unref();
    this.#wake();
    this.#wake = undefined;
  }

  /** Deadlines only move later, so one timer serves many exchanges. */
  async #watch(): Promise<void> {
    this.#isWatching = true;
    do await sleep(this.#deadline - now(), { ref: false });
    while (this.#wake && now() < this.#deadline);
    this.#isWatching = false;
    if (this.#wake) this.close();
  }
}
