//! Deleted Leases: quarantine, and taking back.

use sideflake::id::grid::MachineId;
use sideflake::record::{Address, Lease};
use sideflake::refusal::Code;
use sideflake::time::UnixMs;

use super::{LEASE, claimed_through_a_faster_server, pool, reads_lease, writes_lease};
use crate::world::{Fate, MINUTE, NEVER, Process, SECOND, World};

/// Stops the holder where it is, deletes its Lease and gives the ceiling that was lost.
fn delete_under(world: &mut World, holder: Process) -> UnixMs {
    world[holder].paused_until = NEVER;
    world.run(10);
    let ceiling = world.lease().unwrap().ceiling.unwrap();
    world.clusters[0].delete(&LEASE);
    ceiling
}

#[test]
fn running_pods_do_not_stop_when_all_leases_are_deleted() {
    let mut world = pool("machine_ids: 0-3");
    let running = [world.serve(0), world.serve(0), world.serve(0)];
    let spans = running.map(|sidecar| world.span_of(sidecar));
    (0..4).for_each(|machine| drop(world.clusters[0].delete(&Address::Lease(MachineId(machine)))));
    let (deleted_at, newcomer) = (world.now, world.start_sidecar(0, 0));
    for _ in 0..600 {
        world.run(100);
        running.into_iter().for_each(|sidecar| _ = world.one(sidecar, "flake"));
    }
    for (sidecar, before) in running.into_iter().zip(spans) {
        let after = world.span_of(sidecar);
        assert_eq!((after.machine, after.floor), (before.machine, before.floor));
    }
    assert!(world.span_of(newcomer).floor.0 >= deleted_at + 24 * SECOND);
}

#[test]
fn a_retried_release_neither_creates_nor_frees_a_lease() {
    let mut world = pool("");
    let a = world.serve(0);
    world.one(a, "flake");
    world.terminate(a, MINUTE);
    let release = world.intercept(a, writes_lease);
    world.land(release, Fate::ReplyLost);
    world[a].paused_until = NEVER;
    let b = world.serve(0);
    world.one(b, "flake");
    let ceiling = delete_under(&mut world, b);

    world[a].paused_until = 0;
    world.run_until("the release to end", |world| !world.is_running(a));
    assert_eq!(world.lease(), None);
    let c = world.start_sidecar(0, 0);
    assert!(world.await_span(c).floor >= ceiling);
}

#[test]
fn a_slow_server_cannot_give_a_span_back_to_the_holder_before() {
    for lowers_skew in [false, true] {
        let (mut world, a, span, b) = claimed_through_a_faster_server();
        if lowers_skew {
            world.apply("max_clock_skew: 1s");
        }
        delete_under(&mut world, b);

        world[a].paused_until = 0;
        world.run(SECOND);
        assert!(world.now < span.ceiling.0, "the slow server still shows the span as live");
        assert_eq!(world.lease().unwrap().holder, None);
        assert_eq!(world.span_of(a), span);
    }
}

#[test]
fn a_quarantine_uses_a_duration_that_grew_after_the_round_began() {
    let mut world = pool("");
    let (a, b) = (world.serve(0), world.start_sidecar(0, 0));
    let read = world.intercept(b, reads_lease);
    world.apply("lease_duration: 5m");
    world.run(2 * SECOND);
    let ceiling = delete_under(&mut world, a);
    assert!(ceiling.0 > world.now + 4 * MINUTE);
    world.land(read, Fate::Answered);
    assert!(world.await_span(b).floor >= ceiling);
}

#[test]
fn a_recreation_that_lands_late_says_nothing_of_the_time() {
    let mut world = pool("");
    world.clusters[0].delete(&LEASE);
    let c = world.start_sidecar(0, 0);
    let recreation = world.intercept(c, writes_lease);
    world[c].paused_until = NEVER;
    let b = world.serve(0);
    world.run(MINUTE);
    world.one(b, "flake");
    let ceiling = delete_under(&mut world, b);

    world.land(recreation, Fate::Answered);
    assert_eq!(world.lease(), Some(Lease::default()));
    world[c].paused_until = 0;
    assert!(world.await_span(c).floor >= ceiling);
}

#[test]
fn a_sidecar_that_has_claimed_another_machine_id_takes_nothing_back() {
    let mut world = pool("");
    let a = world.serve(0);
    world.apply("machine_ids: 0-1");
    let ceiling = world.span_of(a).ceiling;
    world.clusters[0].delete(&LEASE);
    world.run_until("the loss", |world| {
        let now = world.clocks_of(a);
        !world.sidecar(a).engine.pool_gauges(now).is_lease_held
    });
    world[a].link.barred = Some(MachineId(0));
    world.run_until("another claim", |world| world.span_of(a).machine == MachineId(1));

    world[a].link.barred = None;
    world.run_until("a quarantine", |world| world.lease().is_some_and(|lease| lease.ceiling.is_some()));
    assert!(world.now + 5 * SECOND < ceiling.0, "it was early enough to take the Lease back");
    assert_eq!(world.lease().unwrap().holder, None);
    assert_eq!(world.span_of(a).machine, MachineId(1));
}

#[test]
fn a_quarantine_outlasts_settings_that_were_lowered() {
    for lowered in ["lease_duration: 2s", "max_clock_skew: 1s"] {
        let mut world = pool("");
        world.network.servers = [5 * SECOND; 3];
        let a = world.serve(5 * SECOND);
        world[a].paused_until = NEVER;
        world.apply(lowered);
        let ceiling = delete_under(&mut world, a);
        world.network.servers = [0; 3];
        let b = world.start_sidecar(0, 0);
        world.run(100);
        assert!(world.lease().unwrap().ceiling >= Some(ceiling));
        assert!(world.await_span(b).floor >= ceiling);
    }
}

#[test]
fn no_quarantine_is_reckoned_from_a_store_time_that_the_own_clock_disputes() {
    let mut world = pool("");
    world.clusters[0].delete(&LEASE);
    world.network.servers = [-MINUTE; 3];
    let a = world.start_sidecar(0, 0);
    world.run(10 * SECOND);
    assert_eq!(world.lease(), Some(Lease::default()));
    assert_eq!(world.ask(a, "flake", 1), Err(Code::NoLease));
}
