//! Gives an owner to the numbers of a pool that 0.1.0 or 0.2.0 moved. Those kept a lineage instead: what the clusters
//! that a pool came from may still use.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::fields::{self, Fields};
use super::stored_as::{comma_separated, text};
use super::{Ownership, PoolRecord};
use crate::pool::{CounterStore, MachineIds, Shard, Share};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lineage {
    #[serde(with = "text")]
    machine_ids_elsewhere: MachineIds,
    #[serde(with = "comma_separated")]
    shards_elsewhere: BTreeSet<Shard>,
}

/// Such a field is not written back.
pub(super) fn is_of_lineage(name: &str) -> bool {
    ["machine_ids_elsewhere", "shards_elsewhere", "moves"].contains(&name) || name.starts_with("seen.")
}

impl PoolRecord {
    /// The pool owns all that its lineage does not place elsewhere.
    pub(super) fn upgrade(&mut self, fields: &Fields) -> Result<(), String> {
        let Lineage { machine_ids_elsewhere, shards_elsewhere } = fields::read(fields)?;
        let (own, elsewhere): (Vec<_>, Vec<_>) =
            machine_ids_elsewhere.iter().partition(|machine| self.pool.machine_ids.contains(*machine));
        let elsewhere = Share::of(&elsewhere.into_iter().collect(), shards_elsewhere);
        self.ownership.owned = self.ownership.owned.without(&elsewhere);
        // A frozen pool listed its own machine IDs too.
        if !own.is_empty() {
            self.note_old_freeze();
        }
        Ok(())
    }

    /// Whether this counter would show a freeze by 0.1.0, which left the record alone. A cluster that was imported may
    /// share an external store with its source, and then a freeze there is the source's.
    pub fn may_show_old_freeze(&self, store: CounterStore) -> bool {
        let Ownership { owned, grants, freed, imported, .. } = &self.ownership;
        let is_first = *owned == Share::all() && freed.is_empty();
        !self.is_handed_over && grants.is_empty() && imported.is_none() && (store == CounterStore::Pool || is_first)
    }

    /// Such a freeze named no target, so any cluster may have taken any shard.
    pub fn note_old_freeze(&mut self) {
        self.is_handed_over = true;
        self.ownership.owned = self.ownership.owned.without(&Share::of_shard(Shard::WHOLE));
    }
}
