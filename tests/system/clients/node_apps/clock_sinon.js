const { performance } = require("node:perf_hooks");

const sinon = require("sinon");

// Sinon stops `process.nextTick`, without which node:test loses its report. So the checks run in a plain loop.
const checks = new Map();
require("./clock_checks.js")(checks.set.bind(checks), (now) => {
  const clock = sinon.useFakeTimers({ now });
  sinon.stub(performance, "now").callsFake(() => clock.now);
  return { rush: (millis) => clock.tickAsync(millis), restore: () => sinon.restore() };
});

setImmediate(async () => {
  for (const [name, check] of checks) {
    await check();
    console.log(`ok ${name}`);
  }
});
