//! Grants strips, from which a client composes Snowflake IDs by itself. docs/take.md has the arithmetic.

use std::time::Duration;

use super::agenda::GeneratorIndex;
use super::issuer::Supply;
use super::state::Engine;
use crate::id::grid::{Slot, Tick};
use crate::reserve::{STRIP_REACH, StripSlots, Track};
use crate::time::{Now, UnixMs};

const SHORTEST_REACH: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strip {
    pub start: UnixMs,
    pub tick_ms: i64,
    pub ticks: i64,
    /// The ID with sequence number 0 in its first tick, and how much higher that is in each further one.
    pub first: u64,
    pub stride: u64,
    pub track: Track,
}

impl Engine {
    /// A strip from `from` on, or else from now. A client holds two, which together reach as far ahead as its connection
    /// has `age`, so short-lived processes leave little behind.
    pub fn strip(&mut self, generator: GeneratorIndex, from: UnixMs, age: Duration, now: Now) -> Option<Strip> {
        self.note_use(generator);
        self.check_prerequisites(generator, now).ok()?;
        // `recover` relies on this limit.
        let skew = self.follower.record()?.pool.max_clock_skew;
        let limit = (self.clock.store_time(now) + skew).min(now.wall + skew.min(STRIP_REACH));
        let start = from.max(now.wall);
        let end = limit.min(start + age.max(SHORTEST_REACH).min(limit.since(now.wall)) / 2);

        let issuer = &mut self.issuers[generator.0];
        let (snowflake, Supply::Span(_, ticker)) = (issuer.spec.strips()?, &mut issuer.supply) else { return None };
        let StripSlots { machine, ticks, track } = self.spans.as_mut()?.take_strip(ticker, start..end)?;
        let (grid, first_of) = (ticker.grid(), |tick: Tick| snowflake.pack(Slot { tick, machine, sequence: 0 }));
        Some(Strip {
            start: grid.start(ticks.start),
            tick_ms: grid.tick_ms,
            ticks: ticks.end.0 - ticks.start.0,
            first: first_of(ticks.start),
            stride: first_of(ticks.start.next()) - first_of(ticks.start),
            track,
        })
    }
}
