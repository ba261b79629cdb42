//! What a store holds, and the two calls that reach it: read, and compare-and-swap.
//!
//! Each record is stored as text fields. Its type lists them, and stored pools depend on every name there.
//! `tests/fixtures/format-1` has examples.
//!
//! In a Kubernetes Lease, `holder` is `holderIdentity` and the others are annotations, such as `sideflake/ceiling`. In
//! Redis, a counter's fields are the JSON in `#record` of the hash `sideflake:{namespace}:{pool}:{generator}`, and each
//! claimed code is another field of that hash.

mod address;
mod counter;
mod export;
mod fields;
mod format;
mod handover;
mod lease;
mod mark;
mod ownership;
mod pool;
mod pulse;
mod request;
mod stored_as;
mod upgrade;
mod usage;
mod version;

use std::rc::Rc;

pub use address::Address;
pub use counter::{Counter, Frozen, Lane};
pub use export::Export;
pub use fields::Fields;
pub use format::check_format;
pub use lease::{Lease, LeaseState};
pub use mark::{Mark, Seen};
pub use ownership::{Grant, Ownership};
pub use pool::PoolRecord;
pub use pulse::Pulse;
pub use request::Request;
pub use usage::Usage;
pub use version::Version;

use crate::id::key::PoolKey;
use crate::time::UnixMs;

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    Pool(Rc<PoolRecord>),
    /// In place of the pool record, on an empty target of a move: the random part of its token.
    Request(String),
    Key(PoolKey),
    Lease(Lease),
    Pulse(Pulse),
    /// `None` is a blank counter: it exists, but its history is unknown.
    Counter(Option<Counter>),
    Mark(Mark),
}

#[derive(Clone, Debug)]
pub enum Call {
    Read(Address),
    /// Writes only if the record is at `expected`, or, with `None`, if there is none.
    Swap {
        address: Address,
        expected: Option<Version>,
        record: Record,
    },
}

impl Call {
    pub fn address(&self) -> &Address {
        match self {
            Self::Read(address) | Self::Swap { address, .. } => address,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Reply {
    /// The record as read or as written.
    pub found: Option<(Record, Version)>,
    /// The store's clock, after the call took effect.
    pub time: UnixMs,
}

/// Each text names the record, the cause and the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    #[error("another writer changed the record first")]
    Conflict,
    #[error("{0}")]
    Forbidden(String),
    /// The record or the store's set-up is one that this version cannot work with.
    #[error("{0}")]
    Unusable(String),
    /// No answer. A swap may have committed, or may still commit.
    #[error("{0}")]
    Unavailable(String),
}

pub type Outcome = Result<Reply, StoreError>;

impl Reply {
    pub fn pool(self) -> Option<(Rc<PoolRecord>, Version)> {
        match self.found? {
            (Record::Pool(pool), version) => Some((pool, version)),
            _ => None,
        }
    }

    pub fn key(self) -> Option<PoolKey> {
        match self.found? {
            (Record::Key(key), _) => Some(key),
            _ => None,
        }
    }

    /// One that somebody else wrote reads as blank, since its ceiling may be too low.
    pub fn lease(self) -> Option<(Lease, Version)> {
        match self.found? {
            (Record::Lease(_), version) if version.is_foreign => Some((Lease::default(), version)),
            (Record::Lease(lease), version) => Some((lease, version)),
            _ => None,
        }
    }

    pub fn pulse(self) -> Option<(Pulse, Version)> {
        match self.found? {
            (Record::Pulse(pulse), version) => Some((pulse, version)),
            _ => None,
        }
    }

    pub fn mark(self) -> Option<(Mark, Version)> {
        match self.found? {
            (Record::Mark(mark), version) => Some((mark, version)),
            _ => None,
        }
    }

    /// `None` for a missing counter and for a blank one.
    pub fn counter(self) -> Option<(Counter, Version)> {
        match self.found? {
            (Record::Counter(counter), version) => Some((counter?, version)),
            _ => None,
        }
    }
}
