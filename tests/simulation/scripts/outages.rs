//! The store is out of reach.

use rand::RngExt;
use sideflake::refusal::Code;

use super::{pool, writes_lease};
use crate::world::{Fate, MINUTE, Millis, SECOND, World};

const OUTAGES: [Fate; 3] = [Fate::Refused, Fate::Dropped, Fate::Forbidden];

/// The outage begins at the worst moment, just as a renewal is sent.
#[test]
fn an_outage_of_nine_tenths_of_the_duration_refuses_nothing() {
    for duration in [40 * SECOND, 10 * MINUTE] {
        let mut world = pool(&format!("{{lease_duration: {duration}ms, generators: {{code: {{kind: code}}}}}}"));
        let a = world.serve(0);
        world.trace = None;
        let serve_steadily = |world: &mut World, length: Millis| {
            let end = world.now + length;
            while world.now < end {
                let answers = ["flake", "code"].map(|generator| world.ask(a, generator, 1).map(drop));
                assert_eq!(answers, [Ok(()); 2], "{} ms before the end, {:?}", end - world.now, world[a].link);
                world.run((duration / 400).min(end - world.now));
            }
        };
        for fate in OUTAGES.repeat(10) {
            let warm_up = world.rng.random_range(duration / 5..duration / 2);
            serve_steadily(&mut world, warm_up);
            let renewal = world.intercept(a, writes_lease);
            let left = world.span_of(a).ceiling.0 - world.now;
            assert!(left >= duration * 9 / 10 + SECOND, "no time for a call that hangs: {left} ms are left");
            world[a].link.fate = Some(fate);
            world.land(renewal, fate);
            serve_steadily(&mut world, duration * 9 / 10);
            world[a].link.fate = None;
            // Across the old ceiling, with a request in every 10 ms.
            let ceiling = world.span_of(a).ceiling;
            while world.span_of(a).ceiling == ceiling {
                assert!(world.ask(a, "flake", 1).is_ok(), "{fate:?} with a duration of {duration} ms");
                world.run(10);
            }
        }
    }
}

#[test]
fn a_longer_outage_refuses_cleanly_and_heals_with_no_restart() {
    for fate in OUTAGES {
        let mut world = pool("");
        let a = world.serve(0);
        world[a].link.fate = Some(fate);
        world.run(MINUTE);
        assert_eq!(world.ask(a, "flake", 1), Err(Code::NoLease));
        assert_eq!(world.ask(a, "row", 1000), Err(Code::StoreUnavailable));
        world[a].link.fate = None;
        world.run(10 * SECOND);
        world.one(a, "flake");
        world.ask(a, "row", 1000).unwrap();
    }
}

#[test]
fn store_calls_do_not_grow_with_the_traffic() {
    let calls_with = |requests: Millis| {
        let mut world = pool("");
        let a = world.serve(0);
        (world[a].link.fate, world.trace) = (Some(Fate::Refused), None);
        world.run(30 * SECOND);
        let before = world.calls;
        for _ in 0..requests {
            assert!(world.ask(a, "flake", 1).is_err() && world.ask(a, "row", 100).is_err());
            world.run(50 * SECOND / requests);
        }
        world.calls - before
    };
    assert!(calls_with(5000) < calls_with(1) * 5 / 4);
}

#[test]
fn a_store_that_answers_every_swap_with_a_conflict_is_backed_off_from_and_named() {
    let mut world = pool("");
    let a = world.serve(0);
    (world[a].link.fate, world.trace) = (Some(Fate::Conflicted), None);
    world.ask(a, "row", 10).unwrap();
    let before = world.calls;
    world.run(MINUTE);
    assert!(world.calls - before < 500, "{} calls in a minute", world.calls - before);
    assert!(world.sidecar(a).engine.trouble().is_some_and(|trouble| trouble.refusal.detail.contains("conflict")));
    assert_eq!(world.ask(a, "row", 1000), Err(Code::StoreUnavailable));

    world[a].link.fate = None;
    world.run(10 * SECOND);
    world.one(a, "flake");
    world.ask(a, "row", 1000).unwrap();
}
