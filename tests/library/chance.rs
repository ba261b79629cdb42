//! The kinds that are unique by chance.

use std::collections::HashSet;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sideflake::id::chance::{Chance, Rising};
use sideflake::id::mulsid;
use sideflake::pool::{ChanceKind, Kind};
use sideflake::time::UnixMs;

use crate::given::{NOW, written};

fn issue(mut chance: Chance, times: impl IntoIterator<Item = UnixMs>) -> Vec<String> {
    let mut rng = StdRng::seed_from_u64(1);
    times.into_iter().map(|time| written(|emit| chance.write(time, &mut rng, emit))).collect()
}

fn rising_kinds() -> [(Kind, Chance); 3] {
    [ChanceKind::Uuid7, ChanceKind::Ulid, ChanceKind::MonotonicMulsid].map(|kind| (Kind::Chance(kind), kind.start()))
}

fn time_of(kind: &Kind, id: &str) -> UnixMs {
    kind.decode(id, None).unwrap().time.unwrap()
}

#[test]
fn they_rise_strictly_through_small_steps_of_the_clock() {
    for (kind, chance) in rising_kinds() {
        let (mut rng, mut time) = (StdRng::seed_from_u64(2), NOW);
        let times = (0..20_000).map(|_| {
            time.0 += [0, 0, 0, 1, 9, 40, -1, -30][rng.random_range(0..8)];
            time
        });
        assert!(issue(chance, times).is_sorted_by(|a, b| a < b), "{kind:?}");
    }
}

#[test]
fn they_hold_their_time_while_the_clock_is_behind() {
    // NOW and the steps are whole MULSID ticks.
    let (before, after) = (UnixMs(NOW.0 - 9000), UnixMs(NOW.0 + 9));
    for (kind, chance) in rising_kinds() {
        let times: Vec<_> = issue(chance, [NOW, before, before, after]).iter().map(|id| time_of(&kind, id)).collect();
        assert_eq!(times, [NOW, NOW, NOW, after], "{kind:?}");
    }
}

#[test]
fn they_follow_the_clock_after_a_step_back_of_over_ten_minutes() {
    for kind in [ChanceKind::Uuid7, ChanceKind::Ulid, ChanceKind::MonotonicMulsid, ChanceKind::RandomMulsid] {
        // The steps are whole MULSID ticks.
        for (step, follows) in [(599_994, false), (600_003, true), (7_200_000, true)] {
            let (fast, later) = (UnixMs(NOW.0 + step), UnixMs(NOW.0 + 9));
            let ids = issue(kind.start(), [fast, NOW, later]);
            let times: Vec<_> = ids.iter().map(|id| time_of(&Kind::Chance(kind), id)).collect();
            assert_eq!(times, if follows { [fast, NOW, later] } else { [fast; 3] }, "{kind:?}");
        }
    }
}

#[test]
fn a_monotonic_mulsid_moves_to_the_next_tick_on_overflow() {
    let ids = issue(Chance::MonotonicMulsid(Rising::default()), vec![NOW; mulsid::TAILS as usize + 1]);
    assert!(ids.is_sorted_by(|a, b| a < b));
    let last_of_tick = ids.iter().position(|id| id.ends_with("zzz")).unwrap();
    let times =
        [0, last_of_tick, last_of_tick + 1].map(|at| time_of(&Kind::Chance(ChanceKind::MonotonicMulsid), &ids[at]));
    assert_eq!(times, [NOW, NOW, UnixMs(NOW.0 + 9)]);
}

#[test]
fn random_mulsids_of_one_sidecar_never_repeat() {
    let times = (0..100_000).map(|n| UnixMs(NOW.0 - n % 2 * 9));
    let ids = issue(ChanceKind::RandomMulsid.start(), times);
    assert_eq!(ids.iter().collect::<HashSet<_>>().len(), ids.len());
    assert_eq!(time_of(&Kind::Chance(ChanceKind::RandomMulsid), ids.last().unwrap()), UnixMs(NOW.0 + 9));
}

#[test]
fn a_uuid4_varies_in_all_but_its_version_and_variant() {
    let ids = issue(Chance::Uuid4, [NOW; 200]);
    assert!(ids.iter().all(|id| Kind::Chance(ChanceKind::Uuid4).decode(id, None).is_ok()));
    let bits: Vec<_> = ids.iter().map(|id| u128::from_str_radix(&id.replace('-', ""), 16).unwrap()).collect();
    assert_eq!(bits.iter().fold(0, |varying, id| varying | (id ^ bits[0])).count_ones(), 122);
}

#[test]
fn uuid7s_of_one_millisecond_are_uneven_steps_apart() {
    let ids = issue(Chance::Uuid7(Rising::default()), [NOW; 100]);
    let tails: Vec<_> = ids.iter().map(|id| u64::from_str_radix(&id[24..], 16).unwrap()).collect();
    assert_eq!(tails.windows(2).map(|pair| pair[1].wrapping_sub(pair[0])).collect::<HashSet<_>>().len(), 99);
}
