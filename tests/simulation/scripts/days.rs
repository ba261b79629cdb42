//! `dated` counters across midnights.

use sideflake::refusal::Code;

use super::{counter_of, pool};
use crate::world::{DAY, Fate, MIDNIGHT, MINUTE, Order, SECOND};

const DATED: &str = "generators: {order: {kind: dated, digits: 6, block: 10}}";

#[test]
fn each_day_has_its_own_counter_and_none_restarts() {
    let mut world = pool(DATED);
    world.skip_to(MIDNIGHT + DAY - 70 * SECOND);
    let a = world.serve(0);
    assert_eq!(world.ask(a, "order", 5).unwrap()[4].text(), "270101_000005");
    world.run(20 * SECOND);
    world[a].link.fate = Some(Fate::Refused);
    world.run(MINUTE);
    assert_eq!(world.one(a, "order").text(), "270102_000001", "tomorrow's block was fetched before the outage");
    world[a].clock = -MINUTE;
    assert_eq!(world.one(a, "order").text(), "270101_000006");
    world.kill(a);

    let b = world.serve(0);
    assert!(world.one(b, "order").text() > "270102_000010");
    world[b].clock = -MINUTE;
    assert!(("270101_000011".."270102").contains(&world.one(b, "order").text()));
}

#[test]
fn a_slow_clock_gets_nothing_of_a_pruned_day() {
    let mut world = pool(DATED);
    let a = world.serve(0);
    world.one(a, "order");
    world.terminate(a, SECOND);
    world.run(SECOND);
    world.skip_to(world.now + 9 * DAY);
    world.serve(0);
    let counter = world.counter("order").unwrap();
    assert_eq!((counter.closed.unwrap().to_string().as_str(), counter.next.len()), ("2027-01-01", 1));

    let slow = world.start_sidecar(0, -9 * DAY);
    world.run(SECOND);
    assert_eq!(world.ask(slow, "order", 1), Err(Code::ClockBackward));
}

#[test]
fn a_fast_clock_prunes_nothing() {
    let mut world = pool(DATED);
    let a = world.serve(0);
    world.start_sidecar(0, 30 * DAY);
    world.run(5 * SECOND);
    assert_eq!(world.counter("order").unwrap().closed, None);
    world.ask(a, "order", 100).unwrap();
}

#[test]
fn mending_closes_the_earlier_days() {
    let mut world = pool(DATED);
    let a = world.serve(0);
    world.one(a, "order");
    world.terminate(a, SECOND);
    world.run(SECOND);
    world.clusters[0].delete(&counter_of("order"));
    world.skip_to(world.now + DAY);
    world.command(Order::AdvanceTo("order".parse().unwrap(), None, 0)).unwrap();

    let b = world.serve(0);
    assert_eq!(world.one(b, "order").text(), "270102_000001");
    world[b].clock = -DAY;
    assert_eq!(world.ask(b, "order", 1), Err(Code::ClockBackward));
}
