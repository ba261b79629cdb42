//! Claims keep clear of the holders that a restore has made the store forget.

use sideflake::id::grid::MachineId;

use crate::scripts::{file, pool, reads_lease};
use crate::world::{Cluster, Fate, MINUTE, NEVER, Order, Process, SECOND, World};

/// A sidecar that started after a restore, and the snapshot. The holder that the store forgot has died since.
fn sidecar_on_a_spare() -> (World, Cluster, Process) {
    let mut world = pool("machine_ids: 0-1");
    let first = world.serve(0);
    let early = world.snapshot();
    world.run(30 * SECOND);
    world[first].link.fate = Some(Fate::Refused);
    world.roll_back(&early);
    let a = world.serve(0);
    assert_eq!(world.span_of(a).machine, MachineId(1), "the survivor may still use machine ID 0");
    world.kill(first);
    (world, early, a)
}

#[test]
fn no_claim_rests_on_readings_from_before_a_restore() {
    // With this skew, an old reply does not look like a wrong clock.
    let mut world = pool("{machine_ids: 0-1, lease_duration: 1m, max_clock_skew: 30s}");
    let first = world.serve(0);
    world.terminate(first, SECOND);
    world.run(2 * SECOND);
    // It has read that machine ID 0 is free, and pauses. No call of its fails.
    let a = world.start_sidecar(0, 0);
    let read = world.intercept(a, reads_lease);
    world.run(20);
    world[a].paused_until = NEVER;
    world.land(read, Fate::Answered);
    let snapshot = world.snapshot();
    let b = world.serve(0);
    world.one(b, "flake");
    world[b].link.fate = Some(Fate::Refused);
    world.restore(0, &snapshot, 24 * SECOND);
    world.run(24 * SECOND);
    world[a].paused_until = 0;
    assert_eq!(world.await_span(a).machine, MachineId(1));
}

#[test]
fn a_claim_after_a_doubt_takes_a_spare_machine_id_and_moves_back_down() {
    let (mut world, early, a) = sidecar_on_a_spare();
    for _ in 0..300 {
        world.one(a, "flake");
        world.run(100);
    }
    assert_eq!(world.span_of(a).machine, MachineId(0));
    assert_eq!(world.clusters[0].lease(MachineId(1)).unwrap().holder, None);

    // So the next restore finds the spare empty.
    world[a].link.fate = Some(Fate::Refused);
    world.roll_back(&early);
    let b = world.serve(0);
    assert_eq!(world.span_of(b).machine, MachineId(1));
}

#[test]
fn a_holder_whose_machine_id_is_spare_no_longer_stays_on_it() {
    let (mut world, _, a) = sidecar_on_a_spare();
    world.apply("machine_ids: 0-3");
    // Were it to look for another, a pause could make it claim its own Lease, and then release that as the old one.
    for _ in 0..600 {
        assert_eq!(world.span_of(a).machine, MachineId(1));
        world.run(100);
    }
    assert_eq!(world.clusters[0].lease(MachineId(1)).unwrap().holder.as_deref(), Some(&*a.to_string()));
}

#[test]
fn claims_leave_the_spare_machine_ids_to_the_last() {
    let mut world = pool("machine_ids: 0-7");
    let machines: Vec<_> = (0..8).map(|_| world.serve(0)).collect();
    let is_spare: Vec<_> = machines.into_iter().map(|sidecar| world.span_of(sidecar).machine.0 >= 6).collect();
    assert_eq!(is_spare, [false, false, false, false, false, false, true, true]);
}

#[test]
fn sidecars_wait_when_the_spares_run_out_or_there_are_none() {
    for (machine_ids, spares) in [("0", 0), ("0-3", 1)] {
        let mut world = pool(&format!("{{machine_ids: {machine_ids}, lease_duration: 1m}}"));
        let first = world.serve(0);
        world.terminate(first, SECOND);
        world.run(SECOND);
        let snapshot = world.snapshot();
        for _ in 0..1 + 2 * spares {
            let forgotten = world.serve(0);
            world.run(10 * SECOND);
            world[forgotten].link.fate = Some(Fate::Refused);
        }
        world.roll_back(&snapshot);
        let new = [(); 2].map(|()| world.start_sidecar(0, 0));
        world.run(MINUTE);
        assert_eq!(new.iter().filter(|sidecar| world.sidecar(**sidecar).engine.span().is_some()).count(), spares);
        world.run(30 * SECOND);
        assert_eq!(new.iter().filter(|sidecar| world.sidecar(**sidecar).engine.span().is_some()).count(), 1 + spares);
    }
}

#[test]
fn a_holder_that_a_restore_names_again_does_not_renew() {
    let mut world = pool("machine_ids: 0-1");
    world.start_pulse_pod(0);
    let a = world.serve(0);
    world[a].paused_until = NEVER;
    world.run(10);
    let snapshot = world.snapshot();
    world.run(25 * SECOND);
    let b = world.serve(0);
    assert_eq!(world.span_of(b).machine, MachineId(0));
    world.run(SECOND);
    world[b].link.fate = Some(Fate::Refused);
    world.roll_back(&snapshot);
    world[a].paused_until = 0;
    world.run(2 * SECOND);
    assert_eq!(world.span_of(a).machine, MachineId(1));
}

#[test]
fn lower_machine_ids_cannot_make_a_forgotten_holders_spare() {
    let mut world = pool("machine_ids: 8");
    let forgotten = world.serve(0);
    let snapshot = world.snapshot();
    world.run(10 * SECOND);
    world[forgotten].link.fate = Some(Fate::Refused);
    world.roll_back(&snapshot);
    let lower = Order::Apply(file("machine_ids: 7-8"));
    assert!(world.command(lower.clone()).is_err());
    world.serve(0);
    world.command(lower).unwrap();
}
