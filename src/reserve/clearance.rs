//! What a keeper must know before it claims or reserves: that the store is still the one that it read.

use std::rc::Rc;
use std::time::Duration;

use super::backoff::Trouble;
use super::clocks::StoreClock;
use crate::record::{PoolRecord, Pulse, Version};
use crate::time::{Now, UnixMs};

/// A restore takes longer than this, so no write can rest on readings from before one.
const FRESH_FOR: Duration = Duration::from_secs(10);

/// Both clocks are asked, since the monotonic one may stand still in a suspended VM.
pub fn is_fresh(read_at: Now, now: Now) -> bool {
    now.uptime.since(read_at.uptime).max(now.wall.since(read_at.wall)) <= FRESH_FOR
}

/// When a record was read, by the own clocks and by the store's.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    pub sent: Now,
    pub clock: StoreClock,
}

impl Reading {
    pub fn new(store_time: UnixMs, sent: Now, now: Now, skew: Duration) -> Self {
        Self { sent, clock: StoreClock::new(store_time, sent.uptime, now, skew) }
    }

    pub fn is_fresh(&self, now: Now) -> bool {
        is_fresh(self.sent, now)
    }

    pub fn is_fresh_by_store(&self, time: UnixMs) -> bool {
        time.since(self.clock.time) <= FRESH_FOR
    }
}

#[derive(Clone, Debug)]
pub enum Clearance {
    Given(Doubts),
    /// The pulse must be read first.
    Awaited,
    Denied(Trouble),
}

/// What the pulse says of restores that may have happened. The default is for a pool without one.
#[derive(Clone, Debug, Default)]
pub struct Doubts {
    /// The pulse's incarnation.
    pub pulse: Option<Rc<str>>,
    /// The sum of the doubtful silences, the length of the last, and when that ended.
    pub silence: Duration,
    pub last_silence: Duration,
    pub last: Option<UnixMs>,
}

impl Doubts {
    pub fn of((pulse, version): &(Pulse, Version)) -> Self {
        let Pulse { silence, last_silence, doubted, .. } = *pulse;
        Self { pulse: Some(Rc::clone(&version.incarnation)), silence, last_silence, last: doubted }
    }

    /// Whether a span that a restore has made the store forget could still be in use.
    pub fn covers_spans(&self, record: &PoolRecord, store_time: UnixMs) -> bool {
        self.last.is_some_and(|last| store_time <= last + record.longest_lease + record.largest_skew)
    }
}
