//! The arithmetic of ownership, held to plain sets of numbers.

use std::collections::BTreeSet;

use proptest::prelude::*;
use sideflake::id::grid::MachineId;
use sideflake::pool::{MachineIds, Shard, Share};

/// Every count below divides this.
const VALUES: u64 = 24;

fn shard(index: u64, count: u64) -> Shard {
    format!("{}/{count}", index % count).parse().unwrap()
}

fn shares() -> impl Strategy<Value = Share> {
    let shards = (0..VALUES, prop::sample::select(&[1, 2, 3, 4, 6, 8, 12, 24][..])).prop_map(|(i, n)| shard(i, n));
    let parts = (prop::collection::btree_set(0..12u32, 0..8), prop::collection::vec(shards, 0..4), any::<bool>());
    parts.prop_map(|(machines, shards, is_rest)| {
        let share = Share::of(&machines.into_iter().map(MachineId).collect(), shards);
        if is_rest { Share::all().without(&share) } else { share }
    })
}

/// Its machine IDs, and its values from 100 on.
fn members(share: &Share) -> BTreeSet<u64> {
    let machines = share.among(&(0..14).chain([u32::MAX]).map(MachineId).collect::<MachineIds>());
    let values = (0..VALUES).filter(|value| share.overlaps(shard(*value, VALUES))).map(|value| 100 + value);
    machines.iter().map(|machine| machine.0.into()).chain(values).collect()
}

proptest! {
    #[test]
    fn shares_combine_as_sets_do(a in shares(), b in shares()) {
        let (of_a, of_b) = (members(&a), members(&b));
        prop_assert_eq!(members(&a.with(&b)), &of_a | &of_b);
        prop_assert_eq!(members(&a.without(&b)), &of_a - &of_b);
        prop_assert_eq!(members(&a.common(&b)), &of_a & &of_b);
        prop_assert_eq!(a.lack(&b).is_empty(), of_b.is_subset(&of_a));
        prop_assert_eq!(a.with(&Share::all().without(&a)), Share::all());
        prop_assert_eq!(serde_json::from_value::<Share>(serde_json::to_value(&a).unwrap()).unwrap(), a);
    }
}

#[test]
fn what_shards_cannot_express_is_not_owned() {
    let [own, gone] = [shard(0, 1021), shard(0, 1019)].map(Share::of_shard);
    assert!(own.without(&gone).is_empty() && own.common(&gone).is_empty());
    let rest = Share::all().without(&own);
    assert!(rest.covers(shard(1, 1021)) && !rest.covers(shard(1, 2)));
    assert_eq!(rest.with(&own), Share::all());
}

#[test]
fn a_damaged_share_is_refused() {
    for machine_ids in ["3,1", "0-,5", "4-2", "x", "1,1"] {
        let stored = serde_json::json!({"machine_ids": machine_ids, "shards": ""});
        assert!(serde_json::from_value::<Share>(stored).is_err(), "{machine_ids}");
    }
}
