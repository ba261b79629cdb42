//! The pool file's rules on safe changes.

use sideflake::admin::AdminError;
use sideflake::id::grid::MachineId;
use sideflake::pool::PoolFile;

use super::pool;
use crate::world::{Order, World};

fn try_apply(world: &mut World, text: &str) -> Result<(), AdminError> {
    world.command(Order::Apply(PoolFile::parse(text).unwrap()))
}

fn generator(settings: &str) -> String {
    format!("generators: {{it: {{{settings}}}}}")
}

#[test]
fn a_generator_in_service_keeps_its_definition() {
    for (before, after) in [
        ("kind: snowflake, epoch: 2024-01-01T00:00:00Z", "epoch: 2025-01-01T00:00:00Z"),
        ("kind: counter", "kind: counter, store: redis"),
        ("kind: counter", "kind: code"),
        ("kind: counter", "prefix: '1'"),
    ] {
        let mut world = pool(&generator(before));
        assert!(matches!(try_apply(&mut world, &generator(after)), Err(AdminError::Unsafe(_))), "{after}");
    }
}

#[test]
fn a_successor_can_repeat_no_id_of_the_retired_generator() {
    for (before, after) in [
        ("kind: snowflake, epoch: 2024-01-01T00:00:00Z", "kind: snowflake, epoch: 2025-01-01T00:00:00Z"),
        ("kind: counter", "kind: counter, prefix: '1'"),
        // Their IDs differ, but the name's counter would be left behind, and could later be taken up again.
        ("kind: counter, prefix: a", "kind: counter, prefix: b, store: redis"),
        ("kind: code, length: 7", "kind: code, length: 6"),
    ] {
        let mut world = pool(&generator(before));
        world.command(Order::Retire("it".parse().unwrap())).unwrap();
        assert!(matches!(try_apply(&mut world, &generator(after)), Err(AdminError::Unsafe(_))), "{after}");
    }
}

#[test]
fn a_name_remembers_all_its_definitions() {
    let mut world = pool(&generator("kind: counter, prefix: a"));
    for (next, is_safe) in [("kind: counter, prefix: b", true), ("kind: counter, prefix: a1", false)] {
        world.command(Order::Retire("it".parse().unwrap())).unwrap();
        assert_eq!(try_apply(&mut world, &generator(next)).is_ok(), is_safe, "{next}");
    }
}

#[test]
fn a_shard_only_gets_finer() {
    let mut world = pool("shard: 0/2");
    assert!(matches!(try_apply(&mut world, "shard: 0/1"), Err(AdminError::Unsafe(_))));
}

#[test]
fn a_machine_id_stays_in_the_pool_and_must_fit_every_layout() {
    let mut world = pool("machine_ids: 0-40");
    world.apply("machine_ids: 0-3");
    assert!(world.clusters[0].pool().unwrap().pool.machine_ids.contains(MachineId(40)));
    let narrow = generator("kind: snowflake, layout: {time_bits: 41, machine_bits: 5, sequence_bits: 8, tick: 1ms}");
    assert!(try_apply(&mut world, &format!("machine_ids: 0-3\n{narrow}")).is_err());
}
