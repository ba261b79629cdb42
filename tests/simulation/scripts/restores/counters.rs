//! Counters skip what a restore has made them forget.

use std::time::Duration;

use sideflake::record::{Address, Call};
use sideflake::refusal::Code;

use super::{FOUR, TAKEOVER, busy_pool};
use crate::scripts::{counter_of, file, pool};
use crate::world::{Cluster, DAY, Fate, MIDNIGHT, MINUTE, NEVER, Order, SECOND, World};

#[test]
fn a_new_sidecar_repeats_nothing_after_a_restore() {
    for settings in [
        "kind: counter, block: 10",
        "kind: code, length: 5",
        "kind: dated",
        "kind: dated, pattern: '{yyyy}{MM}{n}'",
        "kind: dated, pattern: '{yyyy}{n}'",
        // The lost work jumps the billion values that start with 13.
        "kind: counter, deny: ['13'], start: 12999999000",
    ] {
        let generator = "id";
        let (mut world, a) = busy_pool(&format!("{{machine_ids: 0-3, generators: {{id: {{{settings}}}}}}}"), generator);
        let snapshot = world.snapshot();
        world.lose_work(a, generator, 200, &snapshot);
        let b = world.take_over();
        world.work(b, generator, 300);
    }
}

#[test]
fn a_survivor_skips_in_place_of_freezing() {
    let (mut world, a) = busy_pool(FOUR, "row");
    let snapshot = world.snapshot();
    world.work(a, "row", 100);
    world.roll_back(&snapshot);
    world.run(3 * SECOND);
    world.work(a, "row", 200);
    assert_eq!(world.counter("row").unwrap().frozen, None);
}

#[test]
fn a_survivor_freezes_a_counter_that_outran_its_skip() {
    let (mut world, a) = busy_pool(FOUR, "row");
    let snapshot = world.snapshot();
    world.ask(a, "row", 10_000).unwrap();
    world.roll_back(&snapshot);
    world.run(3 * SECOND);
    assert_eq!(world.ask(a, "row", 1), Err(Code::CounterFrozen));
}

#[test]
fn one_snapshot_is_restored_twice() {
    let (mut world, mut sidecar) = busy_pool(FOUR, "row");
    let snapshot = world.snapshot();
    for _ in 0..3 {
        world.lose_work(sidecar, "row", 120, &snapshot);
        sidecar = world.take_over();
    }
    world.work(sidecar, "row", 120);
}

#[test]
fn a_skip_covers_a_block_of_the_next_period_that_was_prefetched() {
    for (pattern, days) in [("{yy}{MM}{dd}{n}", 1), ("{yy}{MM}{n}", 31), ("{yy}{n}", 365)] {
        restore_on_the_eve(&format!("{{kind: dated, pattern: '{pattern}', block: 10}}"), MIDNIGHT + days * DAY);
    }
}

fn restore_on_the_eve(order: &str, next_start: i64) {
    let mut world = pool(&format!("{{machine_ids: 0-3, generators: {{order: {order}}}}}"));
    world.skip_to(next_start - 70 * SECOND);
    let a = world.serve(0);
    let snapshot = world.snapshot();
    world.run(15 * SECOND);
    world[a].link.fate = Some(Fate::Refused);
    world.roll_back(&snapshot);
    world.start_pulse_pod(0);
    // By its slow clock, the sidecar that answers the doubt has no need of the next period yet.
    let slow = world.start_sidecar(0, -MINUTE);
    world.run(TAKEOVER);
    world.terminate(slow, SECOND);
    let b = world.serve(0);
    world.run_to(next_start + SECOND);
    assert!(world.one(a, "order").text().ends_with("000000001"));
    world.ask(b, "order", 10).unwrap();
}

#[test]
fn a_skip_closes_the_days_that_it_leaves_out() {
    let mut world = pool("generators: {order: {kind: dated, block: 10}}");
    let a = world.serve(0);
    let snapshot = world.snapshot();
    world[a].clock = -2 * DAY;
    world.one(a, "order");
    world.kill(a);
    world.roll_back(&snapshot);
    let b = world.serve(0);
    world[b].clock = -2 * DAY;
    assert_eq!(world.ask(b, "order", 1), Err(Code::ClockBackward));
}

#[test]
fn a_pulse_that_was_made_anew_is_answered_from_its_start() {
    let (mut world, a) = busy_pool(FOUR, "row");
    world.kill(a);
    world.run(10 * MINUTE);
    let a = world.take_over();
    world.work(a, "row", 40);
    world.clusters[0].delete(&Address::Pulse);
    world.run(3 * SECOND);
    assert_eq!(world.silence(), Duration::ZERO);
    let snapshot = world.snapshot();
    world.lose_work(a, "row", 100, &snapshot);
    let b = world.take_over();
    world.work(b, "row", 200);
}

