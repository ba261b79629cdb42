import { Buffer } from "node:buffer";
import { accessSync, constants, readSync, writeSync } from "node:fs";
import { Socket, type SocketConstructorOpts } from "node:net";

/** Gets the text that arrived, with a character for each byte, or the reason why no more will. */
type Listener = (event: string | Error) => void;

const buffer = Buffer.allocUnsafe(65536);

/**
 * A socket that also works for a caller that never yields to the event loop. Node has no blocking socket, but it
 * connects to a Unix socket at once, so this uses the descriptor. A worker thread could do the waiting, but costs
 * megabytes and a file that bundlers lose.
 *
 * It reports its end at once. A socket's events would wait for `process.nextTick`, which Sinon stops.
 */
export class Stream extends Socket {
  declare readonly _handle: { fd: number };
  readonly #path: string;
  readonly #listener: Listener;

  constructor(path: string, listener: Listener) {
    const callback = (length: number) => {
      listener(buffer.toString("latin1", 0, length));
      return true;
    };
    super({ onread: { buffer, callback } } as SocketConstructorOpts);
    this.#path = path;
    this.#listener = listener;
  }

  /** Connects on first use. Gives whether the command went out. It is small, so all of it fits. */
  send(command: string): boolean {
    try {
      if (!this._handle) this.connect(this.#path).unref();
      writeSync(this._handle.fd, command);
      return true;
    } catch (error) {
      // A sidecar that hangs up may have said why.
      if (codeOf(error) === "EPIPE") this.poll();
      this.destroy(codeOf(error) === "ENOTCONN" ? whyUnconnected(this.#path) : (error as Error));
      return false;
    }
  }

  /** Reports what has arrived, without waiting. */
  poll(): void {
    let length;
    try {
      length = readSync(this._handle.fd, buffer, 0, buffer.length, null);
    } catch (error) {
      if (codeOf(error) !== "EAGAIN") this.destroy(error as Error);
      return;
    }
    if (length === 0) this.destroy();
    else this.#listener(buffer.toString("latin1", 0, length));
  }

  /** With `onread`, Node pushes only the end of the input. */
  override push(): boolean {
    this.destroy();
    return false;
  }

  override destroy(error?: Error): this {
    if (this.destroyed) return this;
    super.destroy();
    this.#listener(error ?? new Error("the connection was closed"));
    return this;
  }
}

/** Only the event loop learns why a connection failed. This names the usual reasons. */
function whyUnconnected(path: string): Error {
  try {
    accessSync(path, constants.W_OK);
    return new Error("the connection was refused");
  } catch (error) {
    return error as Error;
  }
}

function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException).code;
}
