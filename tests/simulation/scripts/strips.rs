//! Strips: where they lie, how far they reach, and what outlives them.

use std::collections::BTreeMap;

use sideflake::admin::Remains;
use sideflake::engine::Strip;
use sideflake::refusal::Code;
use sideflake::time::UnixMs;

use super::{guarded_pool, pool};
use crate::world::{Composing, Fate, MINUTE, Order, Process, SECOND, World};

const DEFAULTS: &str = "{lease_duration: 10m, max_clock_skew: 30s}";

impl World {
    fn first_strip(&mut self, sidecar: Process) -> Strip {
        self.strip(sidecar, "flake", UnixMs(0), MINUTE).unwrap()
    }

    /// Asks for one strip after the other, and gives the end of the last.
    fn furthest_strip(&mut self, sidecar: Process) -> UnixMs {
        let mut end = self.first_strip(sidecar).end();
        while let Some(strip) = self.strip(sidecar, "flake", end, MINUTE) {
            end = strip.end();
        }
        end
    }
}

#[test]
fn sixty_four_strips_leave_exactly_the_rest_of_each_tick_to_requests() {
    let mut world = pool(DEFAULTS);
    let a = world.serve(0);
    world.one(a, "flake");
    let strips: Vec<_> = std::iter::from_fn(|| world.strip(a, "flake", UnixMs(0), 0)).take(100).collect();
    assert_eq!(strips.len(), 64);

    let count_each_tick = |world: &mut World| {
        let mut per_tick = BTreeMap::<u64, u32>::new();
        while per_tick.len() < 12 {
            world
                .ask(a, "flake", 1000)
                .unwrap()
                .iter()
                .for_each(|id| *per_tick.entry(id.number() >> 22).or_default() += 1);
        }
        per_tick.into_values().skip(2).take(9).collect::<Vec<_>>()
    };
    assert_eq!(count_each_tick(&mut world), [2048; 9]);
    world.run_to(strips[0].end().0);
    assert_eq!(count_each_tick(&mut world), [4096; 9]);
    world.first_strip(a);
}

#[test]
fn a_strip_keeps_its_track_through_its_last_tick_whatever_follows_it() {
    let mut world = pool(DEFAULTS);
    let a = world.serve(0);
    let long = world.first_strip(a);
    world.strip(a, "flake", UnixMs(long.end().0 - 1), MINUTE).unwrap();
    let short = world.strip(a, "flake", UnixMs(0), 0).unwrap();
    world.run_to(short.end().0);
    world.ask(a, "flake", 10_000).unwrap();
}

#[test]
fn a_strip_starts_above_the_last_tick_used_also_after_a_step_back() {
    let mut world = pool(DEFAULTS);
    let a = world.serve(0);
    world.ask(a, "flake", 10_000).unwrap();
    let used = world.now;
    world[a].clock = -SECOND;
    assert_eq!(world.first_strip(a).start, UnixMs(used + 1));
}

#[test]
fn a_client_that_renews_keeps_one_track_and_gets_longer_strips() {
    let mut world = pool(DEFAULTS);
    let (a, opened) = (world.serve(0), world.now);
    let mut strips: Vec<_> = (0..64).map(|_| world.strip(a, "flake", UnixMs(0), 0).unwrap()).collect();
    assert_eq!(strips[0].ticks, 500);
    while world.now < opened + 20 * SECOND {
        world.run_to(strips[0].start.0);
        for strip in &mut strips {
            let next = world.strip(a, "flake", strip.end(), world.now - opened).unwrap();
            assert_eq!(next.start, strip.end());
            *strip = next;
        }
    }
    assert_eq!((strips[0].ticks, strips[0].end().0 - world.now), (5000, 10 * SECOND));
}

#[test]
fn strips_end_within_ten_seconds_the_skew_and_the_span() {
    for (settings, clock, reach) in [(DEFAULTS, 0, 10), (DEFAULTS, 27, 30), ("", 0, 5), ("", -3, 2)] {
        let mut world = pool(settings);
        let a = world.serve(clock * SECOND);
        let ahead = world.furthest_strip(a).0 - world.now;
        assert!(((reach - 1) * SECOND..=reach * SECOND).contains(&ahead), "{settings}, {clock} s ahead: {ahead} ms");
    }
    let mut world = pool("");
    let a = world.serve(0);
    world[a].link.fate = Some(Fate::Refused);
    let ceiling = world.span_of(a).ceiling;
    world.run_to(ceiling.0 - SECOND);
    assert_eq!(world.furthest_strip(a), ceiling);
    world.run(SECOND);
    assert_eq!(world.strip(a, "flake", UnixMs(0), MINUTE), None);
}

#[test]
fn a_strip_starts_above_the_floor_of_the_span() {
    let mut world = guarded_pool("");
    let a = world.serve(0);
    world.first_strip(a);
    world.terminate(a, 1500);
    let b = world.serve(0);
    world[b].clock = -SECOND;
    assert_eq!(world.first_strip(b).start.0, world.span_of(b).floor.0 + 1);
}

