//! Compares the own clock with the store's.

use std::time::Duration;

use super::action::CALL_TIMEOUT;
use crate::time::{Now, UnixMs, Uptime};

/// The API server's `Date` header drops the fraction of a second.
const STORE_RESOLUTION: Duration = Duration::from_secs(1);

/// Whether the own clock, read on getting a reply that took `latency`, can be within `skew` of the store's.
pub fn clocks_agree(own: UnixMs, store_time: UnixMs, latency: Duration, skew: Duration) -> bool {
    (store_time - skew..=store_time + STORE_RESOLUTION + latency.min(CALL_TIMEOUT) + skew).contains(&own)
}

/// The store's time in one reply.
#[derive(Clone, Copy, Debug, Default)]
pub struct StoreClock {
    pub time: UnixMs,
    /// With the own clock.
    pub agrees: bool,
}

impl StoreClock {
    pub fn new(time: UnixMs, sent: Uptime, now: Now, skew: Duration) -> Self {
        Self { time, agrees: clocks_agree(now.wall, time, now.uptime.since(sent), skew) }
    }
}
