//! The pool file: its checks, and which changes to a pool are safe.

mod advice;
mod change;
mod file;
mod generator;
mod kind;
mod machine_ids;
mod name;
mod reader;
mod shard;
mod stored;
pub mod value;
mod yaml;

use std::collections::BTreeMap;
use std::time::Duration;

pub use advice::denied_share;
pub use change::{ChangeError, Resolved};
pub use file::{MAX_FILE_BYTES, PoolFile};
pub use generator::{GeneratorSpec, alphabet};
pub use kind::{BlockFormat, BlockKind, Blocks, Candidates, ChanceKind, CheckKind, CounterStore, Kind, SpanKind};
pub use machine_ids::MachineIds;
pub use name::Name;
pub use reader::Problems;
pub use shard::Shard;
pub use stored::{StoredSettings, UnknownSettings};

/// A pool's checked settings.
#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    pub machine_ids: MachineIds,
    pub lease_duration: Duration,
    pub max_clock_skew: Duration,
    pub shard: Shard,
    pub generators: BTreeMap<Name, GeneratorSpec>,
}
