//! How many IDs a client that buffers gets at a time, and how long it may keep them.

use std::time::Duration;

use crate::pool::{GeneratorSpec, Kind};
use crate::reserve::Tracks;

/// A whole tick of 4,096 would wait for the next one.
const LARGEST: u32 = 3840;
const TIMED_LIFETIME: Duration = Duration::from_millis(10);
const UNTIMED_LIFETIME: Duration = Duration::from_secs(2);
/// Use that is any lower is too uneven to plan for.
const FEWEST_AHEAD: u128 = 16;

/// What a client says when its buffer is empty or too old.
#[derive(Clone, Copy, Debug)]
pub struct Consumption {
    /// How many IDs it has handed out in the time since it began on its last portion.
    pub used: u32,
    pub elapsed: Duration,
    /// How many IDs its callers wait for.
    pub waiting: u32,
    /// Its last ID, if it has had a strip.
    pub after: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Portion {
    /// It may get fewer, if no more are at hand.
    pub count: u32,
    pub lifetime: Duration,
    /// Whether the client should ask for the next portion at once, so that it need not wait for that one.
    pub asks_ahead: bool,
    pub after: Option<u64>,
}

impl Portion {
    pub fn of(spec: &GeneratorSpec, Consumption { used, elapsed, waiting, after }: Consumption) -> Self {
        let kind = &spec.kind;
        let lifetime = if kind.bears_time() { TIMED_LIFETIME } else { UNTIMED_LIFETIME };
        let used = u128::from(if can_spare_ids(kind) { used } else { 0 });
        let used_in = |time: Duration| (used * time.as_micros() / elapsed.as_micros().max(1)).min(LARGEST.into());
        // A portion that is asked for ahead ages while the one before it is used, so it is smaller.
        let steady = used_in(lifetime / 3);
        let strip = spec.strips().filter(|_| after.is_some()).map(|_| u128::from(Tracks::WIDTH_PER_MS));
        // A client that asks ahead does not return to its strip.
        let fewest_ahead = strip.map_or(FEWEST_AHEAD, |per_ms| per_ms * lifetime.as_millis() / 3);
        let asks_ahead = (fewest_ahead.max(waiting.into())..2 * used).contains(&steady);
        // A client with a strip asks mostly in a burst that has filled a tick, whatever its average is.
        let burst = strip.filter(|per_ms| used >= *per_ms).unwrap_or(0);
        let count = if asks_ahead { steady } else { used_in(lifetime / 2).min(2 * used).max(burst) };
        Self { count: count.max(waiting.into()).clamp(1, LARGEST.into()) as u32, lifetime, asks_ahead, after }
    }
}

fn can_spare_ids(kind: &Kind) -> bool {
    match kind {
        Kind::Span(kind) => kind.grid().is_fast(),
        Kind::Block(_) | Kind::Chance(_) => true,
        // Each of its codes stays claimed for good.
        Kind::Check(_) => false,
    }
}
