//! What the engine tells its driver, for logs and metrics.

use super::agenda::GeneratorIndex;
use super::clock_watch::Jump;
use crate::pool::Name;
use crate::refusal::Refusal;
use crate::reserve::Event;

/// A name is that of the generator concerned. Without one, it is about the whole sidecar.
#[derive(Debug)]
pub enum Notice {
    /// Also when it is brought back.
    GeneratorAdded(GeneratorIndex),
    GeneratorRetired(GeneratorIndex),
    ClockJumped(Jump),
    Keeper(Option<Name>, Event),
    /// Something has begun to fail, or fails for a new kind of reason.
    Troubled(Option<Name>, Refusal),
    Recovered(Option<Name>),
}
