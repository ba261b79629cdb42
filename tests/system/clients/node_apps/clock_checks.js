// What must hold under any fake clock. `fake(date)` installs one, and gives `{ rush, restore }`.
const assert = require("node:assert/strict");

const HOUR = 3_600_000;
const DATES = {
  "the past": () => 0,
  "the far future": () => Date.UTC(2200),
  "a few seconds ahead": () => Date.now() + 4000,
};
// No fake clock replaces `uptime`.
const realMillis = () => process.uptime() * 1000;
const pause = (millis) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, millis);
// Unless this loads the package, the first check does, under its fake clock.
if (process.env.LOAD === "first") ["sideflake", "sideflake/testing"].forEach((name) => require(name));
const open = (name, options) => new (require("sideflake").Generator)(name, options);

const CHECKS = {
  async "IDs rise and bear the real time, also afterwards"(clock, realTime) {
    const keys = open("snowflake");
    const ids = [await keys.next(), ...(await keys.batch(5000)), keys.nextSync()];
    await clock.rush(HOUR);
    ids.push(await keys.next());
    const { time } = await keys.decode(ids.at(-1));
    assert.ok(Math.abs(time - realTime()) < HOUR / 2 && time < realTime() + 1000, String(time));
    clock.restore();
    ids.push(...(await keys.batch(5000)), keys.nextSync());
    assert.ok(ids.every((id, at) => at === 0 || id > ids[at - 1]));
  },

  async "running all timers during a call is no time-out"(clock) {
    const call = open("snowflake").next();
    for (let turn = 0; turn < 10; turn++) await clock.rush(HOUR);
    assert.equal(typeof (await call), "bigint");
  },

  async "a buffer expires"() {
    const keys = open("ulid");
    for (let calls = 0; calls < 2000; calls++) await keys.next();
    pause(20);
    assert.equal(keys.tryNext(), undefined);
  },

  async "a strip follows the real time"(clock, realTime) {
    const keys = open("snowflake");
    // After such a pause no batch is good, so only a strip can serve `tryNext`.
    for (let composed = 0, tries = 0; composed < 3; tries++) {
      assert.ok(tries < 100, "no strip");
      await keys.next();
      await clock.rush(HOUR);
      pause(20);
      const [before, id, after] = [realTime(), keys.tryNext(), realTime()];
      if (id === undefined) continue;
      const { time } = await keys.decode(id);
      assert.ok(before - 10 <= time && time <= after + 2, `${before} ${+time} ${after}`);
      composed++;
    }
  },

  async "a time-out takes its real time"() {
    for (const [socket, message] of [
      ["absent.sock", /ENOENT/],
      [process.env.SILENT_SOCKET, /timed out/],
    ]) {
      const keys = open("snowflake", { socket, timeout: 50 });
      for (const call of [() => keys.next(), async () => keys.nextSync()]) {
        const began = realMillis();
        await assert.rejects(call, { name: "UnreachableError", message });
        assert.ok(realMillis() - began >= 49);
      }
    }
  },
};

async function followsTheHelper() {
  const keys = open("snowflake", { buffered: false });
  for (let round = 0; round < 2; round++) {
    const sidecar = await require("sideflake/testing").startSidecar();
    try {
      assert.ok((await keys.next()) < keys.nextSync());
    } finally {
      await sidecar.stop();
    }
  }
}

module.exports = function register(test, fake) {
  const under = (date, check) => async () => {
    // A delay between the two readings only makes `start` too low.
    const start = Math.max(...Array.from({ length: 10 }, () => Date.now() - realMillis()));
    const fakeDate = date();
    const clock = fake(fakeDate);
    try {
      assert.equal(Date.now(), fakeDate);
      await check(clock, () => start + realMillis());
    } finally {
      clock.restore();
    }
  };
  for (const [when, date] of Object.entries(DATES)) {
    for (const [what, check] of Object.entries(CHECKS)) test(`in ${when}, ${what}`, under(date, check));
  }
  test("a generator follows the helper from one sidecar to the next", under(Date.now, followsTheHelper));
};
