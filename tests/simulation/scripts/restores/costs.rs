//! What a doubt may cost a counter, and what it freezes in place of that.

use sideflake::admin::AdminError;
use sideflake::record::Frozen;
use sideflake::refusal::Code;

use super::{FOUR, TAKEOVER, busy_pool};
use crate::scripts::{guarded_pool, pool};
use crate::world::{DAY, MIDNIGHT, MINUTE, Millis, Order, Process, SECOND, World};

impl World {
    /// No process of the pool runs for this long. Gives the sidecar that comes then.
    fn sleep(&mut self, length: Millis) -> Process {
        self.stop_all_sidecars(0);
        self.skip_to(self.now + length);
        let sidecar = self.start_sidecar(0, 0);
        self.run(TAKEOVER);
        sidecar
    }

    fn next_of(&self, generator: &str) -> u64 {
        *self.counter(generator).unwrap().next.values().last().unwrap()
    }

    fn thaw(&mut self, generator: &str) {
        self.command(Order::Thaw(generator.parse().unwrap())).unwrap();
        self.run(2 * SECOND);
    }
}

#[test]
fn a_skip_that_is_too_large_freezes_the_counter_until_an_operator_has_spoken() {
    for settings in ["kind: dated, digits: 4", "kind: code, alphabet: digits, length: 6", "kind: counter, digits: 4"] {
        let mut world = pool(&format!("generators: {{id: {{{settings}}}}}"));
        world.serve(0);
        let (before, sidecar) = (world.next_of("id"), world.sleep(180 * MINUTE));
        assert_eq!(world.ask(sidecar, "id", 1), Err(Code::CounterFrozen));
        assert_eq!((world.counter("id").unwrap().frozen, world.next_of("id")), (Some(Frozen::Doubted), before));
        world.thaw("id");
        world.one(sidecar, "id");
        assert!(world.next_of("id") < before + 1000, "the silence is answered");
    }
}

#[test]
fn small_skips_add_up_to_a_freeze() {
    let mut world = pool("generators: {pin: {kind: code, alphabet: digits, length: 6}}");
    world.serve(0);
    let start = world.next_of("pin");
    let naps =
        (0..50).take_while(|_| (world.sleep(3 * MINUTE), world.counter("pin").unwrap().frozen).1.is_none()).count();
    assert!((2..10).contains(&naps) && world.next_of("pin") - start < 52_000, "{naps} naps");
    world.thaw("pin");
    let sidecar = world.sleep(MINUTE);
    world.one(sidecar, "pin");
}

#[test]
fn a_small_space_has_a_small_floor() {
    let mut world = pool("generators: {order: {kind: dated, digits: 4, block: 5000}}");
    world.serve(0);
    world.sleep(MINUTE);
    assert!((300..500).contains(&world.next_of("order")));
}

#[test]
fn a_peak_counts_for_one_to_two_weeks_of_use_and_a_silence_is_none() {
    for (quiet_days, silent_days, is_remembered) in [(6, 0, true), (13, 0, true), (20, 0, false), (0, 20, true)] {
        let mut world = guarded_pool(FOUR);
        let a = world.serve(0);
        world.ask(a, "row", 1000).unwrap();
        world.run(SECOND);
        world.skip_to(world.now + quiet_days * DAY);
        world.run(3 * SECOND);
        if silent_days > 0 {
            world.sleep(silent_days * DAY);
            world.thaw("row");
        }
        let before = world.next_of("row");
        world.sleep(MINUTE);
        assert_eq!(world.next_of("row") - before > 30_000, is_remembered, "{quiet_days} and {silent_days} days");
    }
}

#[test]
fn a_long_silence_does_not_age_the_peak_that_it_is_skipped_by() {
    let (mut world, a) = busy_pool("generators: {row: {kind: counter, start: 1000000000000}}", "row");
    world.ask(a, "row", 1000).unwrap();
    let before = world.next_of("row");
    world.sleep(20 * DAY);
    let after = world.next_of("row");
    assert!(after - before > 10 * 1000 * (20 * DAY / (20 * SECOND)) as u64);
    world.sleep(MINUTE);
    assert!(world.next_of("row") - after > 30_000);
}

#[test]
fn a_new_period_skips_only_for_the_time_since_it_could_be_reserved() {
    let mut world = pool("generators: {order: {kind: dated, block: 10}}");
    world.serve(0);
    world.sleep(MIDNIGHT + 3 * DAY + MINUTE - world.now);
    assert!((600..800).contains(&world.next_of("order")), "{}", world.next_of("order"));
}

#[test]
fn a_counter_that_is_added_soon_after_a_doubt_is_lost_and_a_later_one_owes_nothing() {
    let (mut world, _) = busy_pool(FOUR, "row");
    world.stop_all_sidecars(0);
    world.run(MINUTE);
    world.apply("generators: {silent: {kind: counter}}");
    let sidecar = world.sleep(MINUTE);
    world.skip_to(world.now + 6 * DAY);
    world.run(3 * SECOND);
    world.apply("generators: {soon: {kind: counter}}");
    assert_eq!((world.counter("silent"), world.counter("soon")), (None, None));

    world.skip_to(world.now + 2 * DAY);
    world.run(3 * SECOND);
    world.apply("generators: {later: {kind: counter}}");
    world.thaw("soon");
    assert_eq!([world.one(sidecar, "later").number(), world.one(sidecar, "soon").number()], [1, 1]);
}

#[test]
fn an_export_refuses_a_skip_that_is_too_large_and_its_advice_works() {
    let mut world = pool("generators: {pin: {kind: code, alphabet: digits, length: 6}}");
    world.serve(0);
    world.stop_all_sidecars(0);
    world.skip_to(world.now + DAY);
    let refusal = world.command(Order::Export { freeze: false });
    assert!(matches!(refusal, Err(AdminError::Unsafe(text)) if text.contains("Start the pulse pod")));
    world.start_pulse_pod(0);
    world.run(TAKEOVER);
    world.thaw("pin");
    world.command(Order::Export { freeze: false }).unwrap();
}
