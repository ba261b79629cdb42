//! Traces what goes wrong to its root, so that one cause has one name however many generators it stops.

use super::agenda::GeneratorIndex;
use super::state::Engine;
use crate::refusal::{Code, Refusal};
use crate::reserve::{Cause, Trouble};

/// The alerts and the runbook have an entry for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Store,
    ExternalStore,
    Forbidden,
    Unusable,
    PoolMissing,
    PoolCopied,
    PoolFull,
    KeyLost,
    CounterFrozen,
    Exhausted,
    Clock,
    UnknownGenerator,
}

impl Fault {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Store => "store",
            Self::ExternalStore => "redis",
            Self::Forbidden => "forbidden",
            Self::Unusable => "unusable",
            Self::PoolMissing => "pool_missing",
            Self::PoolCopied => "pool_copied",
            Self::PoolFull => "pool_full",
            Self::KeyLost => "key_lost",
            Self::CounterFrozen => "counter_frozen",
            Self::Exhausted => "exhausted",
            Self::Clock => "clock",
            Self::UnknownGenerator => "unknown_generator",
        }
    }
}

impl Engine {
    /// What is wrong with the pool record, the pulse, the Lease or the clock, though IDs may still flow.
    pub fn sidecar_fault(&self) -> Option<Fault> {
        let trouble = self.follower.copy().or(self.trouble());
        trouble.map(|it| self.fault_of(it, Fault::PoolMissing)).or(self.is_skewed().then_some(Fault::Clock))
    }

    /// Why a generator gives `refusal`, or cannot add to what it has reserved.
    pub fn generator_fault(&self, generator: GeneratorIndex, refusal: Option<&Refusal>) -> Option<Fault> {
        let (issuer, code) = (&self.issuers[generator.0], refusal.map(|refusal| refusal.code));
        let of_keeper = issuer.trouble();
        let of_key = self.keys.trouble().filter(|_| issuer.spec.kind.needs_key());
        let code = code.or(of_keeper.map(|trouble| trouble.refusal.code))?;
        match code {
            Code::Exhausted => Some(Fault::Exhausted),
            Code::ClockBackward | Code::ClockAhead => Some(Fault::Clock),
            // Whatever has happened to the pool record has most likely happened to the other records too.
            _ if self.follower.copy().or(self.follower.trouble()).is_some() => self.sidecar_fault(),
            Code::CounterFrozen => Some(Fault::CounterFrozen),
            _ => match (of_key, of_keeper) {
                (Some(trouble), _) => Some(self.fault_of(trouble, Fault::KeyLost)),
                _ if issuer.marks.is_some() => Some(Fault::ExternalStore),
                (None, Some(trouble)) => Some(self.fault_of(trouble, Fault::CounterFrozen)),
                (None, None) => self.sidecar_fault(),
            },
        }
    }

    fn fault_of(&self, trouble: &Trouble, if_missing: Fault) -> Fault {
        match trouble.cause {
            // A silent pulse is the end of an outage, unless a wrong clock keeps this sidecar from taking it over.
            Cause::Silent if self.is_skewed() => Fault::Clock,
            Cause::Unavailable | Cause::Silent => Fault::Store,
            Cause::Forbidden => Fault::Forbidden,
            Cause::Unusable => Fault::Unusable,
            Cause::Missing => if_missing,
            Cause::Copy => Fault::PoolCopied,
            Cause::Frozen => Fault::CounterFrozen,
            Cause::Clocks => Fault::Clock,
            Cause::Full => Fault::PoolFull,
        }
    }

    fn is_skewed(&self) -> bool {
        let skew = u128::from(self.clock.skew_ms.unsigned_abs());
        self.follower.record().is_some_and(|record| skew > record.pool.max_clock_skew.as_millis())
    }
}
