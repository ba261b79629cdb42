//! What a counter remembers so that it can step over values which a restore has made it forget.

use std::rc::Rc;
use std::time::Duration;

use crate::time::UnixMs;

/// A skip covers a counter that ran at this many times its peak.
const MARGIN: u128 = 10;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The most values reserved in one window, which lasts a `lease_duration`. Skips do not count.
    pub peak: u64,
    pub window_start: UnixMs,
    pub window_reserved: u64,
    /// How much of a pulse's silence has been skipped for, and that pulse's incarnation.
    pub answered: Option<(Rc<str>, Duration)>,
}

impl Usage {
    pub fn count(&mut self, reserved: u64, time: UnixMs, lease_duration: Duration) {
        if time.since(self.window_start).max(self.window_start.since(time)) >= lease_duration {
            (self.window_start, self.window_reserved) = (time, 0);
        }
        self.window_reserved = self.window_reserved.saturating_add(reserved);
        self.peak = self.peak.max(self.window_reserved);
    }

    /// Notes a pulse's sum of silences, and gives the part that was not yet answered.
    pub fn answer(&mut self, pulse: &Rc<str>, silence: Duration) -> Duration {
        let known = self.answered.as_ref().filter(|(incarnation, _)| incarnation == pulse);
        let answered = known.map_or(Duration::ZERO, |(_, answered)| *answered);
        self.answered = Some((Rc::clone(pulse), answered.max(silence)));
        silence.saturating_sub(answered)
    }

    /// How many values may have been reserved during `silence`. It grows in proportion, with no minimum, so that a
    /// second restore of one snapshot lands above all that followed the first.
    pub fn skip(&self, silence: Duration, smallest_block: u64, lease_duration: Duration) -> u64 {
        let values = MARGIN * u128::from(self.peak.max(smallest_block));
        values.saturating_mul(silence.as_millis()).div_ceil(lease_duration.as_millis()).try_into().unwrap_or(u64::MAX)
    }
}
