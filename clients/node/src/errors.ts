/** Why a call failed. */
export abstract class SideflakeError extends Error {
  /** Whether the same call may succeed soon, with nobody stepping in. */
  abstract readonly temporary: boolean;
}

/** The sidecar said no. `code` is stable, such as `no_lease`, and `detail` is for people. */
export class RefusedError extends SideflakeError {
  override readonly name = "RefusedError";

  constructor(
    readonly code: string,
    readonly detail: string,
    readonly temporary: boolean,
  ) {
    super(`${code}: ${detail}`);
  }
}

/** The sidecar did not answer in time. */
export class UnreachableError extends SideflakeError {
  override readonly name = "UnreachableError";
  readonly temporary = true;

  constructor(socket: string, cause: Error) {
    super(`cannot reach the sidecar at ${socket}: ${cause.message}`, { cause });
  }
}

/** The reply made no sense, or had an ID that is not of the type that was asked for. */
export class UnexpectedError extends SideflakeError {
  override readonly name = "UnexpectedError";
  readonly temporary = false;

  constructor(reply: string, problem = "unexpected reply") {
    super(`${problem}: ${JSON.stringify(reply.slice(0, 80))}`);
  }
}
