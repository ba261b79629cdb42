//! The order and the pace in which a sidecar tries the machine IDs.
//!
//! The top quarter is spare: claims try it last, so it is empty in ordinary life. After a doubt they try it alone,
//! because the other Leases may have holders that the store has forgotten.

use std::collections::BTreeMap;
use std::time::Duration;

use rand::RngExt;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;

use super::holding::{Holding, LeaseReading};
use crate::id::grid::MachineId;
use crate::pool::MachineIds;
use crate::record::{PoolRecord, StoreError};
use crate::reserve::Cause;
use crate::time::{UnixMs, Uptime, duration_text};

/// Between two reads of a pool that was found full. A held Lease can be released at any time, so they never stop.
const PAUSE_MS: std::ops::Range<u64> = 240..280;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    SparesLast,
    SparesOnly,
    NoSpares,
}

impl Order {
    /// `None` while a holder should stay where it is.
    pub fn of(is_held: bool, may_have_forgotten_spans: bool) -> Option<Self> {
        match (is_held, may_have_forgotten_spans) {
            (false, false) => Some(Self::SparesLast),
            (false, true) => Some(Self::SparesOnly),
            (true, false) => Some(Self::NoSpares),
            (true, true) => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Search {
    pass: Option<Pass>,
    /// An earlier pass found nothing.
    is_repeat: bool,
    next_read: Uptime,
    /// Leases that nobody holds, so nobody can free them before this time.
    reserved_until: BTreeMap<MachineId, UnixMs>,
    /// The held machine ID was claimed as a spare after a doubt, so the next doubt should find it free again.
    must_move: bool,
}

struct Pass {
    order: Order,
    /// Leases to read first, in case they name this process already. The last comes first, here and below.
    checks: Vec<MachineId>,
    candidates: Vec<MachineId>,
    /// The one machine ID that may be claimed now.
    current: Option<MachineId>,
    /// How many Leases could not be read or written, and the last reason.
    skipped: Option<(usize, StoreError)>,
}

impl Search {
    pub fn order(&self) -> Option<Order> {
        self.pass.as_ref().map(|pass| pass.order)
    }

    pub fn is_at(&self, machine: MachineId) -> bool {
        self.pass.as_ref().is_some_and(|pass| pass.current == Some(machine))
    }

    pub fn is_repeat(&self) -> bool {
        self.is_repeat
    }

    pub fn next_read(&self) -> Uptime {
        self.next_read
    }

    /// Only from a spare, so that the search never comes upon the Lease that it holds.
    pub fn must_leave(&self, machine: MachineId, machines: &MachineIds) -> bool {
        self.must_move && machines.is_spare()(machine)
    }

    /// The next Lease to read, or why a whole pass has found none.
    pub fn next(
        &mut self,
        order: Order,
        holding: &Holding,
        record: &PoolRecord,
        (store_time, now): (UnixMs, Uptime),
        rng: &mut SmallRng,
    ) -> Result<MachineId, (Cause, String)> {
        self.pass.take_if(|pass| pass.order != order);
        let pass = self.pass.get_or_insert_with(|| Pass::new(order, &record.pool.machine_ids, holding, rng));
        if self.is_repeat {
            self.next_read = now + Duration::from_millis(rng.random_range(PAUSE_MS));
        }
        pass.current = None;
        if let Some(check) = pass.checks.pop() {
            return Ok(check);
        }
        let may_be_free =
            |machine: &MachineId| self.reserved_until.get(machine).is_none_or(|until| *until < store_time);
        pass.current = std::iter::from_fn(|| pass.candidates.pop()).find(may_be_free);
        let next = pass.current.ok_or_else(|| pass.failure(record));
        next.inspect_err(|_| (self.pass, self.is_repeat) = (None, true))
    }

    pub fn try_again(&mut self) {
        self.pass.iter_mut().for_each(|pass| pass.candidates.extend(pass.current.take()));
    }

    pub fn skip(&mut self, error: StoreError) {
        if let Some(pass) = &mut self.pass {
            pass.skipped = Some((pass.skipped.take().map_or(1, |(count, _)| count + 1), error));
        }
    }

    pub fn abandon_pass(&mut self) {
        self.pass = None;
    }

    pub fn start_over(&mut self) {
        *self = Self { must_move: self.must_move, ..Self::default() };
    }

    pub fn on_claimed(&mut self, machine: MachineId, machines: &MachineIds) {
        self.must_move = machines.is_spare()(machine) && (self.must_move || self.order() != Some(Order::SparesLast));
        self.start_over();
    }

    /// A ceiling far ahead is read again all the same, after a quarantine's length: an operator may have mended it.
    pub fn note(&mut self, LeaseReading { machine, lease, clock, .. }: &LeaseReading, record: &PoolRecord) {
        match lease.ceiling.filter(|_| lease.holder.is_none()) {
            Some(ceiling) => self.reserved_until.insert(*machine, ceiling.min(clock.time + record.longest_lease)),
            None => self.reserved_until.remove(machine),
        };
    }
}

impl Pass {
    /// The machine ID that this process last had comes first in its part.
    fn new(order: Order, machines: &MachineIds, holding: &Holding, rng: &mut SmallRng) -> Self {
        let (is_spare, own) = (machines.is_spare(), holding.span().map(|span| span.machine));
        let is_wanted = |it: &MachineId| order == Order::SparesLast || is_spare(*it) == (order == Order::SparesOnly);
        let mut candidates: Vec<_> = machines.iter().filter(is_wanted).collect();
        candidates.shuffle(rng);
        candidates.sort_by_key(|machine| (!is_spare(*machine), Some(*machine) == own));
        Self { order, checks: holding.unsettled(), candidates, current: None, skipped: None }
    }

    fn failure(&self, record: &PoolRecord) -> (Cause, String) {
        let size = record.pool.machine_ids.len();
        let detail = match &self.skipped {
            Some((count, error)) if *count >= size => return (error.into(), error.to_string()),
            Some((count, error)) => {
                format!("{count} of {size} machine IDs are out of reach, and no other is free: {error}")
            }
            None if self.order == Order::SparesOnly => format!(
                "no spare machine ID is free, and the store may have been restored, so the others may have holders \
                 that it has forgotten; wait until {} after the doubt that `sideflake status` shows",
                duration_text(record.longest_lease + record.largest_skew)
            ),
            None => format!(
                "the pool is full: all {size} machine IDs are held or still reserved; wait for one to be released, or \
                 add machine_ids"
            ),
        };
        (Cause::Full, detail)
    }
}
