//! The pulse raises a doubt after each restore, none in ordinary life, and costs little.

use std::time::Duration;

use sideflake::record::{Address, Call, Record};
use sideflake::refusal::Code;

use super::{DOWNTIME, FOUR, TAKEOVER, busy_pool};
use crate::scripts::{guarded_pool, pool, writes_lease};
use crate::world::{DAY, Fate, MINUTE, NEVER, SECOND, World, YEAR};

const DEFAULTS: &str = "{machine_ids: 0-3, lease_duration: 10m, max_clock_skew: 30s}";

fn reads_pulse(call: &Call) -> bool {
    matches!(call, Call::Read(Address::Pulse))
}

fn writes_pulse(call: &Call) -> bool {
    matches!(call, Call::Swap { record: Record::Pulse(_), .. })
}

impl World {
    fn outage(&mut self, length: i64, fate: Fate) {
        (self.network.down_until, self.network.outage) = (self.now + length, fate);
        self.run(length);
    }
}

#[test]
fn an_outage_of_any_length_costs_nothing() {
    for (settings, fate) in [FOUR, DEFAULTS].into_iter().flat_map(|it| [(it, Fate::Refused), (it, Fate::Dropped)]) {
        let mut world = guarded_pool(settings);
        world.serve(0);
        for length in (1..12).map(|step| step * step * step * 377) {
            world.outage(length, fate);
            let newcomer = world.serve(0);
            world.run(10 * SECOND);
            world.one(newcomer, "row");
            world.terminate(newcomer, SECOND);
        }
        assert_eq!(world.silence(), Duration::ZERO);
    }
}

#[test]
fn the_holder_vouches_for_a_beat_whose_reply_was_lost() {
    let mut world = pool(FOUR);
    let pod = world.start_pulse_pod(0);
    world.run(3 * SECOND);
    let beat = world.intercept(pod, writes_pulse);
    world.land(beat, Fate::ReplyLost);
    world.outage(MINUTE, Fate::Refused);
    world.serve(0);
    assert_eq!(world.silence(), Duration::ZERO);
}

#[test]
fn a_failed_call_restarts_the_wait_for_the_holder() {
    let mut world = pool(FOUR);
    let pod = world.start_pulse_pod(0);
    world.run(SECOND);
    world[pod].paused_until = world.now + 22 * SECOND;
    world.run(10 * SECOND);
    world.start_sidecar(0, 0);
    world.run(5 * SECOND);
    world.outage(3 * SECOND, Fate::Refused);
    world.run(10 * SECOND);
    assert_eq!(world.silence(), Duration::ZERO);
}

#[test]
fn a_cluster_that_was_paused_as_a_whole_waits_for_the_holder_again() {
    let mut world = pool(FOUR);
    let pod = world.start_pulse_pod(0);
    world.run(SECOND);
    world[pod].paused_until = world.now + DAY + 13 * SECOND;
    world.run(10 * SECOND);
    world.start_sidecar(0, 0);
    world.run(SECOND);
    world.skip_to(world.now + DAY);
    world.run(10 * SECOND);
    assert_eq!(world.silence(), Duration::ZERO);
}

#[test]
fn deploys_and_the_loss_of_every_app_raise_no_doubt() {
    for settings in [FOUR, DEFAULTS] {
        let mut world = pool(settings);
        let mut old = world.serve(0);
        // With no pulse pod, the apps pass the pulse on among themselves.
        for pause in (0..12).map(|step| 10 * SECOND + step * 1300) {
            let new = world.serve(0);
            world.terminate(old, SECOND);
            world.run(pause * if settings == FOUR { 1 } else { 10 });
            old = new;
        }
        let mut pod = world.start_pulse_pod(0);
        world.run(100);
        world.kill(old);
        for _ in 0..3 {
            world.outage(5 * MINUTE, Fate::Refused);
            world.run(10 * SECOND);
            let new = world.start_pulse_pod(0);
            world.run(100);
            world.terminate(std::mem::replace(&mut pod, new), SECOND);
        }
        world.serve(0);
        assert_eq!(world.silence(), Duration::ZERO);
    }
}

#[test]
fn two_pulse_pods_do_not_fight() {
    let mut world = guarded_pool(FOUR);
    let second = world.start_pulse_pod(0);
    for _ in 0..20 {
        world.run(700);
        assert_eq!(world.holder_of(world.clusters[0].pulse().unwrap()), Some(second));
    }
}

#[test]
fn a_snapshot_from_just_after_the_holders_exit_raises_a_doubt() {
    let (mut world, holder) = busy_pool(FOUR, "row");
    let other = world.serve(0);
    world.terminate(holder, SECOND);
    world.run(100);
    let snapshot = world.snapshot();
    world.lose_work(other, "row", 100, &snapshot);
    let next = world.take_over();
    world.work(next, "row", 200);
}