#[test]
fn a_released_machine_id_is_free_only_after_its_last_strip() {
    let mut world = guarded_pool(DEFAULTS);
    let a = world.serve(0);
    let end = world.furthest_strip(a);
    world.terminate(a, 1500);
    let b = world.serve(0);
    assert!((end.0..end.0 + 3 * SECOND).contains(&world.now), "it was claimed {} ms after", world.now - end.0);
    world.first_strip(b);
}

#[test]
fn a_recovery_starts_above_the_strips_of_a_fast_clock_and_a_fast_api_server() {
    let mut world = pool("");
    let command = world.start_command(0, Order::Export { freeze: false });
    let export = world.finish(command).unwrap();
    world.network.servers = [5 * SECOND; 3];
    let a = world.serve(5 * SECOND);
    world.furthest_strip(a);
    world.stop_all_sidecars(0);
    world.network.servers = [0; 3];
    world.clusters[0].wipe();
    world.command(Order::Recover(Remains { export, file: None })).unwrap();
    let b = world.serve(0);
    world.first_strip(b);
}

#[test]
fn a_retired_generator_gives_no_strip_and_keeps_its_strips_when_it_comes_back() {
    let mut world = pool("{lease_duration: 10s, max_clock_skew: 30s}");
    let a = world.serve(0);
    let strip = world.first_strip(a);
    world.command(Order::Retire("flake".parse().unwrap())).unwrap();
    world.run(1500);
    assert_eq!(world.strip(a, "flake", UnixMs(0), MINUTE), None);
    world.apply("generators: {flake: {kind: snowflake}}");
    world.run(1500);
    assert!(world.first_strip(a).start < strip.end());
    world.ask(a, "flake", 10_000).unwrap();
}

#[test]
fn a_clock_that_has_jumped_ahead_gets_no_strip() {
    let mut world = pool("{lease_duration: 10m, max_clock_skew: 5s}");
    let a = world.serve(-4 * SECOND);
    world[a].link.fate = Some(Fate::Refused);
    world[a].clock = 2 * SECOND;
    assert_eq!(world.strip(a, "flake", UnixMs(0), MINUTE), None);
}

#[test]
fn a_batch_is_above_the_last_id_of_its_client_which_holds_up_no_other() {
    let mut world = pool(DEFAULTS);
    let a = world.serve(0);
    let strip = world.first_strip(a);
    let last_at = |time| Some(strip.ids_at(UnixMs(time)).unwrap().end - 1);
    for _ in 0..20 {
        world.run(7);
        world.take_after(a, "flake", 1, last_at(world.now), SECOND).unwrap();
    }
    // The same tick under a higher machine ID, and a small step back.
    for (after, wait) in [(last_at(world.now + 7).map(|id| id + 4096), 8), (last_at(world.now + 300), 300)] {
        let began = world.now;
        world.take_after(a, "flake", 1, after, SECOND).unwrap();
        assert!(world.now - began <= wait && world.now > began);
    }
    assert_eq!(world.take_after(a, "flake", 1, last_at(world.now + SECOND), SECOND), Err(Code::ClockBackward));
    assert_eq!(world.take_after(a, "flake", 1, Some(u64::MAX), SECOND), Err(Code::ClockBackward));
    world.ask_within(a, "flake", 1, 0).unwrap();
}

#[test]
fn ids_fill_buckets_evenly_in_strips_and_beside_them() {
    let mut world = pool(DEFAULTS);
    let a = world.serve(0);
    let strips: Vec<_> = (0..64).map(|_| world.first_strip(a)).collect();
    let each_tick = |every| (0..5000).step_by(every).map(|at| strips[7].ids_in(at).start).collect::<Vec<_>>();
    let beside = (0..4000).map(|_| (world.run(1), world.one(a, "flake").number()).1).collect();
    for ids in [each_tick(1), each_tick(2), beside] {
        for count in [2, 3, 10, 64] {
            let mut buckets = vec![0; count];
            ids.iter().for_each(|id| buckets[*id as usize % count] += count);
            let is_even = |share: &usize| (ids.len() / 2..ids.len() * 3 / 2).contains(share);
            assert!(buckets.iter().all(is_even), "{buckets:?}");
        }
    }
}

#[test]
fn only_fast_decimal_layouts_with_the_sequence_last_have_strips() {
    let mut world = pool(
        "generators: {js: {kind: snowflake, layout: js53}, text: {kind: snowflake, encoding: base62}, \
         tagged: {kind: snowflake, prefix: t_}, object: {kind: objectid}, \
         turned: {kind: snowflake, layout: {time_bits: 41, machine_bits: 10, sequence_bits: 12, order: [time, sequence, machine]}}}",
    );
    let a = world.serve(0);
    for generator in ["js", "text", "tagged", "object", "turned", "row"] {
        world.one(a, generator);
        assert_eq!(world.strip(a, generator, UnixMs(0), MINUTE), None, "{generator}");
    }
}
