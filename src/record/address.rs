//! Which record of a pool is meant.

use crate::id::grid::MachineId;
use crate::pool::{CounterStore, Name};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Address {
    Pool,
    Key,
    Lease(MachineId),
    Pulse,
    Counter(Name, CounterStore),
    /// Of a generator that lives in the external store.
    Mark(Name),
}
