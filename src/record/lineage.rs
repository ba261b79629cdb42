//! What a pool knows of the clusters that it was imported from, directly or not.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Frozen;
use super::fields::{self, Fields};
use super::stored_as::{comma_separated, is_default, text};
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

/// Most machine IDs share their value, so each value is stored once, with its machine IDs.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    #[serde(with = "text", skip_serializing_if = "is_default")]
    machine_ids_elsewhere: MachineIds,
    #[serde(with = "comma_separated")]
    shards_elsewhere: BTreeSet<Shard>,
    frozen: Option<Frozen>,
    freed: BTreeMap<String, String>,
    seen: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    moves: u32,
}

fn group<T: Copy + Ord>(values: &BTreeMap<MachineId, T>, text: fn(T) -> String) -> BTreeMap<String, String> {
    let machines_of = |value| values.iter().filter(move |(_, each)| **each == value).map(|(machine, _)| *machine);
    let distinct: BTreeSet<_> = values.values().copied().collect();
    distinct.into_iter().map(|value| (text(value), machines_of(value).collect::<MachineIds>().to_string())).collect()
}

fn ungroup<N: std::str::FromStr + Copy, T>(
    name: &str,
    groups: BTreeMap<String, String>,
    wrap: fn(N) -> T,
) -> Result<BTreeMap<MachineId, T>, String> {
    let mut values = BTreeMap::new();
    for (value, machines) in groups {
        let parsed = value.parse().ok().zip(machines.parse::<MachineIds>().ok());
        let (value, machines) = parsed.ok_or_else(|| fields::damaged(&format!("{name}.{value}")))?;
        values.extend(machines.iter().map(|machine| (machine, wrap(value))));
    }
    Ok(values)
}

impl Lineage {
    /// A frozen pool lists its own machine IDs too.
    pub(super) fn to_fields(&self, pool: &Pool, is_handed_over: bool) -> Fields {
        let own = pool.machine_ids.iter().filter(|_| is_handed_over);
        fields::write(&Stored {
            machine_ids_elsewhere: self.machine_ids.iter().chain(own).collect(),
            shards_elsewhere: self.shards.clone(),
            frozen: is_handed_over.then_some(Frozen::Exported),
            freed: group(&self.freed, |ceiling| ceiling.0.to_string()),
            seen: group(&self.seen, |moves| moves.to_string()),
            moves: self.moves as u32,
        })
    }

    /// Also gives whether the pool is handed over.
    pub(super) fn from_fields(fields: &Fields, pool: &Pool) -> Result<(Self, bool), String> {
        let stored: Stored = fields::read(fields)?;
        let (own, elsewhere): (Vec<_>, Vec<_>) =
            stored.machine_ids_elsewhere.iter().partition(|id| pool.machine_ids.contains(*id));
        let lineage = Self {
            machine_ids: elsewhere.into_iter().collect(),
            shards: stored.shards_elsewhere,
            freed: ungroup("freed", stored.freed, UnixMs)?,
            seen: ungroup::<u32, _>("seen", stored.seen, u64::from)?,
            moves: stored.moves.into(),
        };
        Ok((lineage, stored.frozen.is_some() || !own.is_empty()))
    }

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