#[test]
fn no_reservation_rests_on_readings_from_before_a_restore() {
    // The pause comes after the counter's reading, or between the pulse's and the counter's.
    for has_read_counter in [true, false] {
        let (mut world, b) = busy_pool(FOUR, "row");
        let a = world.start_sidecar(0, 0);
        let read = world.intercept(a, |call| matches!(call, Call::Read(address) if *address == counter_of("row")));
        world.run(50);
        world[a].paused_until = NEVER;
        world.land(read, if has_read_counter { Fate::Answered } else { Fate::Refused });
        let snapshot = world.snapshot();
        world.lose_work(b, "row", 60, &snapshot);
        world[a].paused_until = 0;
        world.try_to_work(a, "row", TAKEOVER);
        world.work(a, "row", 100);
    }
}

#[test]
fn a_sidecar_whose_own_skip_closes_its_day_refuses() {
    let mut world = pool("generators: {order: {kind: dated, block: 10}}");
    let a = world.serve(0);
    world.kill(a);
    world.run(MINUTE);
    world.start_pulse_pod(0);
    world.run(TAKEOVER);
    let slow = world.start_sidecar(0, -DAY);
    world.run(SECOND);
    assert_eq!(world.ask(slow, "order", 1), Err(Code::ClockBackward));
}

#[test]
fn a_longer_lease_duration_does_not_thin_out_a_skip_that_is_due() {
    let (mut world, a) = busy_pool(FOUR, "row");
    let snapshot = world.snapshot();
    world.lose_work(a, "row", 100, &snapshot);
    world.apply("lease_duration: 20m");
    let b = world.take_over();
    world.try_to_work(b, "row", TAKEOVER);
    world.work(b, "row", 100);
}

#[test]
fn a_counter_is_lost_if_the_snapshot_is_from_the_middle_of_the_apply_that_added_it() {
    for has_survivor in [false, true] {
        let (mut world, a) = busy_pool(FOUR, "row");
        let snapshot = snapshot_while_adding_later(&mut world);
        world.work(a, "later", 30);
        if !has_survivor {
            world.kill(a);
        }
        world.roll_back(&snapshot);
        world.run(3 * SECOND);
        world.apply(LATER);
        let b = world.take_over();
        assert_eq!(world.ask(b, "later", 1), Err(Code::CounterFrozen));
    }
}

#[test]
fn a_survivor_does_not_reserve_from_a_counter_that_the_restored_record_does_not_list() {
    let (mut world, a) = busy_pool(FOUR, "row");
    let snapshot = snapshot_while_adding_later(&mut world);
    world.run(3 * SECOND);
    let b = world.serve(0);
    world.ask(b, "later", 1000).unwrap();
    world.kill(b);
    world.roll_back(&snapshot);
    world.run(TAKEOVER);
    assert_eq!(world.ask(a, "later", 50), Err(Code::CounterFrozen));
}

#[test]
fn a_survivor_reads_the_record_again_before_it_reserves_after_a_doubt() {
    let (mut world, _) = busy_pool(FOUR, "row");
    let snapshot = snapshot_while_adding_later(&mut world);
    // With no machine ID, it reads the record only once a round.
    let survivor = world.start_sidecar_for(0, 0, Some(&["row"]));
    world.run(3 * SECOND);
    let b = world.serve(0);
    world.ask(b, "later", 1000).unwrap();
    world.kill(b);
    world.roll_back(&snapshot);
    let late = world.intercept(survivor, |call| matches!(call, Call::Read(Address::Pool)));
    world.run(3 * SECOND);
    assert!(!world.silence().is_zero());
    assert_eq!(world.ask(survivor, "later", 50), Err(Code::StoreUnavailable));
    world.land(late, Fate::Answered);
    world.run(SECOND);
    assert_eq!(world.ask(survivor, "later", 50), Err(Code::CounterFrozen));
}

const LATER: &str = "generators: {later: {kind: counter, block: 1}}";

fn snapshot_while_adding_later(world: &mut World) -> Cluster {
    let apply = world.start_command(0, Order::Apply(file(LATER)));
    let last = world.intercept(apply, |call| matches!(call, Call::Swap { address: Address::Pool, .. }));
    let snapshot = world.snapshot();
    world.land(last, Fate::Answered);
    world.finish(apply).unwrap();
    snapshot
}

#[test]
fn a_frozen_counter_skips_for_its_export_if_a_restore_has_undone_a_thaw() {
    let (mut world, a) = busy_pool(FOUR, "row");
    world.command(Order::Export { freeze: true }).unwrap();
    let snapshot = world.snapshot();
    world.command(Order::TakeBack { file: None, force: false }).unwrap();
    world.run(3 * SECOND);
    world.lose_work(a, "row", 100, &snapshot);
    world.hand(0, 1, "machine_ids: 4", false);
    let target = world.start_sidecar(1, 0);
    world.run(SECOND);
    world.work(target, "row", 100);
}
