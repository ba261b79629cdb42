// When a call asks again. That is always safe: at worst, the IDs of a lost reply are never used.
import { now } from "./clock.js";
import { SideflakeError } from "./errors.js";

const FIRST_PAUSE = 2;
const LONGEST_PAUSE = 250;

/** The milliseconds to wait after `failures` earlier failures. Throws `error` unless it is temporary. */
export function pauseAfter(error: unknown, failures: number, deadline: number): number {
  if (!(error instanceof SideflakeError && error.temporary)) throw error;
  return Math.min(FIRST_PAUSE * 2 ** failures, LONGEST_PAUSE, deadline - now());
}
