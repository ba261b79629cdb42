const assert = require("node:assert/strict");
const { test } = require("node:test");

const { Generator } = require("sideflake");

const pause = (millis) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, millis);
const assertRising = (ids) => assert.ok(ids.every((id, at) => at === 0 || id > ids[at - 1]));

/** After such a pause no batch is good, so only a strip can serve `tryNext`. */
function composed(keys) {
  pause(12);
  return keys.tryNext();
}

function withStrip(options) {
  const keys = new Generator("snowflake", options);
  for (let tries = 0; composed(keys) === undefined; tries++) {
    assert.ok(tries < 100, "no strip");
    keys.nextSync();
  }
  return keys;
}

test("a caller that never yields has its strips renewed", () => {
  const keys = withStrip();
  // The first strips last half a second each.
  const ids = Array.from({ length: 200 }, () => composed(keys));
  assert.ok(!ids.includes(undefined));
  assertRising(ids);
});

test("a composed ID has the chosen type", () => {
  assert.match(composed(withStrip({ as: String })), /^\d+$/);
});

test("a small batch needs no turn of the event loop", async () => {
  const keys = withStrip();
  pause(12);
  let hasTurned = false;
  setImmediate(() => (hasTurned = true));
  assertRising(await keys.batch(10));
  assert.ok(!hasTurned);
});

test("calls that overflow a tick are served in their order", async () => {
  const keys = withStrip();
  const calls = Array.from({ length: 3000 }, (_, at) => (at % 100 ? keys.next() : keys.batch(5)));
  assertRising((await Promise.all(calls)).flat());
});

test("calls of every sort at once repeat nothing, and each rises above those that had ended", async () => {
  const keys = withStrip();
  const seen = new Set();
  let highest = 0n;
  const caller = async (call) => {
    for (let round = 0; round < 500; round++) {
      const floor = highest;
      const ids = [(await call(round)) ?? []].flat();
      assertRising([floor, ...ids]);
      for (const id of ids) {
        assert.ok(!seen.has(id));
        seen.add(id);
        if (id > highest) highest = id;
      }
      await new Promise((resolve) => (round % 7 ? setImmediate(resolve) : setTimeout(resolve, round % 13)));
    }
  };
  const calls = [
    () => keys.next(),
    () => keys.tryNext(),
    () => keys.nextSync(),
    (round) => keys.batch(round % 50 ? round % 40 : 5000),
    (round) => (round % 100 ? keys.decode(1n).then(() => []) : keys.close()),
  ];
  await Promise.all(calls.map(caller));
});