#[test]
fn the_holder_does_not_vouch_for_an_older_beat_of_its_own() {
    for is_pulse_made_anew in [false, true] {
        let (mut world, a) = busy_pool(FOUR, "row");
        let (snapshot, b) = (world.snapshot(), world.serve(0));
        if is_pulse_made_anew {
            world.clusters[0].delete(&Address::Pulse);
            world[b].link.is_pulse_barred = true;
            world.run(3 * SECOND);
            world[b].link.is_pulse_barred = false;
            world.run(2 * SECOND);
        }
        world.work(b, "row", 100);
        world.kill(b);
        world[a].paused_until = world.now + DOWNTIME;
        world.roll_back(&snapshot);
        world.run(2 * SECOND);
        let c = world.take_over();
        world.work(c, "row", 200);
    }
}

/// Outside the guarantee: to its holder, the pulse is just as an outage would have left it.
#[test]
fn a_snapshot_of_the_holders_last_beat_raises_no_doubt_and_a_survivor_freezes_what_it_lost() {
    let mut world = guarded_pool(FOUR);
    let a = world.serve(0);
    let snapshot = world.snapshot();
    world.ask(a, "row", 1000).unwrap();
    assert_eq!(world.clusters[0].pulse(), snapshot.pulse());
    world.roll_back(&snapshot);
    world.run(TAKEOVER);
    assert_eq!(world.silence(), Duration::ZERO);
    let newcomer = world.serve(0);
    for sidecar in [a, newcomer] {
        assert_eq!(world.ask(sidecar, "row", 1), Err(Code::CounterFrozen));
    }
}

#[test]
fn a_survivor_notices_a_young_snapshot_and_all_survivors_make_one_doubt() {
    let mut world = guarded_pool(DEFAULTS);
    let (a, b) = (world.serve(0), world.serve(0));
    let snapshot = world.snapshot();
    world.run(70 * SECOND);
    world.roll_back(&snapshot);
    world.run(2 * MINUTE);
    assert_eq!(world.silence(), Duration::from_mins(3), "a doubt counts as three rounds at least");
    [a, b].into_iter().for_each(|sidecar| drop(world.ask(sidecar, "row", 1000).unwrap()));
}

#[test]
fn a_sidecar_does_not_vouch_for_a_beat_that_it_saw_before_it_was_cut_off() {
    let (mut world, holder) = busy_pool(FOUR, "row");
    let a = world.serve(0);
    let snapshot = world.snapshot();
    world[a].link.fate = Some(Fate::Refused);
    world.lose_work(holder, "row", 100, &snapshot);
    world[a].link.fate = None;
    world.try_to_work(a, "row", TAKEOVER);
    world.work(a, "row", 200);
}

#[test]
fn a_vm_whose_clocks_stood_still_during_a_restore_reads_the_pulse_again() {
    let (mut world, b) = busy_pool(FOUR, "row");
    let a = world.serve(0);
    let (snapshot, suspended_at) = (world.snapshot(), world.now);
    world[a].paused_until = NEVER;
    world.lose_work(b, "row", 60, &snapshot);
    world[a].booted += world.now - suspended_at;
    world.set_clock(a, suspended_at);
    world[a].paused_until = 0;
    // More than it holds, so that it would reserve before its next round.
    assert_eq!(world.ask(a, "row", 1000), Err(Code::StoreUnavailable));
}

#[test]
fn no_beat_rests_on_a_reading_from_before_a_restore() {
    let (mut world, holder) = busy_pool(FOUR, "row");
    let pod = world.start_pulse_pod(0);
    let read = world.intercept(pod, reads_pulse);
    world[pod].paused_until = NEVER;
    world.land(read, Fate::Answered);
    let snapshot = world.snapshot();
    world.lose_work(holder, "row", 60, &snapshot);
    world[pod].paused_until = 0;
    world.run(3 * SECOND);
    let next = world.take_over();
    world.work(next, "row", 100);
}

#[test]
fn one_wrong_date_leaves_nothing_that_lasts() {
    for (is_holder, offset) in [(true, YEAR), (true, -YEAR), (false, YEAR), (false, -YEAR)] {
        let (mut world, holder) = busy_pool(FOUR, "row");
        let other = world.serve(0);
        let misled = if is_holder { holder } else { other };
        let read = world.intercept(misled, reads_pulse);
        world.network.servers = [offset; 3];
        world.land(read, Fate::Answered);
        world.network.servers = [0; 3];
        world.run(4 * SECOND);
        assert_eq!(world.silence(), Duration::ZERO);

        let snapshot = world.snapshot();
        world.kill(holder);
        world.lose_work(other, "row", 60, &snapshot);
        let next = world.take_over();
        world.work(next, "row", 100);
    }
}

#[test]
fn a_store_clock_that_is_far_off_neither_raises_a_doubt_nor_hides_one() {
    for offset in [YEAR, -YEAR] {
        let (mut world, a) = busy_pool(FOUR, "row");
        let snapshot = world.snapshot();
        world.lose_work(a, "row", 60, &snapshot);
        world.network.servers = [offset; 3];
        let b = world.start_sidecar(0, 0);
        world.try_to_work(b, "row", MINUTE);
        assert_eq!(world.silence(), Duration::ZERO);
        world.network.servers = [0; 3];
        world.try_to_work(b, "row", TAKEOVER);
        world.work(b, "row", 100);
    }
}

