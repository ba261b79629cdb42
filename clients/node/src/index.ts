export { POD_SOCKET } from "./address.js";
export { RefusedError, SideflakeError, UnexpectedError, UnreachableError } from "./errors.js";
export { Generator, type Options } from "./generator.js";
export type { Contents, Id } from "./protocol.js";
