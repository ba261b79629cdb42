//! What the engine says about itself.

use std::rc::Rc;
use std::time::Duration;

use super::agenda::GeneratorIndex;
use super::issuer::Supply;
use super::state::Engine;
use crate::pool::{GeneratorSpec, Name};
use crate::record::PoolRecord;
use crate::refusal::{Code, Refusal};
use crate::reserve::{Cause, Doubts, PulseKeeper, Span, SpanKeeper, Stall, Trouble};
use crate::time::{Now, UnixMs};

pub struct PoolGauges {
    /// The Lease named this process when last read, and the span has not ended.
    pub is_lease_held: bool,
    /// It is a copy of another pool's.
    pub is_record_copy: bool,
    /// Whether this sidecar keeps a generator ready that needs a machine ID, or cannot tell yet.
    pub needs_lease: bool,
    /// Whether the pool is guarded against restores, as far as this sidecar knows.
    pub needs_pulse: bool,
    pub is_pulse_pod: bool,
    pub doubts: Doubts,
    /// This sidecar may not use the pulse, and so claims and reserves nothing.
    pub is_pulse_left_out: bool,
    /// A holder renews all the same.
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

    /// As last read.
    pub fn record(&self) -> Result<&Rc<PoolRecord>, Stall> {
        self.follower.require_record()
    }

    /// The last one that was confirmed, though it may have ended.
    pub fn span(&self) -> Option<Span> {
        self.spans.as_ref()?.span()
    }

    /// Why the pool record, the pulse or the Lease could not be had.
    pub fn trouble(&self) -> Option<&Trouble> {
        self.follower.trouble().or(self.pulse_trouble()).or(self.spans.as_ref().and_then(SpanKeeper::trouble))
    }

    fn pulse_trouble(&self) -> Option<&Trouble> {
        self.pulse.as_ref()?.trouble()
    }

    /// Why the pulse pod does not guard the pool yet. The pod that it replaces stays until it does.
    pub fn pulse_obstacle(&self) -> Option<String> {
        self.pulse.as_ref().filter(|pulse| self.setup.is_pulse_pod() && !pulse.has_beaten)?;
        Some(self.pulse_trouble().map_or("the first beat is on its way".into(), |it| it.refusal.to_string()))
    }

    pub fn generator(&self, generator: GeneratorIndex) -> (&Name, &GeneratorSpec) {
        let issuer = &self.issuers[generator.0];
        (&issuer.name, &issuer.spec)
    }

    pub fn is_active(&self, generator: GeneratorIndex) -> bool {
        self.issuers[generator.0].is_active
    }

    /// Whether the pod's start should wait for a generator that gives this refusal. The pod waits for all that it has
    /// named. If it has named none, it does not wait for an operator or for the external store, or a generator that nobody
    /// uses would keep every new pod from starting.
    pub fn gates_start(&mut self, generator: GeneratorIndex, stall: &Stall, now: UnixMs) -> bool {
        let issuer = &mut self.issuers[generator.0];
        if let Some(wanted) = &self.setup.wanted {
            return wanted.contains(&issuer.name);
        }
        let Stall::Refused(refusal) = stall else { return true };
        let is_lasting = |trouble: Option<&Trouble>| {
            trouble.is_some_and(|trouble| matches!(trouble.cause, Cause::Forbidden | Cause::Unusable | Cause::Missing))
        };
        let needs_operator = matches!(refusal.code, Code::Exhausted | Code::CounterFrozen)
            || issuer.blocks().is_some_and(|keeper| keeper.is_closed(now) || is_lasting(keeper.trouble()))
            || issuer.spec.kind.needs_key() && is_lasting(self.keys.trouble());
        !needs_operator && issuer.marks.is_none()
    }

    /// Whether a generator's refusal is a trouble of the whole sidecar, which other generators would share.
    pub fn is_sidecars_fault(&self, refusal: &Refusal) -> bool {
        match refusal.code {
            Code::NoLease | Code::ClockBackward | Code::ClockAhead | Code::Overloaded => true,
            Code::StoreUnavailable => self.follower.trouble().or(self.pulse_trouble()).is_some(),
            Code::BadRequest | Code::UnknownGenerator | Code::CounterFrozen | Code::Exhausted => false,
        }
    }

    /// The generators that the pod has named and that this sidecar cannot find in the pool record.
    pub fn unknown_wanted(&self) -> Vec<(Name, Refusal)> {
        let wanted = self.setup.wanted.iter().flatten().filter(|_| self.follower.record().is_some());
        let unknown = wanted.filter(|name| !self.indexes.contains_key(*name));
        unknown.map(|name| (name.clone(), self.unknown(name.as_str()))).collect()
    }

    pub fn pool_gauges(&mut self, now: Now) -> PoolGauges {
        self.observe_clock(now);
        PoolGauges {
            is_lease_held: self.spans.as_ref().is_some_and(|spans| spans.is_held(now.wall)),
            is_record_missing: self.follower.trouble().is_some_and(|trouble| trouble.cause == Cause::Missing),
            is_record_copy: self.follower.copy().is_some(),
            needs_lease: self.spans.is_some() || self.follower.record().is_none() && !self.setup.is_pulse_pod(),
            needs_pulse: self.pulse.is_some(),
            is_pulse_pod: self.setup.is_pulse_pod(),
            doubts: self.pulse.as_ref().map(PulseKeeper::doubts).unwrap_or_default(),
            is_pulse_left_out: self.pulse_trouble().is_some_and(|trouble| trouble.cause == Cause::Forbidden),
            clock_skew_ms: self.clock.skew_ms,
        }
    }

    pub fn gauges(&mut self, generator: GeneratorIndex, now: UnixMs) -> GeneratorGauges {
        let issuer = &mut self.issuers[generator.0];
        let is_frozen = Some(issuer.trouble().is_some_and(|trouble| trouble.refusal.code == Code::CounterFrozen));
        match &mut issuer.supply {
            Supply::Span(_, ticker) => {
                GeneratorGauges { used_ratio: Some(ticker.grid().used_ratio(now)), ..GeneratorGauges::default() }
            }
            Supply::Block(keeper) => GeneratorGauges {
                used_ratio: Some(keeper.used_ratio(now)),
                buffered: Some(keeper.buffered(now)),
                is_frozen,
                lead: keeper.lead(now),
            },
            Supply::Check(keeper) => {
                GeneratorGauges { used_ratio: Some(keeper.used_ratio()), is_frozen, ..GeneratorGauges::default() }
            }
            Supply::Chance(_) => GeneratorGauges::default(),
        }
    }
}