#[test]
fn a_doubt_that_is_dated_in_the_future_is_rewritten() {
    let mut world = guarded_pool("");
    let mut pulse = world.clusters[0].pulse().unwrap().clone();
    pulse.doubted = Some(pulse.beat + Duration::from_hours(9000));
    world.clusters[0].put(&Address::Pulse, Record::Pulse(pulse));
    world.serve(0);
}

#[test]
fn a_shorter_lease_duration_raises_no_doubt() {
    let mut world = pool(DEFAULTS);
    let holder = world.serve(0);
    world[holder].paused_until = world.now + 17 * SECOND;
    world.apply("lease_duration: 20s");
    world.run(7 * SECOND);
    world.serve(0);
    assert_eq!(world.silence(), Duration::ZERO);
}

#[test]
fn an_idle_sidecar_that_does_not_hold_the_pulse_reads_it_once_a_round() {
    let mut world = guarded_pool(DEFAULTS);
    let a = world.serve(0);
    world.intercept(a, writes_lease);
    world.run(10 * SECOND);
    let count = |world: &World| (world[a].answers, world.tally.outcomes["Lease renewed"]);
    let before = count(&world);
    world.run(60 * MINUTE);
    let (calls, rounds) = (count(&world).0 - before.0, count(&world).1 - before.1);
    // The record, the renewal, the probe, the counter and the pulse.
    assert!(calls <= 5 * rounds + 5, "{calls} calls in {rounds} rounds");
}

#[test]
fn a_sidecar_that_may_not_use_the_pulse_only_renews() {
    let mut world = guarded_pool(FOUR);
    let (a, b) = (world.serve(0), world.start_sidecar(0, 0));
    [a, b].into_iter().for_each(|sidecar| world[sidecar].link.is_pulse_barred = true);
    world.run(MINUTE);
    world.one(a, "flake");
    assert_eq!(world.ask(a, "row", 100), Err(Code::StoreUnavailable));
    assert_eq!((world.ask(b, "flake", 1), world.ask(b, "row", 1)), (Err(Code::NoLease), Err(Code::StoreUnavailable)));
}

#[test]
fn a_sidecar_that_sleeps_while_it_waits_for_the_holder_waits_again() {
    for (is_in_call, sleep) in [(false, 4500), (true, 7000)] {
        let mut world = pool("");
        let holder = world.start_pulse_pod(0);
        world.run(SECOND);
        world[holder].paused_until = NEVER;
        world.run(10 * SECOND);
        let waiter = world.start_pulse_pod(0);
        world.run(5 * SECOND);
        let read = world.intercept(waiter, reads_pulse);
        world.land(read, Fate::Answered);
        if !is_in_call {
            world.run(20);
        }
        world[waiter].paused_until = world.now + sleep;
        world[holder].paused_until = world.now + sleep + 2 * SECOND;
        world.run(sleep + 5 * SECOND);
        assert_eq!(world.silence(), Duration::ZERO);
    }
}

#[test]
fn a_pool_that_ignores_restores_sleeps_for_free_and_is_guarded_again_with_no_doubt() {
    let (mut world, a) = busy_pool("", "row");
    world.apply("restores: ignore");
    world.terminate(a, SECOND);
    world.skip_to(world.now + DAY);
    let pulse = world.clusters[0].pulse().cloned();
    let b = world.serve(0);
    assert!(world.one(b, "row").number() < 1000);
    assert_eq!(world.clusters[0].pulse(), pulse.as_ref());

    world.apply("restores: guard");
    world.run(TAKEOVER);
    assert_eq!(world.holder_of(world.clusters[0].pulse().unwrap()), Some(b));
    assert_eq!(world.silence(), Duration::ZERO);
}

#[test]
fn a_reading_from_before_a_restore_is_stale_even_if_a_slower_server_answers_now() {
    let (mut world, b) = busy_pool(FOUR, "row");
    let (a, snapshot) = (world.serve(0), world.snapshot());
    world.network.servers = [4 * SECOND; 3];
    world.work(b, "row", 20);
    (world.network.servers, world[a].link.is_pulse_barred) = ([0; 3], true);
    world.lose_work(b, "row", 0, &snapshot);
    for _ in 0..8 {
        assert_eq!(world.ask_within(a, "row", 1000, 0), Err(Code::StoreUnavailable));
        world.run(250);
    }
}

#[test]
fn a_holder_that_has_found_the_pulse_deleted_still_knows_its_last_beat() {
    let (mut world, a) = busy_pool(FOUR, "row");
    let snapshot = world.snapshot();
    world.run(5 * SECOND);
    world.intercept(a, reads_pulse);
    world.clusters[0].delete(&Address::Pulse);
    world.intercept(a, writes_pulse);
    world.roll_back(&snapshot);
    world.run(TAKEOVER);
    assert!(!world.silence().is_zero());
}
