//! A part of all machine IDs and all counter values, such as the part that one cluster owns.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{MachineIds, Pool, Shard};

/// The default is nothing. Where shards cannot express a result, it errs on the small side.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Text", into = "Text")]
pub struct Share {
    /// The first machine ID of a range, the first one after it, and so on. The last range may have no end.
    edges: BTreeSet<u64>,
    shards: BTreeSet<Shard>,
}

impl Share {
    pub fn all() -> Self {
        Self { edges: [0].into(), shards: [Shard::WHOLE].into() }
    }

    pub fn of(machine_ids: &MachineIds, shards: impl IntoIterator<Item = Shard>) -> Self {
        let mut edges = BTreeSet::new();
        for machine in machine_ids.iter().map(|machine| u64::from(machine.0)) {
            if !edges.remove(&machine) {
                edges.insert(machine);
            }
            edges.insert(machine + 1);
        }
        Self { edges, shards: shards.into_iter().collect() }
    }

    pub fn of_shard(shard: Shard) -> Self {
        Self { shards: [shard].into(), ..Self::default() }
    }

    /// A pool that counts nothing, or is frozen, does not use its shard.
    pub fn used_by(pool: &Pool, is_frozen: bool) -> Self {
        let counts = pool.generators.values().any(|generator| generator.kind.blocks().is_some());
        Self::of(&pool.machine_ids, (counts && !is_frozen).then_some(pool.shard))
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn has_shards(&self) -> bool {
        !self.shards.is_empty()
    }

    /// Those of `machine_ids` that it has.
    pub fn among(&self, machine_ids: &MachineIds) -> MachineIds {
        let edges = Vec::from_iter(self.edges.iter().copied());
        machine_ids.iter().filter(|machine| is_inside(&edges, machine.0.into())).collect()
    }

    pub fn covers(&self, shard: Shard) -> bool {
        let rest = |parts: Vec<Shard>, own: &Shard| {
            let rests: Option<Vec<_>> = parts.iter().map(|part| part.without(*own)).collect();
            rests.map(|rests| rests.concat())
        };
        self.shards.iter().any(|own| shard.is_within(*own))
            || self.shards.iter().try_fold(vec![shard], rest).is_some_and(|rest| rest.is_empty())
    }

    pub fn overlaps(&self, shard: Shard) -> bool {
        self.shards.iter().any(|own| own.overlaps(shard))
    }

    pub fn with(&self, other: &Self) -> Self {
        let joined =
            Self { edges: self.combine(other, |own, other| own || other), shards: &self.shards | &other.shards };
        let coarser: BTreeSet<_> = joined.shards.iter().flat_map(|shard| shard.and_coarser()).collect();
        let covered: Vec<_> = coarser.into_iter().filter(|shard| joined.covers(*shard)).collect();
        let is_largest = |shard: &Shard| !covered.iter().any(|other| other != shard && shard.is_within(*other));
        Self { shards: covered.iter().copied().filter(is_largest).collect(), ..joined }
    }

    pub fn without(&self, other: &Self) -> Self {
        let rest = |parts: BTreeSet<Shard>, gone: &Shard| {
            parts.iter().flat_map(|part| part.without(*gone).unwrap_or_default()).collect()
        };
        let shards = other.shards.iter().fold(self.shards.clone(), rest);
        Self { edges: self.combine(other, |own, other| own && !other), shards }
    }

    pub fn common(&self, other: &Self) -> Self {
        let pairs = self.shards.iter().flat_map(|own| other.shards.iter().filter_map(|other| own.common(*other)));
        Self { edges: self.combine(other, |own, other| own && other), shards: pairs.collect() }
    }

    /// What is missing of `wanted`. This errs on the large side: a shard that is not covered is missing whole.
    pub fn lack(&self, wanted: &Self) -> Self {
        let shards = wanted.shards.iter().copied().filter(|shard| !self.covers(*shard));
        Self { edges: wanted.combine(self, |wanted, own| wanted && !own), shards: shards.collect() }
    }

    fn combine(&self, other: &Self, keeps: fn(bool, bool) -> bool) -> BTreeSet<u64> {
        let (mut is_own, mut is_others, mut is_kept) = (false, false, false);
        let is_edge = |edge: &u64| {
            (is_own, is_others) = (is_own ^ self.edges.contains(edge), is_others ^ other.edges.contains(edge));
            std::mem::replace(&mut is_kept, keeps(is_own, is_others)) != is_kept
        };
        self.edges.union(&other.edges).copied().filter(is_edge).collect()
    }
}

fn is_inside(edges: &[u64], machine: u64) -> bool {
    edges.partition_point(|edge| *edge <= machine) % 2 == 1
}

/// As in `0-255,512-` and `0/2,1/4`.
#[derive(Serialize, Deserialize)]
struct Text {
    machine_ids: String,
    shards: String,
}

impl From<Share> for Text {
    fn from(share: Share) -> Self {
        let edges = Vec::from_iter(share.edges);
        let ranges = edges.chunks(2).map(|range| match *range {
            [first, end] if first + 1 == end => first.to_string(),
            [first, end] => format!("{first}-{}", end - 1),
            _ => format!("{}-", range[0]),
        });
        let shards = share.shards.iter().map(Shard::to_string);
        Self { machine_ids: Vec::from_iter(ranges).join(","), shards: Vec::from_iter(shards).join(",") }
    }
}

impl TryFrom<Text> for Share {
    type Error = String;

    fn try_from(text: Text) -> Result<Self, String> {
        let number = |text: &str| text.parse::<u64>().map_err(|error| error.to_string());
        let mut edges = Vec::new();
        for range in text.machine_ids.split_terminator(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            if edges.len() % 2 == 1 {
                return Err("a range with no end is not the last".into());
            }
            edges.push(number(first)?);
            edges.extend((!last.is_empty()).then(|| number(last).map(|last| last.saturating_add(1))).transpose()?);
        }
        if !edges.is_sorted_by(|lower, higher| lower < higher) {
            return Err("its ranges are out of order".into());
        }
        let shards = text.shards.split_terminator(',').map(str::parse).collect::<Result<_, _>>()?;
        Ok(Self { edges: edges.into_iter().collect(), shards })
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Text { machine_ids, shards } = self.clone().into();
        let machine_ids = machine_ids.strip_suffix('-').map_or(machine_ids.clone(), |rest| format!("{rest} and up"));
        match (machine_ids.is_empty(), shards.is_empty()) {
            (true, true) => f.write_str("nothing"),
            (true, false) => write!(f, "shard {shards}"),
            (false, true) => write!(f, "machine_ids {machine_ids}"),
            (false, false) => write!(f, "machine_ids {machine_ids} with shard {shards}"),
        }
    }
}
