//! Generators that are retired, brought back and defined anew.

use sideflake::pool::PoolFile;
use sideflake::refusal::Code;

use super::{counter_of, pool};
use crate::world::{DAY, Fate, Order, SECOND, World};

impl World {
    fn retire(&mut self, generator: &str) {
        self.command(Order::Retire(generator.parse().unwrap())).unwrap();
    }
}

#[test]
fn a_sidecar_that_is_cut_off_issues_under_the_old_definition_beside_the_new_one() {
    let mut world = pool("machine_ids: 0-1");
    let (a, b) = (world.serve(0), world.serve(0));
    world[a].link.fate = Some(Fate::Refused);
    world.retire("row");
    world.run(3 * SECOND);
    assert_eq!(world.ask(b, "row", 1), Err(Code::UnknownGenerator));
    world.apply("generators: {row: {kind: counter, start: 3, block: 10}}");
    world.run(3 * SECOND);
    world.ask(a, "row", 10).unwrap();
    world.ask(b, "row", 50).unwrap();
    assert!(!world.sidecar(b).engine.is_pool_replaced());
}

#[test]
fn a_generator_that_comes_back_repeats_no_tick() {
    let slow =
        "generators: {slow: {kind: snowflake, layout: {time_bits: 36, machine_bits: 5, sequence_bits: 1, tick: 1s}}}";
    let mut world = pool(slow);
    let a = world.serve(0);
    world.ask(a, "slow", 2).unwrap();
    let used = world.now;
    world.retire("slow");
    world.run(3 * SECOND);
    world.apply(slow);
    world.run(3 * SECOND);
    world.set_clock(a, used);
    world.ask(a, "slow", 2).unwrap();
}

#[test]
fn a_wider_layout_stays_above_a_retired_one_whatever_the_clock_says() {
    let layout = |bits| format!("epoch: 2026-12-31, layout: {{time_bits: {bits}, machine_bits: 1, sequence_bits: 1}}");
    let mut world = pool(&format!("{{lease_duration: 1h, generators: {{id: {{kind: snowflake, {}}}}}}}", layout(27)));
    let a = world.serve(0);
    world.ask(a, "id", 2).unwrap();
    let (used, wide) = (world.now, format!("generators: {{id: {{kind: snowflake, {}}}}}", layout(40)));
    world.retire("id");
    assert!(world.command(Order::Apply(PoolFile::parse(&wide).unwrap())).is_err(), "their ranges still overlap");
    world.run(DAY * 6 / 10);
    world.apply(&wide);
    world.run(DAY / 100);
    world.set_clock(a, used);
    assert_eq!(world.ask(a, "id", 2), Err(Code::ClockBackward));
}

#[test]
fn a_retired_counter_moves_with_its_pool() {
    let mut world = pool("");
    let a = world.serve(0);
    world.ask(a, "row", 25).unwrap();
    world.retire("row");
    world.hand(0, 1, "{machine_ids: 1, generators: {row: {kind: counter, block: 10}}}", false);
    world.apply("generators: {row: {kind: counter, block: 10}}");
    let b = world.start_sidecar(1, 0);
    world.run(3 * SECOND);
    world.ask(b, "row", 50).unwrap();
    assert_eq!(world.ask(a, "row", 50), Err(Code::CounterFrozen));
}

#[test]
fn a_counter_that_was_lost_while_retired_does_not_start_over() {
    let mut world = pool("");
    let a = world.serve(0);
    world.one(a, "row");
    world.kill(a);
    world.retire("row");
    world.clusters[0].delete(&counter_of("row"));
    world.apply("generators: {row: {kind: counter, start: 0}}");
    let b = world.start_sidecar(0, 0);
    world.run(SECOND);
    assert_eq!(world.ask(b, "row", 1), Err(Code::CounterFrozen));
}

#[test]
fn a_mend_that_knows_only_the_successor_stays_above_the_retired_generator() {
    let mut world = pool("");
    let a = world.serve(0);
    world.one(a, "row");
    world.kill(a);
    world.retire("row");
    world.apply("generators: {row: {kind: counter, prefix: R}}");
    world.clusters[0].delete(&counter_of("row"));
    world.command(Order::Thaw("row".parse().unwrap())).unwrap();
    world.retire("row");
    world.apply("generators: {row: {kind: counter}}");
    let b = world.serve(0);
    world.one(b, "row");
}
