import { Buffer } from "node:buffer";
import { Socket, type SocketConstructorOpts } from "node:net";

/** Gets the text that arrived, with a character for each byte, or the reason why no more will. */
type Listener = (event: string | Error) => void;

/** A socket that reports its end at once. Its events would wait for `process.nextTick`, which Sinon stops. */
export class Stream extends Socket {
  readonly #listener: Listener;

  constructor(listener: Listener) {
    const buffer = Buffer.allocUnsafe(65536);
    const callback = (length: number) => {
      listener(buffer.toString("latin1", 0, length));
      return true;
    };
    super({ onread: { buffer, callback } } as SocketConstructorOpts);
    this.#listener = listener;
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
