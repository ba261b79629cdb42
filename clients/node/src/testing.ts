// A real sidecar for an app's unit tests.
import { spawn, spawnSync } from "node:child_process";
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

import { now, sleep } from "./clock.js";

const START_TIMEOUT = 30_000;

export interface Sidecar {
  socket: string;
  /** Also removes its folder. */
  stop(): Promise<void>;
}

/**
 * Runs `sideflake serve FLAGS` on a new pool in a temporary folder. Until it is stopped, `SIDEFLAKE_SOCKET` names its
 * socket. The program is `SIDEFLAKE_BIN`, or else the one in the app's packages, or else on `PATH`.
 */
export async function startSidecar(...flags: string[]): Promise<Sidecar> {
  const program = process.env.SIDEFLAKE_BIN || packagedProgram() || "sideflake";
  const folder = mkdtempSync(join(tmpdir(), "sideflake-"));
  const [socket, log] = [join(folder, "socket"), join(folder, "log")];
  // Nothing else is inherited, so that no setting leads it to a real pool.
  const env = {
    PATH: process.env.PATH,
    SIDEFLAKE_STORE: join(folder, "store"),
    SIDEFLAKE_SOCKET: socket,
    SIDEFLAKE_METRICS_ADDR: "127.0.0.1:0",
  };
  // A file and the `exit` event work while a fake clock holds back `process.nextTick`. A pipe would not.
  const stderr = openSync(log, "w");
  const child = spawn(program, ["serve", ...flags], { env, stdio: ["ignore", "ignore", stderr] });
  closeSync(stderr);
  const ended = new Promise((done) => child.on("exit", done).on("error", done));
  const earlier = process.env.SIDEFLAKE_SOCKET;
  const stop = async () => {
    if (earlier === undefined) delete process.env.SIDEFLAKE_SOCKET;
    else process.env.SIDEFLAKE_SOCKET = earlier;
    if (child.pid && child.kill("SIGKILL")) await ended;
    rmSync(folder, { recursive: true, force: true });
  };

  const deadline = now() + START_TIMEOUT;
  for (let ready; (ready = spawnSync(program, ["ready"], { env })).status !== 0; await sleep(10)) {
    if (ready.error || child.exitCode !== null || now() > deadline) {
      const reason = ready.error?.message ?? readFileSync(log, "utf8");
      await stop();
      throw new Error(`the sidecar did not start:\n${reason}`);
    }
  }
  process.env.SIDEFLAKE_SOCKET = socket;
  return { socket, stop };
}

/** Looks from this file, which has no name in a bundle of ES modules, and from the current folder. */
function packagedProgram(): string | undefined {
  for (const file of [typeof __filename === "string" ? __filename : "app.js", "app.js"]) {
    try {
      return createRequire(resolve(file)).resolve(`sideflake-bin-${process.platform}-${process.arch}/sideflake`);
    } catch {
      continue;
    }
  }
  return undefined;
}
