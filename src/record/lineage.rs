//! What a pool knows of the clusters that it was imported from, directly or not.

use std::collections::{BTreeMap, BTreeSet};

use crate::id::grid::MachineId;
use crate::pool::{MachineIds, Pool, Shard};
use crate::time::UnixMs;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lineage {
    /// What those clusters may still use.
    pub machine_ids: MachineIds,
    pub shards: BTreeSet<Shard>,
    /// The machine IDs of retired clusters, each with the time up to which it may have been used there.
    pub freed: BTreeMap<MachineId, UnixMs>,
    /// For each machine ID of those clusters, the `moves` of the newest export that listed it. A cluster has no name, so
    /// this is what tells a replayed export, and whether a cluster has learnt of another's freeze.
    pub seen: BTreeMap<MachineId, u64>,
    /// The length of the longest chain of imports and freezes that led here.
    pub moves: u64,
}

impl Lineage {
    pub fn check_machine_ids(&self, pool: &Pool) -> Result<(), String> {
        let taken = pool.machine_ids.intersection(&self.machine_ids);
        if taken.is_empty() {
            return Ok(());
        }
        Err(format!(
            "machine_ids: {taken} belong to a cluster that this pool was imported from; pick others, or stop that \
             cluster for good and import its export with --source-retired"
        ))
    }

    /// A pool may share its shard with an earlier cluster only as long as it counts nothing.
    pub fn check_shard(&self, pool: &Pool) -> Result<(), String> {
        let counts = pool.generators.values().any(|generator| generator.kind.blocks().is_some());
        match self.shard_overlapping(pool.shard).filter(|_| counts) {
            None => Ok(()),
            Some(shard) => Err(format!(
                "shard: an earlier cluster may count in {shard}, which overlaps {}; import that cluster's `export \
                 --freeze` first, or split the shard as for a blue/green move",
                pool.shard
            )),
        }
    }

    pub fn shard_overlapping(&self, shard: Shard) -> Option<Shard> {
        self.shards.iter().copied().find(|earlier| earlier.overlaps(shard))
    }
}
