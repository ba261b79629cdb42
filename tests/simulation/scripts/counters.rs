//! Blocks of a counter.

use sideflake::record::{Counter, Frozen, Record};
use sideflake::refusal::Code;

use super::{counter_of, pool, writes_counter};
use crate::world::{Asked, Fate, MINUTE, Order, SECOND, World, YEAR};

fn next(world: &World) -> u64 {
    world.counter("row").unwrap().next[&None]
}

#[test]
fn a_reservation_of_unknown_outcome_is_a_gap_and_freezes_nothing() {
    for fate in [Fate::Dropped, Fate::ReplyLost, Fate::Late(SECOND)] {
        let mut world = pool("");
        let a = world.start_sidecar(0, 0);
        let reservation = world.intercept(a, writes_counter);
        world.land(reservation, fate);
        world.run(10 * SECOND);
        assert_eq!(world.counter("row").unwrap().frozen, None);
        assert_eq!(world.one(a, "row").number(), if fate == Fate::ReplyLost { 11 } else { 1 });
    }
}

#[test]
fn blocks_grow_to_cover_many_clients_of_a_slow_store() {
    let mut world = pool("");
    let a = world.serve(0);
    let row = world.find(a, "row").unwrap();
    world[a].link.fate = Some(Fate::Slow(300));
    // 500 clients ask at once, and each again as soon as it is served.
    world.sidecar(a).engine.begin_wait(row, 500);
    let (start, before) = (world.now, world.tally.outcomes["block reserved"]);
    let (mut served, mut round_began) = (0, start);
    while world.now < start + 4 * SECOND {
        while world.fill(a, row, &mut Asked::exactly(1)).is_ok() {
            served += 1;
            if served % 500 == 0 {
                round_began = world.now;
                break;
            }
        }
        assert!(world.now - round_began < SECOND, "a client waited for too long");
        world.run(50);
    }
    assert!(served > 20_000);
    assert!(world.tally.outcomes["block reserved"] - before < 12, "the blocks did not grow");
}

#[test]
fn a_block_covers_a_batch_that_is_larger_than_any_before() {
    let mut world = pool("generators: {pin: {kind: code, alphabet: digits, length: 6, block: 10}}");
    let a = world.serve(0);
    world[a].link.fate = Some(Fate::Slow(300));
    for generator in ["row", "pin"] {
        assert_eq!(world.ask(a, generator, 10_000).unwrap().len(), 10_000);
    }
}

#[test]
fn a_small_space_is_drained_to_its_last_value() {
    let mut world = pool("generators: {order: {kind: dated, digits: 3}}");
    let sidecars = [world.serve(0), world.start_sidecar(0, 0)];
    world.run(SECOND);
    let served = sidecars.repeat(600).into_iter().filter(|sidecar| world.ask(*sidecar, "order", 1).is_ok()).count();
    assert_eq!(served, 999);
    assert_eq!(world.ask(sidecars[0], "order", 1), Err(Code::Exhausted));
}

#[test]
fn a_deleted_or_lowered_counter_is_refused_everywhere_until_it_is_mended() {
    for is_deleted in [true, false] {
        let mut world = pool("");
        let backup = world.counter("row");
        let a = world.serve(0);
        let ids = world.ask(a, "row", 30).unwrap();
        world.run(100);
        match is_deleted {
            true => drop(world.clusters[0].delete(&counter_of("row"))),
            false => drop(world.clusters[0].put(&counter_of("row"), Record::Counter(backup))),
        }
        world.run(2 * SECOND);
        assert_eq!(world.counter("row").and_then(|counter| counter.frozen), (!is_deleted).then_some(Frozen::Lost));
        world.apply("{}");
        let b = world.start_sidecar(0, 0);
        world.run(SECOND);
        for sidecar in [a, b] {
            assert_eq!(world.ask(sidecar, "row", 1), Err(Code::CounterFrozen));
            world.terminate(sidecar, SECOND);
        }
        world.command(Order::AdvancePast("row".parse().unwrap(), ids)).unwrap();
        let c = world.serve(0);
        assert_eq!(world.one(c, "row").number(), 31);
    }
}

#[test]
fn sidecars_drop_what_they_hold_below_an_advance() {
    let mut world = pool("");
    let a = world.serve(0);
    assert_eq!(world.one(a, "row").number(), 1);
    world.command(Order::AdvanceTo("row".parse().unwrap(), None, 5000)).unwrap();
    world.run(2 * SECOND);
    assert_eq!(world.one(a, "row").number(), 5000);
    let before = next(&world);
    world.command(Order::AdvanceTo("row".parse().unwrap(), None, 7)).unwrap();
    assert!(next(&world) >= before, "an advance never lowers");
}

#[test]
fn codes_outrun_a_restore_once_the_pace_has_caught_up() {
    let mut world = pool("generators: {code: {kind: code}}");
    let a = world.serve(0);
    let backup: Option<Counter> = world.counter("code");
    world.ask(a, "code", 5000).unwrap();
    world.run(100);
    let lead = world.gauges(a, "code").unwrap().lead.unwrap().as_millis() as i64;
    assert!((4 * SECOND..5 * MINUTE).contains(&lead), "{lead}");
    world.kill(a);

    world.clusters[0].put(&counter_of("code"), Record::Counter(backup));
    world.run(lead + SECOND);
    let b = world.serve(0);
    world.ask(b, "code", 5000).unwrap();
}

#[test]
fn one_fast_clock_does_not_spend_the_code_space() {
    for (own_lead, store_lead) in [(YEAR, 0), (0, YEAR)] {
        let mut world = pool("generators: {pin: {kind: code, alphabet: digits, length: 6}}");
        world.network.servers = [store_lead; 3];
        world.start_sidecar(0, own_lead);
        world.run(SECOND);
        // The pace is 10,000 codes a year, and one year has passed.
        assert!((10_000..11_000).contains(&world.counter("pin").unwrap().next[&None]));
    }
}

#[test]
fn a_counter_jumps_the_values_that_a_word_in_its_high_digits_denies() {
    for block in [10, 10_000_000] {
        let link = format!("{{kind: counter, deny: ['13'], start: 12999999998, block: {block}}}");
        let mut world = pool(&format!("generators: {{link: {link}}}"));
        let a = world.serve(0);
        let ids: Vec<_> = world.ask(a, "link", 4).unwrap().iter().map(|id| id.number()).collect();
        assert_eq!(ids, [12_999_999_998, 12_999_999_999, 14_000_000_000, 14_000_000_001]);
    }
}
