// The connection of calls that cannot await.
import { Buffer } from "node:buffer";
import { accessSync, constants, readSync, writeSync } from "node:fs";
import { Socket } from "node:net";

import { socketPath } from "./address.js";
import { now, sleepSync } from "./clock.js";
import { SideflakeError, UnreachableError } from "./errors.js";
import { readReply } from "./protocol.js";
import { pauseAfter } from "./retry.js";

const SHORTEST_POLL = 0.01;
const LONGEST_POLL = 5;
const buffer = Buffer.allocUnsafe(65536);

/**
 * Node has no blocking socket. But it connects to a Unix socket at once, so this polls the descriptor of one that the
 * event loop never reads. A worker thread could do the waiting, but costs megabytes and a file that bundlers lose.
 */
export class BlockingConnection {
  readonly #path: string | undefined;
  readonly #timeout: number;
  #stream: (Socket & { _handle?: { fd: number } }) | undefined;

  constructor(path: string | undefined, timeout: number) {
    this.#path = path;
    this.#timeout = timeout;
  }

  ask<T>(command: () => string, read: (reply: string) => T): T {
    const deadline = now() + this.#timeout;
    let failure: unknown;
    for (let failures = 0; now() < deadline; failures++) {
      try {
        const reply = this.#exchange(command(), deadline);
        if (reply !== undefined) return read(reply);
        this.close();
      } catch (error) {
        this.close();
        failure = error instanceof SideflakeError ? error : this.#unreachable(error as Error);
        sleepSync(pauseAfter(failure, failures, deadline));
      }
    }
    throw failure ?? this.#unreachable(new Error("timed out"));
  }

  close(): void {
    this.#stream?.destroy();
    this.#stream = undefined;
  }

  /** Gives undefined if the time ran out. */
  #exchange(command: string, deadline: number): string | undefined {
    const descriptor = this.#stream?._handle?.fd ?? this.#connect();
    // The socket is empty and a command is small, so all of it fits.
    writeSync(descriptor, command);
    const sent = now();
    for (let received = ""; now() < deadline;) {
      sleepSync(Math.min(Math.max(SHORTEST_POLL, (now() - sent) / 4), LONGEST_POLL));
      const reply = readReply((received += arrived(descriptor)));
      if (reply !== undefined) return reply;
    }
    return undefined;
  }

  #connect(): number {
    const path = socketPath(this.#path);
    // Only the event loop learns why a connection failed. This names the usual reasons.
    accessSync(path, constants.W_OK);
    this.#stream = new Socket().on("error", () => {});
    this.#stream.pause().connect(path).unref();
    return this.#stream._handle!.fd;
  }

  #unreachable(cause: Error): UnreachableError {
    return new UnreachableError(socketPath(this.#path), cause);
  }
}

function arrived(descriptor: number): string {
  try {
    const length = readSync(descriptor, buffer);
    if (length === 0) throw new Error("the connection was closed");
    return buffer.toString("latin1", 0, length);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EAGAIN") return "";
    throw error;
  }
}
