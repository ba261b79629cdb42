//! The high-water mark of a generator that lives in the external store. It is kept in the pool's own store, so it
//! outlasts what the other forgets.

use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::counter::{Counter, Lane};
use super::stored_as::{is_default, values};

/// Only what the store has confirmed goes into a mark, so a store that holds less has lost writes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mark {
    /// For kinds that are unique by block: a `next` that the counter has had.
    #[serde(with = "values")]
    pub reached: BTreeMap<Lane, u64>,
    /// The counter has closed this day and all before it, so the mark lets them go.
    pub forgotten: Option<Date>,
    /// For kinds that are unique by check.
    #[serde(flatten, skip_deserializing, skip_serializing_if = "is_default")]
    pub seen: Seen,
}

impl Mark {
    pub const NEEDS_HISTORY: &str = "this Redis does not let scripts run INFO, so sidecars could see neither its \
        restarts nor its replicas. Allow that, or, if it keeps every acknowledged write, say so with `sideflake apply \
        --redis-durable` (SIDEFLAKE_REDIS_DURABLE=true, or the chart's redis.durable)";

    pub fn of_counter(counter: &Counter) -> Self {
        Self { reached: counter.next.clone(), forgotten: counter.closed, ..Self::default() }
    }

    pub fn merge(&mut self, other: Self) {
        for (lane, value) in other.reached {
            let reached = self.reached.entry(lane).or_default();
            *reached = value.max(*reached);
        }
        self.forgotten = self.forgotten.max(other.forgotten);
        self.reached.retain(|lane, _| lane.is_none() || *lane > self.forgotten);
        self.seen.merge(other.seen);
    }

    /// The lanes that `counter` could still use and in which it is below this mark, each with the mark's value.
    pub fn shortfalls<'a>(&'a self, counter: &'a Counter) -> impl Iterator<Item = (Lane, u64)> + 'a {
        let reached = self.reached.iter().map(|(lane, value)| (*lane, *value));
        reached.filter(|(lane, value)| !counter.is_closed(*lane) && counter.next.get(lane).unwrap_or(&0) < value)
    }
}

/// What is known of a generator's claims. Between two mends they only grow, so any less is a loss. A later value
/// compares as greater.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Seen {
    /// When `advance` last listed codes, in the store's milliseconds. Its list may lack codes that were never used.
    pub mended: u64,
    pub total: u64,
    /// The last claim. It shows a loss even after others have claimed enough to make up the total.
    pub newest: Option<String>,
}

impl Seen {
    /// The order in which two are taken in does not matter.
    pub fn merge(&mut self, other: Self) {
        let earlier = if other > *self { std::mem::replace(self, other) } else { other };
        if self.newest.is_none() && self.mended == earlier.mended {
            self.newest = earlier.newest;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Seen;

    fn merged(first: &Seen, second: &Seen) -> Seen {
        let (mut one_way, mut other_way) = (first.clone(), second.clone());
        one_way.merge(second.clone());
        other_way.merge(first.clone());
        assert_eq!(one_way, other_way);
        one_way
    }

    fn seen(mended: u64, total: u64, newest: Option<&str>) -> Seen {
        Seen { mended, total, newest: newest.map(Into::into) }
    }

    #[test]
    fn the_newest_claim_outlives_replies_without_one() {
        assert_eq!(merged(&seen(0, 5, Some("b")), &seen(0, 9, None)), seen(0, 9, Some("b")));
        assert_eq!(merged(&seen(0, 5, Some("b")), &seen(0, 6, Some("a"))), seen(0, 6, Some("a")));
    }

    #[test]
    fn a_mend_replaces_all_that_came_before() {
        assert_eq!(merged(&seen(0, 9, Some("b")), &seen(1, 3, None)), seen(1, 3, None));
    }
}
