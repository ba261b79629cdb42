//! The set of machine IDs of a pool.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use crate::id::grid::MachineId;
use crate::refusal::quoted;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MachineIds(BTreeSet<MachineId>);

impl MachineIds {
    /// Each is a Lease, and a name in the sidecars' Role.
    pub const MAX: usize = 4096;

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = MachineId> + Clone + '_ {
        self.0.iter().copied()
    }

    pub fn contains(&self, machine: MachineId) -> bool {
        self.0.contains(&machine)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        Self(&self.0 & &other.0)
    }

    /// Tells the top quarter, which is kept free for the time after a restore. A pool of one has none.
    pub fn is_spare(&self) -> impl Fn(MachineId) -> bool + use<> {
        let first = self.iter().nth((self.len() * 3 / 4).max(1));
        move |machine| first.is_some_and(|first| machine >= first)
    }

    /// Those in ordinary use that would be spare in `next`, which takes adding lower ones.
    pub fn turned_spare_in(&self, next: &Self) -> Self {
        let (was_spare, is_spare) = (self.is_spare(), next.is_spare());
        self.iter().filter(|machine| is_spare(*machine) && !was_spare(*machine)).collect()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<MachineId> for MachineIds {
    fn from_iter<I: IntoIterator<Item = MachineId>>(machines: I) -> Self {
        Self(machines.into_iter().collect())
    }
}

impl FromStr for MachineIds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut machines = BTreeSet::new();
        for range in text.split(',') {
            let (first, last) = range.split_once(['-', '\u{2013}']).unwrap_or((range, range));
            let (first, last) = (first.trim(), last.trim());
            let is_padded = [first, last].iter().any(|end| end.len() > 1 && end.starts_with('0'));
            let (Ok(first), Ok(last)) = (first.parse::<u32>(), last.parse::<u32>()) else {
                return Err(format!("{} is not a range: write it as 0-255, or several as 0-15,32-47", quoted(range)));
            };
            // `1,024` is not the machine IDs 1 and 24, and Helm reads `010` as 8.
            if is_padded {
                return Err(format!("{} is ambiguous: write numbers with no leading zero or separator", quoted(text)));
            }
            if first > last {
                return Err(format!("{} runs backward: write {last}-{first}", quoted(range)));
            }
            machines.extend((first..=last).take(Self::MAX + 1).map(MachineId));
            if machines.len() > Self::MAX {
                return Err(format!("a pool has at most {} machine IDs", Self::MAX));
            }
        }
        Ok(Self(machines))
    }
}

impl fmt::Display for MachineIds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let machines: Vec<_> = self.iter().collect();
        let ranges = machines.chunk_by(|a, b| a.0 + 1 == b.0).map(|range| match range {
            [first, .., last] => format!("{first}-{last}"),
            _ => range[0].to_string(),
        });
        f.write_str(&ranges.collect::<Vec<_>>().join(","))
    }
}
