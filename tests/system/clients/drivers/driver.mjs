// The driver for Node; see ../driver.py.
import { createInterface } from "node:readline";

import { Generator, RefusedError, UnexpectedError, UnreachableError } from "sideflake";
import { startSidecar } from "sideflake/testing";

let generator, sidecar, begun;

const commands = {
  open(name, _, millis, buffered) {
    generator = new Generator(name, { timeout: Number(millis), buffered: buffered === "1" });
  },
  next: () => generator.next(),
  // Only Node has these: `nextSync`, and a `next` in two steps.
  sync: async () => generator.nextSync(),
  begin: () => void (begun = generator.next()),
  end: () => begun,
  batch: (count) => generator.batch(Number(count)),
  hash: (content) => generator.hash(Buffer.from(content, "hex")),
  bound: (millis) => generator.bound(new Date(Number(millis))),
  async decode(id) {
    const c = await generator.decode(id);
    return [c.id, c.time?.getTime(), c.day, c.machineId, c.sequence, c.counter, c.tail, c.uuid];
  },
  race(callers, count) {
    const caller = async (_, index) => {
      const ids = [];
      while (ids.length < count) ids.push((index % 2 ? generator.tryNext() : undefined) ?? (await generator.next()));
      return ids;
    };
    return Promise.all(Array.from({ length: callers }, caller));
  },
  close: () => generator.close(),
  serve: async (...flags) => (sidecar = await startSidecar(...flags)).socket,
  stop: () => sidecar.stop(),
};

function json(value) {
  if (Array.isArray(value)) return `[${value.map(json)}]`;
  return typeof value === "bigint" ? String(value) : JSON.stringify(value ?? null);
}

function failure(error) {
  if (error instanceof RefusedError) return `! refused ${error.temporary} ${error.code} ${error.detail}`;
  const type =
    error instanceof UnreachableError ? "unreachable" : error instanceof UnexpectedError ? "unexpected" : "other";
  return `! ${type} ${error.temporary} ${error.message.replaceAll("\n", " ")}`;
}

for await (const line of createInterface({ input: process.stdin })) {
  const [verb, ...words] = line.split(" ");
  console.log(await Promise.resolve(commands[verb](...words)).then(json, failure));
}
