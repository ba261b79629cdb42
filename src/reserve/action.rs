//! What a keeper asks of its driver, and what it reports.

use std::time::Duration;

use super::skip::Skip;
use crate::id::grid::MachineId;
use crate::record::{Call, LeaseState};
use crate::time::Uptime;

/// The longest that a keeper waits for a reply.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "it is only passed on")]
pub enum Action {
    /// Make this call. Past the timeout, report it as unavailable.
    Call(Call, Duration),
    /// Poll again at this time, if there is one, or once the keeper has been used or told something.
    Rest(Option<Uptime>),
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
    /// This process found the pulse silent for this long, and recorded it.
    Doubted(Duration),
    Skipped(Skip),
}
