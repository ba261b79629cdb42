//! What the engine says about itself.

use std::rc::Rc;
use std::time::Duration;

use super::agenda::GeneratorIndex;
use super::issuer::Supply;
use super::state::Engine;
use crate::pool::{GeneratorSpec, Name};
use crate::record::PoolRecord;
use crate::refusal::Code;
use crate::reserve::{Cause, Span, SpanKeeper, Stall, Trouble};
use crate::time::{Now, UnixMs};

pub struct PoolGauges {
    /// The Lease named this process when last read, and the span has not ended.
    pub is_lease_held: bool,
    /// A holder renews all the same, so nothing else shows it.
    pub is_record_missing: bool,
    /// Own clock minus store time, at the last reply.
    pub clock_skew_ms: i64,
}

/// Each is there if the generator's kind has it.
#[derive(Default)]
pub struct GeneratorGauges {
    pub used_ratio: Option<f64>,
    pub buffered: Option<u64>,
    /// Frozen, blank or missing when last read.
    pub is_frozen: Option<bool>,
    /// How far the reservations are ahead of the pace.
    pub lead: Option<Duration>,
}

impl Engine {
    pub fn holder(&self) -> &str {
        &self.setup.holder
    }

    /// As last read. Each read gives a new `Rc`.
    pub fn record(&self) -> Result<&Rc<PoolRecord>, Stall> {
        self.follower.require_record()
    }

    /// The last one that was confirmed, though it may have ended.
    pub fn span(&self) -> Option<Span> {
        self.spans.as_ref()?.span()
    }

    /// Why the pool record or the Lease could not be had.
    pub fn trouble(&self) -> Option<&Trouble> {
        self.follower.trouble().or_else(|| self.spans.as_ref().and_then(SpanKeeper::trouble))
    }

    pub fn generator(&self, generator: GeneratorIndex) -> (&Name, &GeneratorSpec) {
        let issuer = &self.issuers[generator.0];
        (&issuer.name, &issuer.spec)
    }

    /// Whether this sidecar's Role leaves the generator's counter out.
    pub fn is_forbidden(&mut self, generator: GeneratorIndex) -> bool {
        let trouble = self.issuers[generator.0].blocks().and_then(|keeper| keeper.trouble());
        trouble.is_some_and(|trouble| trouble.cause == Cause::Forbidden)
    }

    pub fn pool_gauges(&mut self, now: Now) -> PoolGauges {
        self.observe_clock(now);
        PoolGauges {
            is_lease_held: self.spans.as_ref().is_some_and(|spans| spans.is_held(now.wall)),
            is_record_missing: self.follower.trouble().is_some_and(|trouble| trouble.cause == Cause::Missing),
            clock_skew_ms: self.clock.skew_ms,
        }
    }

    pub fn gauges(&mut self, generator: GeneratorIndex, now: UnixMs) -> GeneratorGauges {
        match &mut self.issuers[generator.0].supply {
            Supply::Span(_, ticker) => {
                GeneratorGauges { used_ratio: Some(ticker.grid().used_ratio(now)), ..GeneratorGauges::default() }
            }
            Supply::Block(_, keeper) => GeneratorGauges {
                used_ratio: Some(keeper.used_ratio(now)),
                buffered: Some(keeper.buffered(now)),
                is_frozen: Some(keeper.trouble().is_some_and(|trouble| trouble.refusal.code == Code::CounterFrozen)),
                lead: keeper.lead(now),
            },
            Supply::Chance(_) | Supply::Check => GeneratorGauges::default(),
        }
    }
}
