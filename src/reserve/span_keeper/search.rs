//! The order and the pace in which a sidecar tries the machine IDs.
//!
//! The top quarter is spare: claims try it last, so it is empty in ordinary life. After a doubt they try it alone,
//! because the other Leases may have holders that the store has forgotten.

use std::collections::BTreeMap;
use std::time::Duration;

use rand::RngExt;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;

use crate::id::grid::MachineId;
use crate::pool::MachineIds;
use crate::record::{Lease, PoolRecord, StoreError};
use crate::time::{UnixMs, Uptime};

/// Between two reads of a pool that was found full. A held Lease can be released at any time, so they never stop.
const PAUSE_MS: std::ops::Range<u64> = 240..280;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    SparesLast,
    SparesOnly,
    NoSpares,
}

#[derive(Default)]
pub(super) struct Search {
    /// Set while a pass is under way.
    pub order: Option<Order>,
    /// Leases to read first, in case they name this process already. The last comes first, here and below.
    checks: Vec<MachineId>,
    candidates: Vec<MachineId>,
    /// The one machine ID that may be claimed now.
    pub current: Option<MachineId>,
    /// An earlier pass found nothing.
    pub is_repeat: bool,
    pub next_read: Uptime,
    /// Leases that nobody holds, so nobody can free them before this time.
    reserved_until: BTreeMap<MachineId, UnixMs>,
    /// The Leases that could not be read or written, and the last reason.
    pub skipped: Option<(usize, StoreError)>,
}

impl Search {
    /// `own` is the machine ID that this process last had. It comes first in its part.
    pub fn begin_pass(
        &mut self,
        order: Order,
        machines: &MachineIds,
        checks: Vec<MachineId>,
        own: Option<MachineId>,
        rng: &mut SmallRng,
    ) {
        let mut candidates: Vec<_> = machines.iter().collect();
        let first_spare = first_spare(machines);
        let is_spare = |machine: &MachineId| first_spare.is_some_and(|first| *machine >= first);
        candidates.retain(|machine| order == Order::SparesLast || is_spare(machine) == (order == Order::SparesOnly));
        candidates.shuffle(rng);
        candidates.sort_by_key(|machine| (!is_spare(machine), Some(*machine) == own));
        (self.order, self.checks, self.candidates, self.skipped) = (Some(order), checks, candidates, None);
    }

    pub fn next(&mut self, store_time: UnixMs, now: Uptime, rng: &mut SmallRng) -> Option<MachineId> {
        if self.is_repeat {
            self.next_read = now + Duration::from_millis(rng.random_range(PAUSE_MS));
        }
        self.current = None;
        if let Some(check) = self.checks.pop() {
            return Some(check);
        }
        let may_be_free =
            |machine: &MachineId| self.reserved_until.get(machine).is_none_or(|until| *until < store_time);
        self.current = std::iter::from_fn(|| self.candidates.pop()).find(may_be_free);
        self.current
    }

    pub fn try_again(&mut self) {
        self.candidates.extend(self.current.take());
    }

    /// A ceiling far ahead is read again all the same, after a quarantine's length: an operator may have mended it.
    pub fn note(&mut self, machine: MachineId, lease: &Lease, record: &PoolRecord, store_time: UnixMs) {
        match lease.ceiling.filter(|_| lease.holder.is_none()) {
            Some(ceiling) => self.reserved_until.insert(machine, ceiling.min(store_time + record.longest_lease)),
            None => self.reserved_until.remove(&machine),
        };
    }
}

/// A pool of one has none.
pub(super) fn first_spare(machines: &MachineIds) -> Option<MachineId> {
    machines.iter().nth((machines.len() * 3 / 4).max(1))
}
