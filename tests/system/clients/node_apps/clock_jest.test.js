/* global jest, test */
require("./clock_checks.js")(test, (now) => {
  jest.useFakeTimers({ now });
  return {
    async rush(millis) {
      await jest.runAllTimersAsync();
      jest.advanceTimersByTime(millis);
    },
    restore: () => jest.useRealTimers(),
  };
});
