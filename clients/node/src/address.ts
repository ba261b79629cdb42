/** Where the socket is in a pod. */
export const POD_SOCKET = "/run/sideflake/sideflake.sock";

/** Looked up at each connection, since a test may start its sidecar after the app has made its generators. */
export function socketPath(chosen: string | undefined): string {
  return chosen || process.env.SIDEFLAKE_SOCKET || POD_SOCKET;
}
