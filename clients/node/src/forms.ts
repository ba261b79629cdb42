// The type in which a generator gives its IDs.
import { UnexpectedError } from "./errors.js";
import type { Id } from "./protocol.js";

/** `String` or `Number`, from which the type checker learns `T`. */
export type Form<T> = (StringConstructor | NumberConstructor) & ((id: Id) => T);

/** Gives undefined if IDs stay as they come. */
export function converter<T>(form: Form<T> | undefined): ((id: Id) => T) | undefined {
  if (form === undefined || form === String) return form;
  if (form === Number) return exactNumber as (id: Id) => T;
  throw new TypeError("as must be the function String or Number");
}

function exactNumber(id: Id): number {
  if (typeof id === "bigint" && id <= Number.MAX_SAFE_INTEGER) return Number(id);
  throw new UnexpectedError(String(id), "a number cannot hold this ID exactly, so ask for strings");
}
