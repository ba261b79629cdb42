const { mock, test } = require("node:test");

require("./clock_checks.js")(test, (now) => {
  mock.timers.enable({ now });
  return { rush: async (millis) => mock.timers.tick(millis), restore: () => mock.timers.reset() };
});
