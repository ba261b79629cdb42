// Real time, whatever fake clock the app's tests have installed, before or after this package was loaded.
// Jest, Sinon and node:test replace globals and the members of Node's objects, but leave their prototypes alone.
import { performance } from "node:perf_hooks";
import { scheduler } from "node:timers/promises";
import { runInNewContext } from "node:vm";

const LONGEST_TIMER = 2 ** 31 - 1;
const wait = Object.getPrototypeOf(scheduler).wait.bind(scheduler);
const neverSignalled = new Int32Array(new SharedArrayBuffer(4));

/** Monotonic milliseconds. */
export const now: () => number = Object.getPrototypeOf(performance).now.bind(performance);

/** Whole Unix milliseconds. If `Date` is a fake already, a new context has the real one, which is slower to call. */
export const wallTime: () => number = isBuiltIn(Date.now) ? Date.now : runInNewContext("Date.now");

/** With `ref: false`, it does not keep the process alive. */
export function sleep(millis: number, options?: { ref: boolean }): Promise<void> {
  return wait(Math.min(Math.max(1, millis), LONGEST_TIMER), options);
}

export function sleepSync(millis: number): void {
  Atomics.wait(neverSignalled, 0, 0, millis);
}

/** A bound function or a proxy has no name in this text. */
function isBuiltIn(dateNow: () => number): boolean {
  return Function.prototype.toString.call(dateNow) === "function now() { [native code] }";
}
