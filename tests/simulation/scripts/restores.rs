//! The store is rolled back in place. A round is 2 s here.

use std::time::Duration;

use sideflake::id::grid::MachineId;
use sideflake::record::{Address, Call, Record};
use sideflake::refusal::Code;

use super::{counter_of, pool, reads_lease, writes_counter, writes_lease};
use crate::world::{Cluster, DAY, Fate, MIDNIGHT, MINUTE, NEVER, Process, SECOND, World};

const DOWNTIME: i64 = 11 * SECOND;
/// Machine IDs 0 to 2, and the spare 3.
const FOUR: &str = "machine_ids: 0-3";

fn writes_pulse(call: &Call) -> bool {
    matches!(call, Call::Swap { record: Record::Pulse(_), .. })
}

impl World {
    fn snapshot(&self) -> Cluster {
        assert!(self.clusters[0].pulse().unwrap().holder.is_some(), "the snapshot must name a holder");
        self.clusters[0].clone()
    }

    /// Ends when the store serves again.
    fn roll_back(&mut self, snapshot: &Cluster) {
        self.restore(0, snapshot, DOWNTIME);
        self.run(DOWNTIME);
    }

    /// Takes five values each second.
    fn work(&mut self, sidecar: Process, generator: &str, seconds: i64) {
        for _ in 0..seconds {
            self.ask(sidecar, generator, 5).unwrap();
            self.run(SECOND);
        }
    }

    fn silence(&self) -> Duration {
        self.clusters[0].pulse().unwrap().silence
    }
}

/// A pool whose counters know the rate of `work`.
fn busy_pool(changes: &str, generator: &str) -> (World, Process) {
    let mut world = pool(changes);
    let a = world.serve(0);
    world.work(a, generator, 25);
    (world, a)
}

#[test]
fn a_new_sidecar_repeats_nothing_after_a_restore() {
    for generator in ["row", "code", "order"] {
        let (mut world, a) = busy_pool(
            "{machine_ids: 0-3, generators: {code: {kind: code, length: 5}, order: {kind: dated}}}",
            generator,
        );
        let snapshot = world.snapshot();
        world.work(a, generator, 200);
        world.kill(a);
        world.roll_back(&snapshot);
        let b = world.serve(0);
        world.work(b, generator, 300);
    }
}

#[test]
fn a_survivor_skips_in_place_of_freezing() {
    let (mut world, a) = busy_pool(FOUR, "row");
    let snapshot = world.snapshot();
    world.work(a, "row", 100);
    world.roll_back(&snapshot);
    world.run(3 * SECOND);
    world.work(a, "row", 200);
    assert_eq!(world.counter("row").unwrap().frozen, None);
}

#[test]
fn a_survivor_freezes_a_counter_that_outran_its_skip() {
    let (mut world, a) = busy_pool(FOUR, "row");
    let snapshot = world.snapshot();
    world.ask(a, "row", 10_000).unwrap();
    world.roll_back(&snapshot);
    world.run(3 * SECOND);
    assert_eq!(world.ask(a, "row", 1), Err(Code::CounterFrozen));
}

#[test]
fn one_snapshot_is_restored_twice() {
    let (mut world, mut sidecar) = busy_pool(FOUR, "row");
    let snapshot = world.snapshot();
    for _ in 0..3 {
        world.work(sidecar, "row", 120);
        world.kill(sidecar);
        world.roll_back(&snapshot);
        sidecar = world.serve(0);
    }
    world.work(sidecar, "row", 120);
}

#[test]
fn a_skip_covers_a_block_of_tomorrow_that_was_prefetched() {
    let mut world = pool("{machine_ids: 0-3, generators: {order: {kind: dated, block: 10}}}");
    world.skip_to(MIDNIGHT + DAY - 70 * SECOND);
    let a = world.serve(0);
    let snapshot = world.snapshot();
    world.run(15 * SECOND);
    world[a].link.fate = Some(Fate::Refused);
    world.roll_back(&snapshot);
    // By its slow clock, the sidecar that answers the doubt has no need of tomorrow yet.
    let slow = world.start_sidecar(0, -MINUTE);
    world.run(SECOND);
    world.terminate(slow, SECOND);
    let b = world.serve(0);
    world.run_to(MIDNIGHT + DAY + SECOND);
    assert_eq!(world.one(a, "order").text(), "270102_000000001");
    world.ask(b, "order", 10).unwrap();
}

#[test]
fn a_skip_closes_the_days_that_it_leaves_out() {
    let mut world = pool("generators: {order: {kind: dated, block: 10}}");
    let a = world.serve(0);
    let snapshot = world.snapshot();
    world[a].clock = -2 * DAY;
    world.one(a, "order");
    world.kill(a);
    world.roll_back(&snapshot);
    let b = world.serve(0);
    world[b].clock = -2 * DAY;
    assert_eq!(world.ask(b, "order", 1), Err(Code::ClockBackward));
}

