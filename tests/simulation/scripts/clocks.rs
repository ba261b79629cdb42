//! A sidecar's own clock goes back or jumps forward.

use std::collections::BTreeSet;

use sideflake::refusal::Code;

use super::pool;
use crate::world::{Fate, MINUTE, SECOND};

#[test]
fn a_refusal_with_the_clock_set_back_changes_nothing() {
    let mut world = pool("");
    let a = world.serve(0);
    world.run(SECOND);
    let time = world.now;
    let mut ids = world.ask(a, "flake", 3).unwrap();
    world.set_clock(a, time - 600);
    assert_eq!(world.ask(a, "flake", 1), Err(Code::ClockBackward));
    world.one(a, "row");
    world.set_clock(a, time);
    ids.extend(world.ask(a, "flake", 3).unwrap());
    assert_eq!(BTreeSet::from_iter(ids).len(), 6);
}

#[test]
fn a_step_back_of_half_a_second_is_waited_out() {
    let mut world = pool("");
    let a = world.serve(0);
    world.one(a, "flake");
    world[a].clock = -501;
    assert_eq!(world.ask(a, "flake", 1), Err(Code::ClockBackward));
    world[a].clock = -500;
    let asked = world.now;
    world.one(a, "flake");
    assert_eq!(world.now - asked, 500);
    assert_eq!(world.tally.outcomes["step back noticed"], 1);
}

#[test]
fn a_forward_jump_is_refused_until_the_clock_returns() {
    let mut world = pool("{lease_duration: 10m, generators: {order: {kind: dated}}}");
    let a = world.serve(0);
    world[a].clock = MINUTE;
    for _ in 0..3 {
        assert_eq!(world.ask(a, "flake", 1), Err(Code::ClockAhead));
        assert_eq!(world.ask(a, "order", 1), Err(Code::ClockAhead));
        world.one(a, "row");
        world.run(MINUTE);
    }
    world[a].link.fate = Some(Fate::Refused);
    world[a].clock = 0;
    world.one(a, "flake");
    world.one(a, "order");
}

#[test]
fn a_forward_jump_within_the_skew_needs_no_store() {
    let mut world = pool("");
    let a = world.serve(0);
    world[a].link.fate = Some(Fate::Refused);
    world[a].clock = 5 * SECOND;
    world.one(a, "flake");
}

#[test]
fn a_resumed_vm_asks_the_store_at_once_and_serves_the_same_request() {
    let mut world = pool("lease_duration: 10m");
    let a = world.serve(0);
    world[a].booted += 30 * SECOND;
    world.skip_to(world.now + 30 * SECOND);
    let asked = world.now;
    world.one(a, "flake");
    assert!(world.now > asked, "it waited for the store's time");
    assert_eq!(world.tally.outcomes["forward jump noticed"], 1);
}

#[test]
fn a_clock_that_disagrees_with_the_store_claims_nothing() {
    for clock in [-MINUTE, MINUTE] {
        let mut world = pool("");
        let a = world.start_sidecar(0, clock);
        world.run(10 * SECOND);
        assert_eq!(world.lease().unwrap().holder, None);
        assert!(world.sidecar(a).engine.trouble().unwrap().refusal.detail.contains("max_clock_skew"));
        world.one(a, "row");
        world[a].clock = 0;
        world.run(3 * SECOND);
        world.one(a, "flake");
    }
}

#[test]
fn a_store_clock_that_is_ahead_lengthens_a_span_by_the_skew_at_most() {
    let mut world = pool("");
    let a = world.serve(0);
    world.network.servers = [12 * SECOND; 3];
    world.run(10 * SECOND);
    let left = world.span_of(a).ceiling.0 - world.now;
    assert!((20 * SECOND..=25 * SECOND).contains(&left), "{left} ms are left");
}
