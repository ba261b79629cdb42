//! How many IDs a client that buffers gets at a time, and how long it may keep them.

use std::time::Duration;

use crate::pool::{Kind, SpanKind};

/// A whole tick of 4,096 would wait for the next one.
const LARGEST: u32 = 3840;
const TIMED_LIFETIME: Duration = Duration::from_millis(10);
const UNTIMED_LIFETIME: Duration = Duration::from_secs(2);
/// A layout that makes fewer IDs a millisecond cannot spare the ones that expire in a buffer.
const SLOW_LAYOUT: i64 = 1000;
/// Use that is any lower is too uneven to plan for.
const FEWEST_AHEAD: u128 = 16;

/// What a client says when its buffer is empty or too old.
#[derive(Clone, Copy, Debug)]
pub struct Consumption {
    /// How much of its last portion it handed out, in the time since it began on that.
    pub used: u32,
    pub elapsed: Duration,
    /// How many IDs its callers wait for.
    pub waiting: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Portion {
    /// It may get fewer, if no more are at hand.
    pub count: u32,
    pub lifetime: Duration,
    /// Whether the client should ask for the next portion at once, so that it need not wait for that one.
    pub asks_ahead: bool,
}

impl Portion {
    pub fn of(kind: &Kind, Consumption { used, elapsed, waiting }: Consumption) -> Self {
        let lifetime = if kind.bears_time() { TIMED_LIFETIME } else { UNTIMED_LIFETIME };
        let used = u128::from(if can_spare_ids(kind) { used } else { 0 });
        let used_in = |time: Duration| (used * time.as_micros() / elapsed.as_micros().max(1)).min(LARGEST.into());
        // A portion that is asked for ahead ages while the one before it is used, so it is smaller.
        let steady = used_in(lifetime / 3);
        let asks_ahead = (FEWEST_AHEAD.max(waiting.into())..2 * used).contains(&steady);
        let count = if asks_ahead { steady } else { used_in(lifetime / 2).min(2 * used).max(waiting.into()) };
        Self { count: count.clamp(1, LARGEST.into()) as u32, lifetime, asks_ahead }
    }
}

fn can_spare_ids(kind: &Kind) -> bool {
    let is_fast = |kind: &SpanKind| i64::from(kind.grid().sequences) >= SLOW_LAYOUT * kind.grid().tick_ms;
    match kind {
        Kind::Span(kind) => is_fast(kind),
        Kind::Block(_) | Kind::Chance(_) => true,
        // Each of its codes stays claimed for good.
        Kind::Check(_) => false,
    }
}
