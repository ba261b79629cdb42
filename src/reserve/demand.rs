//! Estimates how many values the next `lease_duration` will need.

use std::time::Duration;

use crate::time::Uptime;

/// Demand is counted over a tenth of the duration, so a short burst reserves ten times its size and no more.
const WINDOWS: u32 = 10;

#[derive(Debug, Default)]
pub struct Demand {
    window_start: Uptime,
    window: Duration,
    current: u64,
    previous: u64,
    total: u64,
    /// The process has outlived one window, so it is probably no Job.
    is_settled: bool,
    /// Values that requests are waiting for.
    pub waiting: u64,
    /// The most that was waited for in vain since the last block. Those requests will be back.
    pub missed: u64,
}

impl Demand {
    #[inline]
    pub fn record(&mut self, count: u64, now: Uptime, lease_duration: Duration) {
        let elapsed = now.since(self.window_start);
        if elapsed >= self.window {
            self.previous = if elapsed < 2 * self.window { self.current } else { 0 };
            (self.current, self.window_start, self.window) = (0, now, lease_duration / WINDOWS);
        }
        self.is_settled = now.0 >= self.window;
        self.current += count;
        self.total += count;
    }

    pub fn is_none(&self) -> bool {
        self.total + self.awaited() == 0
    }

    #[inline]
    pub fn awaited(&self) -> u64 {
        self.waiting.max(self.missed)
    }

    /// It stays within a few times all that was used so far, or one `block`: what a process holds at its end is lost.
    #[inline]
    pub fn per_lease_duration(&self, block: u64) -> u64 {
        let projected = self.previous.max(self.current + self.awaited()).saturating_mul(WINDOWS.into());
        let earned = (self.total + self.awaited()).saturating_mul(if self.is_settled { 5 } else { 2 });
        projected.min(earned.max(block))
    }

    /// How long `values` would last at the rate of this window. `None` if nothing was taken in it.
    pub fn time_to_use(&self, values: u64, now: Uptime) -> Option<Duration> {
        let seconds = now.since(self.window_start).as_secs_f64() * values as f64 / self.current as f64;
        Duration::try_from_secs_f64(seconds).ok()
    }
}
