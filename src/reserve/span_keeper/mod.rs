//! Holds a machine ID, and keeps a span of time reserved under it.
//!
//! Spans under one machine ID cannot overlap, whatever the pods' clocks do. A span's ceiling is in the Lease before
//! any ID is issued from it. A claim swaps the very version whose ceiling it takes as its floor. A ceiling is lowered
//! only by its holder, after it has stopped issuing. Only a deleted Lease breaks this chain, and there the store's
//! clock stands in for the lost ceiling: no holder can have reserved more than `lease_duration` beyond it.
//!
//! `holding` knows what this process holds, and works out each write. `search` picks the Leases to try. `keeper` puts
//! their calls into rounds, and `requests` hands out slots.

mod holding;
mod keeper;
mod requests;
mod round;
mod search;

pub use keeper::SpanKeeper;
pub use round::RecordReading;
