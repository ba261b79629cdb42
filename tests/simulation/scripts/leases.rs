//! Claiming, renewing, losing and releasing a machine ID.

use std::collections::BTreeSet;

use sideflake::id::grid::MachineId;
use sideflake::record::{Address, Lease};
use sideflake::refusal::Code;
use sideflake::time::UnixMs;

use super::{claimed_through_a_faster_server, guarded_pool, pool, reads_lease, writes_lease};
use crate::world::{Fate, MINUTE, NEVER, SECOND, YEAR};

#[test]
fn a_holder_that_is_cut_off_or_stopped_stays_below_its_successor() {
    for is_stopped in [false, true] {
        let mut world = pool("");
        let a = world.serve(0);
        let mut ids = [vec![world.one(a, "flake")], Vec::new()];
        world[a].link.fate = Some(Fate::Dropped);
        world[a].paused_until = if is_stopped { world.now + 30 * SECOND } else { 0 };
        let b = world.start_sidecar(0, 0);
        for _ in 0..400 {
            world.run(100);
            for (sidecar, ids) in [a, b].into_iter().zip(&mut ids) {
                if world[sidecar].paused_until <= world.now {
                    ids.extend(world.ask_within(sidecar, "flake", 2, 0).unwrap_or_default());
                }
            }
        }
        assert!(ids[0].last().unwrap() < ids[1].first().unwrap());
        assert_eq!(world.ask(a, "flake", 1), Err(Code::NoLease));
    }
}

#[test]
fn fifty_sidecars_that_start_at_once_get_fifty_machine_ids() {
    let mut world = pool("{machine_ids: 0-49, lease_duration: 10m}");
    let sidecars: Vec<_> = (0..50).map(|_| world.start_sidecar(0, 0)).collect();
    world.run(SECOND);
    let machines: BTreeSet<_> = sidecars.into_iter().map(|sidecar| world.span_of(sidecar).machine).collect();
    assert_eq!(machines.len(), 50);
}

#[test]
fn four_machine_ids_outlast_a_hundred_replacements() {
    let mut world = pool("machine_ids: 0-3");
    let objects = world.clusters[0].addresses().count();
    for round in 0..100 {
        let sidecar = world.serve(0);
        world.one(sidecar, "flake");
        if round % 2 == 0 { world.kill(sidecar) } else { world.terminate(sidecar, SECOND) }
    }
    assert_eq!(world.clusters[0].addresses().count(), objects + 1, "only the pulse is new");
}

#[test]
fn a_sidecar_says_that_the_pool_is_full_and_starts_when_a_machine_id_frees() {
    let mut world = pool("machine_ids: 0-1");
    let (a, _, c) = (world.serve(0), world.serve(0), world.start_sidecar(0, 0));
    world.run(MINUTE);
    assert_eq!(world.ask(c, "flake", 1), Err(Code::NoLease));
    assert!(world.sidecar(c).engine.trouble().unwrap().refusal.detail.contains("the pool is full"));
    world.one(a, "flake");
    world.terminate(a, SECOND);
    world.run(3 * SECOND);
    world.one(c, "flake");
}

#[test]
fn a_successor_that_is_a_second_behind_stays_above_the_old_ceiling() {
    let mut world = guarded_pool("");
    let a = world.serve(0);
    world[a].link.fate = Some(Fate::Refused);
    world.run(100);
    let ceiling = world.span_of(a).ceiling;
    world.run_to(ceiling.0);
    let last = world.one(a, "flake");
    world.kill(a);
    let b = world.start_sidecar(0, -SECOND);
    assert_eq!(world.await_span(b).floor, ceiling);
    assert!(world.one(b, "flake") > last);
    world.set_clock(b, ceiling.0 - SECOND);
    assert_eq!(world.ask(b, "flake", 1), Err(Code::ClockBackward));
}

#[test]
fn a_fast_clock_alone_frees_no_lease() {
    for (own_lead, store_lead) in [(4 * SECOND, 0), (0, 4 * SECOND)] {
        let mut world = pool("");
        let a = world.serve(0);
        world[a].link.fate = Some(Fate::Refused);
        world.network.servers = [store_lead; 3];
        let (ceiling, b) = (world.span_of(a).ceiling, world.start_sidecar(0, own_lead));
        world.await_span(b);
        assert!(world.now > ceiling.0, "it claimed while one clock was still inside the old span");
    }
}

#[test]
fn a_holder_that_slept_through_another_one_does_not_renew() {
    let mut world = pool("");
    let a = world.serve(0);
    world.one(a, "flake");
    let (old_span, b) = (world.span_of(a), world.start_sidecar(0, 0));
    world[a].paused_until = NEVER;
    world.await_span(b);
    world.one(b, "flake");
    let time_of_b = world.now;
    world.terminate(b, SECOND);
    world.run(100);
    assert_eq!(world.lease().unwrap().holder, None);

    world[a].paused_until = 0;
    world.set_clock(a, time_of_b - 3 * SECOND);
    world.run_until("a change of span", |world| world.span_of(a) != old_span);
    assert_eq!(world.span_of(a).floor, UnixMs(time_of_b), "it has claimed anew");
}

