//! What a sidecar costs the store and the pool: at its start, while it waits, and over a short life.

use sideflake::id::grid::MachineId;
use sideflake::record::{Address, Lease, Record};
use sideflake::refusal::Code;
use sideflake::time::UnixMs;

use super::{counter_of, pool};
use crate::world::{Fate, MINUTE, SECOND, World};

const DEFAULTS: &str = "{machine_ids: 0-63, lease_duration: 10m, generators: {code: {kind: code}, row: {block: 100}}}";

fn holders(world: &World) -> usize {
    (0..64).filter(|id| world.clusters[0].lease(MachineId(*id)).is_some_and(|lease| lease.holder.is_some())).count()
}

#[test]
fn a_pod_takes_only_what_it_names_until_it_asks_for_more() {
    let mut world = pool(DEFAULTS);
    let a = world.start_sidecar_for(0, 0, Some(&["code"]));
    world.run(2 * MINUTE);
    assert_eq!((holders(&world), world.counter("row").unwrap().used), (0, false));
    assert!(world.counter("code").unwrap().used);
    assert_eq!(world.one(a, "row").number(), 1);
    world.one(a, "flake");
    assert_eq!(holders(&world), 1);
}

#[test]
fn a_pod_without_a_machine_id_follows_the_record() {
    let mut world = pool("");
    let a = world.start_sidecar_for(0, 0, Some(&["row"]));
    world.run(SECOND);
    world.clusters[0].delete(&counter_of("row"));
    world.run(3 * SECOND);
    assert_eq!(world.ask(a, "row", 1), Err(Code::CounterFrozen));
}

#[test]
fn a_new_generator_is_served_at_once_and_unknown_names_cost_one_reading() {
    let mut world = pool(DEFAULTS);
    world.apply("restores: ignore");
    let a = world.serve(0);
    world.apply("generators: {fresh: {kind: counter}}");
    assert_eq!(world.one(a, "fresh").number(), 1);
    world.run(5 * SECOND);
    let before = world.calls;
    for _ in 0..1000 {
        assert_eq!(world.ask(a, "typo", 1), Err(Code::UnknownGenerator));
        world.run(1);
    }
    assert_eq!(world.calls - before, 1);
}

#[test]
fn a_batch_that_timed_out_is_ready_when_it_comes_again() {
    let mut world = pool(DEFAULTS);
    let a = world.serve(0);
    world.run(20 * SECOND);
    world[a].link.fate = Some(Fate::Slow(1500));
    let served_at = (1..=15).find(|_| {
        let answer = world.ask(a, "row", 200);
        world.run(SECOND);
        answer.is_ok()
    });
    assert!(served_at.is_some_and(|tries| tries <= 4), "{served_at:?}");
}

#[test]
fn an_idle_sidecar_holds_ten_seconds_of_the_pace() {
    let mut world = pool(DEFAULTS);
    let a = world.serve(0);
    world[a].link.fate = Some(Fate::Refused);
    world.ask(a, "code", 10_000).unwrap();
}

#[test]
fn jobs_use_little_more_than_they_issue() {
    for (batch, pause) in [(100, 0), (1, 0), (1, 300)] {
        let mut world = pool(
            "{machine_ids: 0-3, lease_duration: 10m, generators: {pin: {kind: code, alphabet: digits, length: 6}}}",
        );
        let mut first = None;
        for _ in 0..20 {
            let job = world.serve(0);
            first = first.or(world.counter("pin").map(|counter| counter.next[&None] - 100));
            for _ in 0..100 / batch {
                world.ask(job, "pin", batch).unwrap();
                world.run(pause);
            }
            world.run(100);
            world.terminate(job, SECOND);
            world.run(2 * SECOND);
        }
        let used = world.counter("pin").unwrap().next[&None] - first.unwrap();
        assert!(used <= 4 * 20 * 100, "{used} for batches of {batch}");
    }
}

#[test]
fn a_waiting_sidecar_reads_only_leases_that_can_be_free_and_takes_its_time() {
    for are_held in [false, true] {
        let mut world = pool("{machine_ids: 0-63, lease_duration: 10m}");
        let ceiling = Some(UnixMs(world.now + 9 * MINUTE));
        for machine in (1..64).map(MachineId) {
            let lease = Lease { holder: are_held.then(|| "another".into()), ceiling };
            world.clusters[0].put(&Address::Lease(machine), Record::Lease(lease));
        }
        let (holder, waiter) = (world.serve(0), world.start_sidecar(0, 0));
        world.run(2 * SECOND);
        let before = world.calls;
        world.run(MINUTE);
        let most = if are_held { 5 * 60 } else { 3 * 60 };
        assert!(world.calls - before <= most, "{} calls", world.calls - before);
        world.terminate(holder, SECOND);
        let released = world.now;
        world.await_span(waiter);
        assert!(world.now - released < if are_held { 40 * SECOND } else { 4 * SECOND });
    }
}

#[test]
fn many_counters_are_started_with_few_races_and_one_reading_of_the_key() {
    let generators: Vec<_> = (0..98).map(|number| format!("c{number}: {{kind: code}}")).collect();
    let mut world =
        pool(&format!("{{machine_ids: 0-63, lease_duration: 10m, generators: {{{}}}}}", generators.join(",")));
    let (before, sidecars) = (world.calls, [(); 20].map(|()| world.start_sidecar(0, 0)));
    world.trace = None;
    world.run(20 * SECOND);
    assert!(world.calls - before <= 20 * 450, "{} calls each", (world.calls - before) / 20);
    for sidecar in sidecars {
        world[sidecar].link.fate = Some(Fate::Refused);
        (0..98).for_each(|number| _ = world.one(sidecar, &format!("c{number}")));
    }
}
