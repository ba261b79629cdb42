//! Where the span keeper is in its round.

use std::rc::Rc;

use crate::id::grid::MachineId;
use crate::record::{Lease, PoolRecord, Version};
use crate::reserve::backoff::Cause;
use crate::reserve::{Event, StoreClock};
use crate::time::{Now, Uptime};

pub(super) enum Step {
    /// A round begins with a new reading of the pool record, which also brings the store's time.
    AwaitRecord,
    /// Picks the next Lease to try, once the readings are fresh.
    Search,
    ReadLease(MachineId),
    /// The sums for a recreated Lease need a pool record that was read after the Lease.
    AwaitNewerRecord(LeaseReading),
    Write {
        machine: MachineId,
        expected: Option<Version>,
        lease: Lease,
        purpose: Purpose,
    },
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

pub(super) struct LeaseReading {
    pub machine: MachineId,
    pub lease: Lease,
    pub version: Version,
    pub clock: StoreClock,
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

#[derive(Default)]
pub(super) struct Round {
    /// Of the latest reply.
    pub clock: StoreClock,
    /// When the calls were made that brought the pool record, and the reply that the next write rests on.
    pub record_read_at: Now,
    pub read_at: Now,
    /// Why the pool record could not be read. Renewing goes on with the last one; claiming does not.
    pub no_record: Option<(Cause, String)>,
    /// Set once this round has moved the ceiling.
    pub next_renewal: Option<Uptime>,
    pub probe: Option<MachineId>,
    /// The round has looked for a machine ID that is not spare.
    pub is_moving: bool,
}