#[test]
fn a_lease_that_names_another_holder_ends_the_span() {
    let mut world = pool("");
    let a = world.serve(0);
    world[a].paused_until = NEVER;
    let time = world.now;
    world.serve(0);
    world[a].paused_until = 0;
    world.set_clock(a, time);
    world.run(2 * SECOND);
    assert_eq!(world.ask(a, "flake", 1), Err(Code::NoLease));
}

#[test]
fn a_slower_api_server_does_not_lower_the_ceiling() {
    let mut world = pool("");
    world.network.servers = [5 * SECOND; 3];
    let a = world.serve(0);
    let ceiling = world.span_of(a).ceiling;
    world.network.servers = [0; 3];
    let renewal = world.intercept(a, writes_lease);
    world.land(renewal, Fate::Answered);
    assert_eq!(world.lease().unwrap().ceiling, Some(ceiling));
}

#[test]
fn one_date_that_is_a_year_ahead_reserves_nothing_there() {
    // In a renewal the time comes with the pool record, and in a claim with the Lease.
    for is_claim in [false, true] {
        let mut world = pool("");
        let a = if is_claim { world.start_sidecar(0, 0) } else { world.serve(0) };
        let read = world.intercept(a, |call| match is_claim {
            true => reads_lease(call),
            false => *call.address() == Address::Pool,
        });
        world.network.servers = [YEAR; 3];
        world.land(read, Fate::Answered);
        world.network.servers = [0; 3];
        world.run(SECOND);
        assert!(world.lease().unwrap().ceiling <= Some(UnixMs(world.now + 25 * SECOND)));
        world.one(a, "flake");
    }
}

#[test]
fn a_ceiling_counts_only_once_a_reply_shows_it() {
    for fate in [Fate::Dropped, Fate::ReplyLost, Fate::Late(SECOND)] {
        let mut world = pool("lease_duration: 10m");
        let a = world.serve(0);
        let (span, renewal) = (world.span_of(a), world.intercept(a, writes_lease));
        world.land(renewal, fate);
        world[a].link.fate = Some(Fate::Refused);
        world.run(10 * SECOND);
        assert_eq!(world.span_of(a), span);
        world[a].link.fate = None;
        world.run(11 * SECOND);
        assert!(world.span_of(a).ceiling > span.ceiling);
    }
}

#[test]
fn a_claim_whose_reply_was_lost_is_found_again() {
    let mut world = pool("lease_duration: 10m");
    let a = world.start_sidecar(0, 0);
    let claim = world.intercept(a, writes_lease);
    world.land(claim, Fate::FailedAfterCommit);
    world.run(SECOND);
    world.one(a, "flake");
}

#[test]
fn release_leaves_an_unconfirmed_claim_alone() {
    let mut world = pool("");
    let a = world.start_sidecar(0, 0);
    let claim = world.intercept(a, writes_lease);
    world.land(claim, Fate::ReplyLost);
    let claimed = world.lease();
    world.terminate(a, SECOND);
    world.run(SECOND);
    assert_eq!(world.lease(), claimed);
}

#[test]
fn release_covers_the_highest_tick_of_any_generator() {
    let mut world = pool("generators: {object: {kind: objectid}}");
    let a = world.serve(0);
    world.run(3 * SECOND);
    let end_of_second = world.now / SECOND * SECOND + 999;
    world.one(a, "object");
    world[a].clock = -2 * SECOND;
    world.one(a, "flake");
    world.terminate(a, SECOND);
    assert_eq!(world.ask(a, "flake", 1), Err(Code::NoLease));
    world.run(100);
    assert_eq!(world.lease(), Some(Lease::unheld(UnixMs(end_of_second))));
}

#[test]
fn an_idle_holder_releases_no_lower_than_its_floor() {
    let mut world = pool("");
    let a = world.serve(0);
    let floor = world.span_of(a).floor;
    world.terminate(a, SECOND);
    world.run(100);
    assert_eq!(world.lease(), Some(Lease::unheld(floor)));
}

#[test]
fn a_sidecar_whose_role_shrinks_moves_to_another_machine_id_with_no_refusal() {
    let mut world = pool("");
    let a = world.serve(0);
    world.apply("machine_ids: 0-1");
    world[a].link.barred = Some(MachineId(0));
    for _ in 0..300 {
        world.run(100);
        world.one(a, "flake");
    }
    assert_eq!(world.span_of(a).machine, MachineId(1));
}

#[test]
fn a_holder_does_not_renew_a_lease_that_another_has_claimed_and_released() {
    let (mut world, a, span, b) = claimed_through_a_faster_server();
    world.terminate(b, SECOND);
    world.run(100);

    // By its slow server, its span is still live.
    world[a].paused_until = 0;
    world.run(SECOND);
    assert_eq!(world.span_of(a), span);
}
