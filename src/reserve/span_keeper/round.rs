//! Where the span keeper is in its round.

use std::rc::Rc;
use std::time::Duration;

use rand::RngExt;
use rand::rngs::SmallRng;

use super::holding::{LeaseReading, Write};
use crate::id::grid::MachineId;
use crate::record::PoolRecord;
use crate::reserve::StoreClock;
use crate::reserve::backoff::Cause;
use crate::reserve::clearance::Reading;
use crate::time::{Now, Uptime};

/// What the round is for. Each state after the first knows when the next renewal is due.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum State {
    /// It renews the held Lease, or looks for one to claim.
    #[default]
    Securing,
    Renewed(Uptime),
    /// It holds a spare machine ID, and looks for another.
    Moving(Uptime),
    /// It reads a Lease at random, for the metrics and to mend a deleted one.
    Probing(Uptime, MachineId),
    Releasing,
}

/// What the keeper does next, or waits for.
pub(super) enum Step {
    /// A round begins with a new reading of the pool record, which also brings the store's time.
    AwaitRecord,
    /// Picks the next Lease to try, once the readings are fresh.
    Search,
    ReadLease(MachineId),
    /// The sums for a recreated Lease need a pool record that was read after the Lease.
    AwaitNewerRecord(LeaseReading),
    Write(Write),
    Rest(Uptime),
    Done,
}

/// What came of reading the pool record.
#[derive(Clone)]
pub enum RecordReading {
    /// With the time of the call.
    Found(Rc<PoolRecord>, StoreClock, Now),
    /// It is missing, forbidden or of no use. The Leases may still be in reach.
    Lacking(Cause, String),
    Unanswered(String),
}

#[derive(Default)]
pub(super) struct Round {
    pub state: State,
    /// The latest reply, on which the next write rests.
    pub latest: Reading,
    pub record_read_at: Now,
    /// Why the pool record could not be read. Renewing goes on with the last one; claiming does not.
    pub no_record: Option<(Cause, String)>,
    /// The clock has jumped since it began, so the next must follow at once.
    pub is_outdated: bool,
}

impl State {
    /// The next renewal comes after a little under a tenth of the duration, so that an outage of nine tenths is ridden
    /// out. That takes two seconds more: one that store time may lag, and one for a call that still hangs at its end.
    pub fn renewed(lease_duration: Duration, now: Now, rng: &mut SmallRng) -> Self {
        let tenth = lease_duration / 10;
        Self::Renewed(
            now.uptime + (tenth.mul_f64(rng.random_range(0.85..0.95)) - Duration::from_secs(2).min(tenth / 2)),
        )
    }

    pub fn next_renewal(self) -> Option<Uptime> {
        match self {
            Self::Renewed(due) | Self::Moving(due) | Self::Probing(due, _) => Some(due),
            Self::Securing | Self::Releasing => None,
        }
    }
}
