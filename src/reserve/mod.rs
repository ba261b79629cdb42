//! Reserving ranges: spans of time through Leases, blocks of numbers through counters, and single codes by claim.
//!
//! These are state machines with no I/O and no clock. Time and store replies go in; calls and deadlines come out.
//! A keeper has one call in flight at most: each `Action::Call` from its `poll` is answered by one `handle`.

mod action;
mod backoff;
mod block_keeper;
mod claim_keeper;
mod clearance;
mod clocks;
mod demand;
mod mark_keeper;
mod pulse_keeper;
mod skip;
mod span_keeper;
mod stall;
mod stock;
mod tenure;
mod ticker;
mod tracks;
mod try_limit;

pub use action::{Action, CALL_TIMEOUT, Event};
pub use backoff::{Backoff, Cause, Trouble};
pub use block_keeper::BlockKeeper;
pub use claim_keeper::{Answers, ClaimKeeper, Codes, Want};
pub use clearance::{Clearance, Doubts};
pub use clocks::{StoreClock, clocks_agree};
pub use mark_keeper::{MarkKeeper, Screened};
pub use pulse_keeper::PulseKeeper;
pub use skip::{Skip, Skipper, ways_on};
pub use span_keeper::{RecordReading, SpanKeeper};
pub use stall::{MAX_WAIT, Stall, Wait};
pub use stock::Block;
pub use tenure::Span;
pub use ticker::{Run, StripSlots, Ticker};
pub use tracks::{STRIP_REACH, Track, Tracks};
pub use try_limit::TryLimit;
