//! What a store holds, and the calls that reach it: read, compare-and-swap, and those for claims.
//!
//! Each record is stored as text fields. Its type lists them, and stored pools depend on every name there.
//! `tests/fixtures/format-1` has examples.
//!
//! In a Kubernetes Lease, `holder` is `holderIdentity` and the others are annotations, such as `sideflake/ceiling`.

mod address;
mod claim;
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
pub use claim::{Amendment, Claim, Claims, Order};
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
    Claim(Address, Claim),
    Amend(Address, Amendment),
}

impl Call {
    pub fn address(&self) -> &Address {
        match self {
            Self::Read(address) | Self::Swap { address, .. } | Self::Claim(address, _) | Self::Amend(address, _) => {
                address
            }
        }
    }

    /// Nothing is issued on the strength of one.
    pub fn is_freeze(&self) -> bool {
        matches!(self, Self::Swap { record: Record::Counter(Some(counter)), .. } if counter.frozen == Some(Frozen::Lost))
    }
}

#[derive(Clone, Debug)]
pub struct Reply {
    /// The record as read or as written. A claim that was filled leaves it out.
    pub found: Option<(Record, Version)>,
    /// The store's clock, after the call took effect.
    pub time: UnixMs,
    /// Of the external store, unless it hides it. It changes wherever writes may have been lost, and so do all versions.
    pub history: Option<Rc<str>>,
    /// After a claim or an amendment.
    pub claims: Option<Claims>,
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

impl StoreError {
    /// Whether it takes an operator, unlike an outage.
    pub fn is_lasting(&self) -> bool {
        matches!(self, Self::Forbidden(_) | Self::Unusable(_))
    }
}

pub type Outcome = Result<Reply, StoreError>;

impl Reply {
    pub fn new(found: Option<(Record, Version)>, time: UnixMs) -> Self {
        Self { found, time, history: None, claims: None }
    }

    pub fn version(&self) -> Option<Version> {
        self.found.as_ref().map(|(_, version)| version.clone())
    }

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
