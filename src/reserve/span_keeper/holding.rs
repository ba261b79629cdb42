//! What this process holds, and each write to a Lease that follows from it.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::id::grid::MachineId;
use crate::pool::Pool;
use crate::record::{Lease, PoolRecord, Version};
use crate::reserve::tenure::{Standing, Tenure};
use crate::reserve::{Event, Span, StoreClock};
use crate::time::{Now, UnixMs};

pub(super) struct Holding {
    holder: Rc<str>,
    tenure: Option<Tenure>,
    /// The spare machine ID that was just left, and is yet to be released.
    left: Option<Tenure>,
    /// The floor of each claim that was sent and not confirmed. It may still commit.
    claims: BTreeMap<MachineId, UnixMs>,
    /// The end of the highest tick that any generator used.
    highest_used: UnixMs,
}

pub(super) struct LeaseReading {
    pub machine: MachineId,
    pub lease: Lease,
    pub version: Version,
    pub clock: StoreClock,
}

pub(super) struct Write {
    pub machine: MachineId,
    pub expected: Option<Version>,
    pub lease: Lease,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Claim,
    Renew,
    Release,
    Recreate,
    Quarantine,
    TakeBack,
}

impl Purpose {
    pub fn counted(self, result: &'static str) -> Event {
        let name = match self {
            Self::Claim => "claim",
            Self::Renew => "renew",
            Self::Release => "release",
            Self::Recreate => "recreate",
            Self::Quarantine => "quarantine",
            Self::TakeBack => "take_back",
        };
        Event::Operation { name, result }
    }
}

impl Holding {
    pub fn new(holder: &str) -> Self {
        Self { holder: holder.into(), tenure: None, left: None, claims: BTreeMap::new(), highest_used: UnixMs(0) }
    }

    #[inline]
    pub fn span(&self) -> Option<Span> {
        self.tenure.as_ref().map(|tenure| tenure.span)
    }

    pub fn held(&self) -> Option<&Tenure> {
        self.tenure.as_ref().filter(|tenure| tenure.standing == Standing::Held)
    }

    pub fn deleted(&self) -> Option<Span> {
        self.tenure.as_ref().filter(|tenure| tenure.standing == Standing::Deleted).map(|tenure| tenure.span)
    }

    /// The Leases that may name this process without its knowledge.
    pub fn unsettled(&self) -> Vec<MachineId> {
        self.claims.keys().copied().chain(self.deleted().map(|span| span.machine)).collect()
    }

    #[inline]
    pub fn note_used(&mut self, end: UnixMs) {
        self.highest_used = self.highest_used.max(end);
    }

    /// The Lease must be read before its next write.
    pub fn distrust_version(&mut self) {
        self.tenure.iter_mut().for_each(|tenure| tenure.must_reread = true);
    }

    /// The span stays usable, but only a new claim can follow it.
    pub fn give_up(&mut self) {
        self.tenure.iter_mut().for_each(|tenure| tenure.standing = Standing::Lost);
    }

    pub fn on_released(&mut self, machine: MachineId) {
        self.tenure.take_if(|tenure| tenure.span.machine == machine);
    }

    /// Takes in a reply about any Lease.
    pub fn observe(&mut self, machine: MachineId, found: Option<&(Lease, Version)>) -> Option<Event> {
        let tenure = self.tenure.as_mut().filter(|tenure| tenure.span.machine == machine)?;
        let before = tenure.standing;
        if !tenure.observe(found, &self.holder) {
            self.tenure = None;
        }
        match (before, self.held().is_some()) {
            (Standing::Held, false) => Some(Event::Lost(machine)),
            (Standing::Deleted, true) => Some(Event::TookBack(machine)),
            _ => None,
        }
    }

    /// Whether the Lease shows that a claim has committed. One that `is_wanted` no longer is left to expire.
    pub fn confirm_claim(&mut self, machine: MachineId, found: Option<&(Lease, Version)>, is_wanted: bool) -> bool {
        let Some((Lease { holder: Some(holder), ceiling: Some(ceiling) }, version)) = found else { return false };
        let floor = self.claims.remove(&machine).filter(|floor| floor < ceiling && *holder == self.holder && is_wanted);
        let Some(floor) = floor else { return false };
        self.left = self.tenure.take().filter(|tenure| tenure.standing == Standing::Held);
        self.tenure = Some(Tenure::new(Span { machine, floor, ceiling: *ceiling }, version.clone()));
        true
    }

    /// If the Lease is free.
    pub fn claim(&mut self, reading: LeaseReading, pool: &Pool, now: Now) -> Option<Write> {
        let LeaseReading { machine, lease, version, clock: StoreClock { time: store_time, .. } } = reading;
        let old_ceiling = lease.ceiling.filter(|_| lease.is_free_at(store_time.min(now.wall)))?;
        // From here on a Lease with this holder may be the new claim's, which the old floor does not fit.
        if self.held().is_none() {
            self.give_up();
        }
        self.claims.insert(machine, old_ceiling.max(store_time - pool.max_clock_skew));
        let lease = self.own_lease(store_time + pool.lease_duration);
        Some(Write { machine, expected: Some(version), lease, purpose: Purpose::Claim })
    }

    pub fn renewal(&self, tenure: &Tenure, pool: &Pool, store_time: UnixMs, now: Now) -> Write {
        let from = store_time.min(now.wall + pool.max_clock_skew);
        let lease = self.own_lease(tenure.span.ceiling.max(from + pool.lease_duration));
        Write { machine: tenure.span.machine, expected: Some(tenure.version.clone()), lease, purpose: Purpose::Renew }
    }

    /// Takes a Lease that was deleted back, or quarantines it. `record` and `latest` were read after the Lease.
    pub fn mend(&self, reading: &LeaseReading, record: &PoolRecord, latest: UnixMs, now: Now) -> Option<Write> {
        let (machine, store_time, expected) = (reading.machine, reading.clock.time, Some(reading.version.clone()));
        let own = self.deleted().filter(|span| span.machine == machine);
        // No API server can have shown a time above the span yet, so nobody else can have claimed the machine ID.
        if own.is_some_and(|span| store_time + record.largest_skew < span.ceiling) {
            let renewal = self.renewal(self.tenure.as_ref()?, &record.pool, latest, now);
            return Some(Write { expected, purpose: Purpose::TakeBack, ..renewal });
        }
        (reading.lease.ceiling.is_none() && reading.clock.agrees && record.pool.machine_ids.contains(machine))
            .then(|| Write { machine, expected, lease: record.quarantine(store_time), purpose: Purpose::Quarantine })
    }

    pub fn release_of(&self, tenure: &Tenure) -> Write {
        let Span { machine, floor, ceiling } = tenure.span;
        let lease = Lease::unheld(self.highest_used.clamp(floor, ceiling));
        Write { machine, expected: Some(tenure.version.clone()), lease, purpose: Purpose::Release }
    }

    pub fn release_of_left(&mut self) -> Option<Write> {
        self.left.take().map(|left| self.release_of(&left))
    }

    fn own_lease(&self, ceiling: UnixMs) -> Lease {
        Lease { holder: Some(Rc::clone(&self.holder)), ceiling: Some(ceiling) }
    }
}