#[test]
fn a_pulse_that_was_made_anew_is_answered_from_its_start() {
    let (mut world, a) = busy_pool(FOUR, "row");
    world[a].paused_until = world.now + 10 * MINUTE;
    world.run(10 * MINUTE + SECOND);
    world.work(a, "row", 40);
    world.clusters[0].delete(&Address::Pulse);
    world.run(3 * SECOND);
    assert_eq!(world.silence(), Duration::ZERO);
    let snapshot = world.snapshot();
    world.work(a, "row", 100);
    world.kill(a);
    world.roll_back(&snapshot);
    let b = world.serve(0);
    world.work(b, "row", 200);
}

#[test]
fn the_holder_neither_rewrites_nor_clears_its_own_stale_beat() {
    for is_terminated in [false, true] {
        let (mut world, a) = busy_pool(FOUR, "row");
        let (snapshot, b) = (world.snapshot(), world.serve(0));
        world.work(b, "row", 100);
        world.kill(b);
        world[a].paused_until = world.now + DOWNTIME;
        world.roll_back(&snapshot);
        if is_terminated {
            world.terminate(a, SECOND);
        }
        world.run(2 * SECOND);
        let c = world.serve(0);
        world.work(c, "row", 200);
    }
}

#[test]
fn a_sidecar_does_not_vouch_for_a_beat_that_it_saw_before_it_was_cut_off() {
    let (mut world, holder) = busy_pool(FOUR, "row");
    let a = world.serve(0);
    let snapshot = world.snapshot();
    world[a].link.fate = Some(Fate::Refused);
    world.work(holder, "row", 100);
    world.kill(holder);
    world.roll_back(&snapshot);
    world[a].link.fate = None;
    world.run(6 * SECOND);
    world.work(a, "row", 200);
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
fn no_reservation_rests_on_readings_from_before_a_restore() {
    // The pause comes after the counter's reading, or between the pulse's and the counter's.
    for has_read_counter in [true, false] {
        let (mut world, b) = busy_pool(FOUR, "row");
        let a = world.start_sidecar(0, 0);
        let read = world.intercept(a, |call| matches!(call, Call::Read(address) if *address == counter_of("row")));
        world.run(50);
        world[a].paused_until = NEVER;
        world.land(read, if has_read_counter { Fate::Answered } else { Fate::Refused });
        let snapshot = world.snapshot();
        world.work(b, "row", 60);
        world.kill(b);
        world.roll_back(&snapshot);
        world[a].paused_until = 0;
        world.run(2 * SECOND);
        world.work(a, "row", 100);
    }
}

#[test]
fn a_vm_whose_clocks_stood_still_during_a_restore_reads_the_pulse_again() {
    let (mut world, b) = busy_pool(FOUR, "row");
    let a = world.serve(0);
    let (snapshot, suspended_at) = (world.snapshot(), world.now);
    world[a].paused_until = NEVER;
    world.work(b, "row", 60);
    world.kill(b);
    world.roll_back(&snapshot);
    world[a].booted += world.now - suspended_at;
    world.set_clock(a, suspended_at);
    world[a].paused_until = 0;
    // More than it holds, so that it reserves before its next round.
    world.ask(a, "row", 1000).unwrap();
}

#[test]
fn a_claim_after_a_doubt_takes_a_spare_machine_id_and_moves_back_down() {
    let mut world = pool("machine_ids: 0-1");
    let first = world.serve(0);
    let early = world.snapshot();
    world.run(30 * SECOND);
    world[first].link.fate = Some(Fate::Refused);
    world.roll_back(&early);
    let a = world.serve(0);
    assert_eq!(world.span_of(a).machine, MachineId(1), "the survivor may still use machine ID 0");
    world.kill(first);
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
    let mut world = pool("machine_ids: 0-1");
    let first = world.serve(0);
    let early = world.snapshot();
    world.run(30 * SECOND);
    world[first].link.fate = Some(Fate::Refused);
    world.roll_back(&early);
    let a = world.serve(0);
    world.kill(first);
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
fn a_holder_that_a_restore_names_again_does_not_renew() {
    let mut world = pool("machine_ids: 0-1");
    let a = world.serve(0);
    world[a].paused_until = NEVER;
    world.run(10);
    let snapshot = world.snapshot();
    world.run(25 * SECOND);
    // The doubt that the pause raised must pass, or the next claim would be a spare.
    let b = world.serve(0);
    world.run_until("a move down", |world| world.span_of(b).machine == MachineId(0));
    world.run(SECOND);
    world[b].link.fate = Some(Fate::Refused);
    world.roll_back(&snapshot);
    world[a].paused_until = 0;
    world.run(2 * SECOND);
    assert_eq!(world.span_of(a).machine, MachineId(1));
}

#[test]
fn a_skip_takes_a_tenth_of_what_is_left_at_most() {
    let mut world = pool("generators: {order: {kind: dated, digits: 4, block: 10}}");
    let a = world.serve(0);
    world.kill(a);
    world.skip_to(world.now + 120 * MINUTE);
    world.serve(0);
    assert!((1000..1100).contains(world.counter("order").unwrap().next.values().next().unwrap()));
    assert_eq!(world.tally.outcomes["skip capped"], 1);
}

#[test]
fn deploys_scaling_to_zero_and_short_jobs_raise_no_doubt() {
    let (mut world, mut old) = busy_pool(FOUR, "row");
    for _ in 0..10 {
        let new = world.serve(0);
        world.terminate(old, SECOND);
        world.work(new, "row", 5);
        old = new;
    }
    // A killed holder is replaced by another sidecar in time.
    let other = world.serve(0);
    world.kill(old);
    world.work(other, "row", 30);
    world.terminate(other, SECOND);
    for events in 0..40 {
        world.run(10 * MINUTE);
        let job = world.start_sidecar(0, 0);
        world.step_into(job, events);
        world.terminate(job, SECOND);
    }
    // Its first beat is still on its way when it ends.
    world.run(10 * MINUTE);
    let job = world.start_sidecar(0, 0);
    let beat = world.intercept(job, writes_pulse);
    world.terminate(job, SECOND);
    world.run(SECOND);
    world.land(beat, Fate::Answered);
    world.run(10 * MINUTE);
    world.serve(0);
    assert_eq!(world.silence(), Duration::ZERO);
    assert!(!world.tally.outcomes.contains_key("counter skipped"));
}

#[test]
fn a_shorter_lease_duration_raises_no_doubt() {
    let mut world = pool("{machine_ids: 0-3, lease_duration: 10m}");
    world.serve(0);
    world.run(40 * SECOND);
    world.apply("lease_duration: 20s");
    world.serve(0);
    assert_eq!(world.silence(), Duration::ZERO);
}

#[test]
fn a_long_outage_costs_one_gap_and_no_wait() {
    let (mut world, a) = busy_pool(FOUR, "row");
    world[a].link.fate = Some(Fate::Refused);
    world.run(10 * MINUTE);
    world[a].link.fate = None;
    let (began, b) = (world.now, world.serve(0));
    assert!(world.now - began < 200, "the start took {} ms", world.now - began);
    world.run(10 * SECOND);
    for sidecar in [a, b] {
        world.one(sidecar, "flake");
        world.work(sidecar, "row", 60);
    }
    assert_eq!(world.tally.outcomes["counter skipped"], 1);
}

#[test]
fn an_idle_sidecar_makes_two_more_calls_a_round_at_most() {
    let mut world = pool("{machine_ids: 0-3, lease_duration: 10m}");
    let a = world.serve(0);
    world.intercept(a, writes_lease);
    world.run(10 * SECOND);
    let before = (world.calls, world.tally.outcomes["Lease renewed"]);
    world.run(60 * MINUTE);
    let (calls, rounds) = (world.calls - before.0, world.tally.outcomes["Lease renewed"] - before.1);
    // Without the pulse: the record, the renewal, the probe and the counter.
    assert!(calls <= (4 + 2) * rounds, "{calls} calls in {rounds} rounds");
}

#[test]
fn a_sidecar_whose_role_leaves_the_pulse_out_serves_without_it() {
    let mut world = pool("");
    let a = world.start_sidecar(0, 0);
    world[a].link.is_pulse_barred = true;
    let reservation = world.intercept(a, writes_counter);
    world.land(reservation, Fate::Answered);
    world.run(MINUTE);
    world.one(a, "flake");
    world.ask(a, "row", 100).unwrap();
    assert_eq!(world.tally.outcomes["pulse left out"], 1);
}

#[test]
fn a_moment_of_refusals_after_a_restore_is_no_leave_to_ignore_the_pulse() {
    let (mut world, b) = busy_pool(FOUR, "row");
    let a = world.serve(0);
    let snapshot = world.snapshot();
    world.work(b, "row", 100);
    world.kill(b);
    world.roll_back(&snapshot);
    world[a].link.is_pulse_barred = true;
    for _ in 0..30 {
        _ = world.ask_within(a, "row", 20, 100);
        world.run(50);
    }
    assert!(!world.tally.outcomes.contains_key("pulse left out"));
}
