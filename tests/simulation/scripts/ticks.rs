//! How a tick's sequence is shared out, and the end of time.

use std::collections::BTreeMap;

use rand::RngExt;
use sideflake::refusal::Code;
use sideflake::time::UnixMs;

use super::{guarded_pool, pool};
use crate::world::{DAY, Fate, SECOND};

#[test]
fn the_last_tick_gives_a_positive_id_and_the_next_is_exhausted() {
    // Discord's layout has 64 bits, and must stop short of the sign.
    for (generator, end) in [("flake", UnixMs::ORIGIN.0 + (1 << 41)), ("discord", 1_420_070_400_000 + (1 << 41))] {
        let mut world = pool("generators: {discord: {kind: snowflake, layout: discord}}");
        world.skip_to(end - 5 * SECOND);
        let a = world.serve(0);
        world.run_to(end - 1);
        assert_eq!(world.one(a, generator).number() >> 22, i64::MAX as u64 >> 22);
        world.run(1);
        assert_eq!(world.ask(a, generator, 1), Err(Code::Exhausted));
        world.skip_to(end + DAY);
        world.run(SECOND);
        assert_eq!(world.ask(a, generator, 1), Err(Code::Exhausted));
    }
}

#[test]
fn a_few_ids_a_second_fill_buckets_evenly() {
    let mut world = pool("{lease_duration: 10m, generators: {js: {kind: snowflake, layout: js53}}}");
    let a = world.serve(0);
    for generator in ["flake", "js"] {
        let mut buckets = [0; 4];
        for _ in 0..2000 {
            let gap = world.rng.random_range(100..500);
            world.run(gap);
            buckets[world.one(a, generator).number() as usize % 4] += 1;
        }
        assert!(buckets.iter().all(|count| (420..580).contains(count)), "{generator}: {buckets:?}");
    }
}

#[test]
fn a_busy_generator_gets_every_value_of_every_tick() {
    for batch in [1, 16, 1000] {
        let mut world = pool("generators: {js: {kind: snowflake, layout: js53}}");
        let a = world.serve(0);
        let mut per_tick = BTreeMap::<u64, u32>::new();
        while per_tick.len() < 30 {
            for id in world.ask(a, "js", batch).unwrap() {
                *per_tick.entry(id.number() >> 15).or_default() += 1;
            }
        }
        let (ticks, counts): (Vec<_>, Vec<_>) = per_tick.into_iter().unzip();
        assert_eq!(ticks[29] - ticks[0], 29, "batches of {batch} skipped a tick");
        assert!(counts[1..29].iter().all(|count| *count == 128), "batches of {batch}: {counts:?}");
    }
}

#[test]
fn a_tick_is_used_only_if_all_of_it_is_inside_the_span() {
    let mut world = guarded_pool("generators: {object: {kind: objectid}}");
    let a = world.serve(0);
    world[a].link.fate = Some(Fate::Refused);
    // The ceiling is a whole second, so it is the first millisecond of an ObjectId's tick.
    let ceiling = world.span_of(a).ceiling.0;
    world.run_to(ceiling);
    world.one(a, "flake");
    assert_eq!(world.ask(a, "object", 1), Err(Code::NoLease));
    world.kill(a);

    let b = world.serve(0);
    world.set_clock(b, ceiling + 500);
    world.one(b, "flake");
    world.one(b, "object");
    assert_eq!(world.clocks_of(b).wall.0, ceiling + SECOND, "it waited for the first whole tick");
}
