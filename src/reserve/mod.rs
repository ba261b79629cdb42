//! Reserving ranges: spans of time through Leases, and blocks of numbers through counters.
//!
//! These are state machines with no I/O and no clock. Time and store replies go in; calls and deadlines come out.
//! The sidecar and the simulation drive the same code.

mod backoff;
mod block_keeper;
mod clock_watch;
mod demand;
mod span_keeper;
mod stock;
mod tenure;
mod ticker;

use std::time::Duration;

pub use block_keeper::BlockKeeper;
pub use clock_watch::{ClockWatch, clocks_agree};
pub use span_keeper::SpanKeeper;
pub use stock::Block;
pub use tenure::Span;
pub use ticker::{Run, Ticker};

use crate::id::grid::MachineId;
use crate::record::{Call, LeaseState, Outcome};
use crate::refusal::Refusal;
use crate::time::{Now, Uptime};

/// The longest that a keeper waits for a reply.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// The longest that a request waits for what is about to arrive.
pub const MAX_WAIT: Duration = Duration::from_secs(1);

/// Keeps a range reserved. It has one call in flight at most: each `Action::Call` is answered by one `handle`.
pub trait Keeper {
    fn poll(&mut self, now: Now) -> Action;
    fn handle(&mut self, outcome: Outcome, now: Now);
    /// What happened since the last time, for logs and metrics.
    fn events(&mut self) -> Vec<Event>;
}

#[derive(Debug)]
pub enum Action {
    /// Make this call. Past the timeout, report it as unavailable.
    Call(Call, Duration),
    /// Poll again at this time, if there is one, or once the keeper has been used or configured.
    Rest(Option<Uptime>),
    Done,
}

/// Why there are no IDs at this instant.
#[derive(Debug, PartialEq, Eq)]
pub enum Stall {
    /// The clock will allow more after this long.
    Tick(Duration),
    /// A store call in flight may allow more. If it takes too long, this is the answer.
    Arriving(Refusal),
    Refused(Refusal),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A store operation ended with `ok`, `conflict` or `error`.
    Operation {
        name: &'static str,
        result: &'static str,
    },
    /// The state of a Lease picked at random.
    Probed(LeaseState),
    Claimed(MachineId),
    TookBack(MachineId),
    Lost(MachineId),
    Released(MachineId),
    Quarantined(MachineId),
    /// Reserving has begun to fail, or fails for a new kind of reason.
    Troubled(Refusal),
    Recovered,
}
