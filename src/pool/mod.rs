//! The pool file: its checks, and which changes to a pool are safe.

mod advice;
mod change;
mod file;
mod generator;
mod kind;
mod lookup;
mod lost_codes;
mod machine_ids;
mod name;
mod reader;
mod settings;
mod shard;
mod share;
mod stored;
mod succession;
pub mod value;
mod yaml;

use std::collections::BTreeMap;
use std::time::Duration;

pub use advice::denied_share;
pub use change::{ChangeError, Resolved};
pub use file::{MAX_FILE_BYTES, PoolFile};
pub use generator::GeneratorSpec;
pub use kind::{BlockFormat, BlockKind, Blocks, Candidates, ChanceKind, CheckKind, CounterStore, Kind, SpanKind};
pub use lost_codes::LostCodes;
pub use machine_ids::MachineIds;
pub use name::Name;
pub use reader::Problems;
pub use settings::alphabet;
pub use shard::Shard;
pub use share::Share;
pub use stored::{StoredSettings, UnknownSettings};

/// A pool's checked settings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pool {
    pub machine_ids: MachineIds,
    pub lease_duration: Duration,
    pub max_clock_skew: Duration,
    pub shard: Shard,
    pub restores: Restores,
    pub generators: BTreeMap<Name, GeneratorSpec>,
}

/// What the pool does about a store that is rolled back in place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Restores {
    #[default]
    Guard,
    /// For clusters that sleep or are thrown away: there is no pulse, and so no doubt.
    Ignore,
}

impl Pool {
    pub fn generator(&self, name: &Name) -> Result<&GeneratorSpec, String> {
        self.generators.get(name).ok_or_else(|| {
            let names: Vec<_> = self.generators.keys().map(Name::as_str).collect();
            format!("there is no generator {name}; use one of {}", names.join(", "))
        })
    }

    /// The generators that have a counter, each with its store.
    pub fn counters(&self) -> impl Iterator<Item = (&Name, CounterStore)> {
        self.generators.iter().filter_map(|(name, generator)| Some((name, generator.kind.counter_store()?)))
    }

    pub fn counters_in(&self, store: CounterStore) -> impl Iterator<Item = &Name> {
        self.counters().filter(move |(_, own)| *own == store).map(|(name, _)| name)
    }

    /// The generators that are not retired.
    pub fn in_service(&self) -> impl Iterator<Item = (&Name, &GeneratorSpec)> {
        self.generators.iter().filter(|(_, generator)| !generator.is_retired)
    }
}
