const assert = require("node:assert/strict");
const { test } = require("node:test");

const { Generator, UnexpectedError } = require("sideflake");

async function fromEveryCall(keys) {
  const ids = [await keys.next(), keys.nextSync(), ...(await keys.batch(3))];
  return [...ids, keys.tryNext() ?? (await keys.next())];
}

test("strings are exact", async () => {
  const ids = await fromEveryCall(new Generator("huge", { as: String }));
  assert.equal(ids[0], "9007199254740993");
  assert.equal(new Set(JSON.parse(JSON.stringify(ids))).size, 6);
  assert.ok(ids.every((id) => typeof id === "string"));
  assert.equal(await new Generator("ticket", { as: String }).next(), "T-00000001");
  assert.equal(typeof (await new Generator("snowflake", { as: String }).bound(new Date())), "string");
});

test("numbers serve counters and js53", async () => {
  for (const name of ["row", "js53"]) {
    const keys = new Generator(name, { as: Number });
    const ids = await fromEveryCall(keys);
    assert.ok(ids.every(Number.isSafeInteger));
    assert.equal((await keys.decode(ids[5])).id, String(ids[5]));
  }
  assert.ok(Number.isSafeInteger(await new Generator("js53", { as: Number }).bound(new Date())));
});

test("no number is rounded, or made of text", async () => {
  for (const name of ["huge", "snowflake", "pin"]) {
    const keys = new Generator(name, { as: Number });
    await assert.rejects(keys.next(), UnexpectedError);
    assert.throws(() => keys.nextSync(), /ask for strings/);
  }
  await assert.rejects(new Generator("snowflake", { as: Number }).bound(new Date()), UnexpectedError);
  await assert.rejects(new Generator("huge").decode(2 ** 53), RangeError);
});

test("no other type is taken", () => {
  for (const as of ["string", parseInt, null]) assert.throws(() => new Generator("row", { as }), TypeError);
});
