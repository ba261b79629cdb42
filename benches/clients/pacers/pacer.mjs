// The pacer for Node; see ../main.py.
import { performance } from "node:perf_hooks";
import { createInterface } from "node:readline";

import { Snowflake } from "@sapphire/snowflake";
import { nanoid } from "nanoid";
import { Generator } from "sideflake";
import Sqids from "sqids";

const [keys, slowKeys, codes] = ["snowflake", "js53", "code"].map((name) => new Generator(name));
const [peer, sqids] = [new Snowflake(new Date("2026-01-01")), new Sqids({ minLength: 7 })];
// Each ID is stored, so that the compiler cannot leave it unmade.
const sink = { id: undefined };
let calls = 0;

/** How many IDs the next call of the mixed load makes. */
function mixedSize() {
  const call = calls++;
  return call % 100 === 0 ? 1000 : call % 10 === 0 ? 10 : 1;
}

function peerBatch(size) {
  const ids = [];
  while (ids.length < size) ids.push(peer.generate());
  return ids;
}

const contenders = {
  async snowflake(count) {
    while (count--) sink.id = keys.tryNext() ?? (await keys.next());
  },
  async awaited(count) {
    while (count--) sink.id = await keys.next();
  },
  async blocking(count) {
    while (count--) sink.id = keys.nextSync();
  },
  async js53(count) {
    while (count--) sink.id = await slowKeys.next();
  },
  async code(count) {
    while (count--) sink.id = codes.tryNext() ?? (await codes.next());
  },
  async peer(count) {
    while (count--) sink.id = peer.generate();
  },
  async mixed(count) {
    while (count--) {
      const size = mixedSize();
      sink.id = size > 1 ? await keys.batch(size) : (keys.tryNext() ?? (await keys.next()));
    }
  },
  async "mixed-peer"(count) {
    while (count--) {
      const size = mixedSize();
      sink.id = size > 1 ? peerBatch(size) : peer.generate();
    }
  },
  async nanoid(count) {
    while (count--) sink.id = nanoid(7);
  },
  async sqids(count) {
    while (count--) sink.id = sqids.encode([1_000_000 + count]);
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...numbers] = line.split(" ");
  const [burst, gap, millis] = numbers.map(Number);
  let [count, spent, due] = [0, 0, performance.now()];
  for (let start, end = due + millis; (start = performance.now()) < end;) {
    if (start < due) continue;
    await contenders[name](burst);
    spent += performance.now() - start;
    [count, due] = [count + burst, start + gap / 1000];
  }
  console.log(count, Math.round(spent * 1e6));
}
