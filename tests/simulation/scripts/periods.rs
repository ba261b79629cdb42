//! `dated` counters from one day, month or year to the next.

use sideflake::refusal::Code;

use super::{counter_of, guarded_pool};
use crate::world::{DAY, Fate, MIDNIGHT, MINUTE, Order, SECOND};

const DATED: &str = "generators: {order: {kind: dated, digits: 6, block: 10}}";

#[test]
fn each_day_has_its_own_counter_and_none_restarts() {
    let mut world = guarded_pool(DATED);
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
    let mut world = guarded_pool(DATED);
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
    let mut world = guarded_pool(DATED);
    let a = world.serve(0);
    world.start_sidecar(0, 30 * DAY);
    world.run(5 * SECOND);
    assert_eq!(world.counter("order").unwrap().closed, None);
    world.ask(a, "order", 100).unwrap();
}

#[test]
fn mending_closes_the_earlier_days() {
    let mut world = guarded_pool(DATED);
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

const MONTHLY: &str = "generators: {order: {kind: dated, pattern: '{yy}{MM}-{n}', digits: 6, block: 10}}";

#[test]
fn a_month_counts_on_through_its_days_and_the_next_is_fetched_ahead() {
    let mut world = guarded_pool(MONTHLY);
    let a = world.serve(0);
    assert_eq!(world.one(a, "order").text(), "2701-000001");
    world.kill(a);
    world.skip_to(MIDNIGHT + 31 * DAY - 70 * SECOND);
    let b = world.serve(0);
    assert!(("2701-000011".."2702").contains(&world.one(b, "order").text()), "a week does not close a month");
    world.run(20 * SECOND);
    world[b].link.fate = Some(Fate::Refused);
    world.run(MINUTE);
    assert_eq!(world.one(b, "order").text(), "2702-000001");
}

#[test]
fn a_month_or_year_closes_a_week_after_its_end() {
    for (pattern, days) in [("{yy}{MM}-{n}", 31), ("{yy}-{n}", 365)] {
        let mut world = guarded_pool(&MONTHLY.replace("{yy}{MM}-{n}", pattern));
        let mut sidecar = world.serve(0);
        for (day, closed) in [(days + 6, None), (days + 8, "2027-01-01".parse().ok())] {
            world.terminate(sidecar, SECOND);
            world.run(SECOND);
            world.skip_to(MIDNIGHT + day * DAY);
            sidecar = world.serve(0);
            assert_eq!(world.counter("order").unwrap().closed, closed);
        }
        world[sidecar].clock = -9 * DAY;
        assert_eq!(world.ask(sidecar, "order", 1), Err(Code::ClockBackward));
    }
}

#[test]
fn any_day_names_its_month_and_mending_closes_only_the_earlier_ones() {
    let mut world = guarded_pool(MONTHLY);
    world.clusters[0].delete(&counter_of("order"));
    world.skip_to(MIDNIGHT + 45 * DAY);
    world.command(Order::AdvanceTo("order".parse().unwrap(), "2027-02-20".parse().ok(), 500)).unwrap();
    let a = world.serve(0);
    assert_eq!(world.one(a, "order").text(), "2702-000500");
    world[a].clock = -20 * DAY;
    assert_eq!(world.ask(a, "order", 1), Err(Code::ClockBackward));
}
