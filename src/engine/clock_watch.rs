//! Notices jumps of the wall clock, against the monotonic clock and the store's.

use std::time::Duration;

use crate::reserve::StoreClock;
use crate::time::{Now, UnixMs};

/// A smaller step back is not counted.
const NOISE_MS: i64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Jump {
    Back,
    Forward,
}

/// An offset is wall time minus monotonic time, in milliseconds. Only a jump changes it.
#[derive(Debug, Default)]
pub struct ClockWatch {
    trusted_offset: Option<i64>,
    last_offset: Option<i64>,
    ahead_by: Option<Duration>,
    /// Own clock minus store time, at the last reply.
    pub skew_ms: i64,
    store_offset: i64,
}

impl ClockWatch {
    /// Gives a jump once, when it is first seen. Without a `skew`, no jump forward is too large.
    #[inline]
    pub fn observe(&mut self, now: Now, skew: Option<Duration>) -> Option<Jump> {
        let offset = now.wall.0 - now.uptime.0.as_millis() as i64;
        let went_back = self.last_offset.replace(offset).is_some_and(|last| last - offset > NOISE_MS);
        let lead = offset - *self.trusted_offset.get_or_insert(offset);
        let is_ahead = skew.is_some_and(|skew| lead > skew.as_millis() as i64);
        let was_ahead =
            std::mem::replace(&mut self.ahead_by, is_ahead.then(|| Duration::from_millis(lead as u64))).is_some();
        if is_ahead && !was_ahead { Some(Jump::Forward) } else { went_back.then_some(Jump::Back) }
    }

    /// If the store agrees with the clock as last observed, that is the one to measure jumps from.
    pub fn compare(&mut self, store: StoreClock, now: Now) {
        self.skew_ms = now.wall.0 - store.time.0;
        self.store_offset = store.time.0 - now.uptime.0.as_millis() as i64;
        if store.agrees {
            (self.trusted_offset, self.ahead_by) = (self.last_offset, None);
        }
    }

    /// What the store's clock shows by now, at the least.
    pub fn store_time(&self, now: Now) -> UnixMs {
        UnixMs(self.store_offset) + now.uptime.0
    }

    /// The size of a forward jump that the store has not vouched for.
    #[inline]
    pub fn ahead_by(&self) -> Option<Duration> {
        self.ahead_by
    }
}
