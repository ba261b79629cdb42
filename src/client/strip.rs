//! A few sequence numbers in each tick of the next seconds, for this client alone.

use std::ops::Range;

use super::batch::LONGEST_RUN;
use super::wall::{MILLISECOND, Micros};

/// How old the time in an ID may get.
const LIFETIME: Micros = 10 * MILLISECOND;

#[derive(Default)]
pub struct Strip {
    pub times: Range<Micros>,
    tick: Micros,
    first: u64,
    stride: u64,
    pub width: u64,
    phase: u64,
    step: u64,
    modulus: u64,
}

impl Strip {
    /// The reply to `STRIP`. All that is no sound strip counts as none.
    pub fn read(reply: &str) -> Option<Self> {
        let numbers: Option<Vec<u64>> = reply.strip_prefix("strip ")?.split(' ').map(|it| it.parse().ok()).collect();
        let [start, tick, ticks, first, stride, width, phase, step, modulus] = numbers?.try_into().ok()?;
        let after = |first: u64, step: u64| ticks.checked_mul(step)?.checked_add(first);
        let (start, tick) = (start.checked_mul(MILLISECOND)?, tick.checked_mul(MILLISECOND)?);
        let is_sound = ![tick, ticks, width, modulus].contains(&0)
            && width <= LONGEST_RUN
            && after(phase, step).is_some()
            && after(first, stride)?.checked_add(modulus)? <= (1 << 63) - width;
        is_sound.then_some(Self { times: start..after(start, tick)?, tick, first, stride, width, phase, step, modulus })
    }

    /// Its IDs in the tick that `now` is in, and when they are good.
    #[inline]
    pub fn at(&self, now: Micros) -> Option<(Range<u64>, Range<Micros>)> {
        let at = self.times.contains(&now).then(|| (now - self.times.start) / self.tick)?;
        let low = self.first + at * self.stride + (self.phase + at * self.step) % self.modulus;
        let start = self.times.start + at * self.tick;
        Some((low..low + self.width, start..start.saturating_add(self.tick.max(LIFETIME))))
    }
}
