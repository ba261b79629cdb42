//! One move: the request, the grant and the import, each interrupted, repeated or given to the wrong cluster.

use sideflake::admin::{AdminError, Export, Remains};
use sideflake::id::grid::MachineId;
use sideflake::pool::PoolFile;
use sideflake::record::{Address, Call, Frozen, Request};
use sideflake::refusal::Code;

use super::applying::at_every_point;
use super::{LEASE, counter_of, file, pool};
use crate::world::{Fate, MINUTE, NEVER, Order, Printed, SECOND, World};

pub const BLUE: usize = 0;
pub const GREEN: usize = 1;
pub const RED: usize = 2;
const OTHER_HALF: &str = "{machine_ids: 1, shard: 1/2}";

pub fn applying(text: &str) -> Order {
    Order::Apply(PoolFile::parse(text).unwrap())
}

pub fn answering(request: &Request, freeze: bool) -> Order {
    Order::ExportFor { request: request.clone(), freeze }
}

pub fn importing(export: &Export) -> Order {
    Order::Import(export.clone())
}

pub fn taking_back(text: Option<&str>, force: bool) -> Order {
    Order::TakeBack { file: text.map(|text| PoolFile::parse(text).unwrap()), force }
}

impl World {
    pub fn must(&mut self, cluster: usize, order: Order) -> Option<Export> {
        let command = self.start_command(cluster, order);
        self.finish(command).unwrap().map(|export| Export::from_json(&export.to_json()).unwrap())
    }

    #[track_caller]
    pub fn must_refuse(&mut self, cluster: usize, order: Order, words: &str) {
        let before = self.clusters[cluster].pool();
        let command = self.start_command(cluster, order);
        let ended = self.finish(command).map(drop);
        assert!(matches!(&ended, Err(AdminError::Unsafe(text)) if text.contains(words)), "{ended:?}");
        assert_eq!(self.clusters[cluster].pool(), before);
    }

    pub fn request_of(&mut self, cluster: usize, own: &str, source_retired: bool) -> Request {
        let (settings, printed) = (PoolFile::parse(own).unwrap(), Printed::default());
        self.must(cluster, Order::Request { settings, source_retired, printed: printed.clone() });
        printed.take().unwrap()
    }

    /// The first two steps.
    pub fn grant(&mut self, source: usize, target: usize, own: &str, freeze: bool, source_retired: bool) -> Export {
        let request = self.request_of(target, own, source_retired);
        self.must(source, answering(&request, freeze)).unwrap()
    }

    /// With a freeze.
    pub fn hand(&mut self, source: usize, target: usize, own: &str, source_retired: bool) -> Export {
        let export = self.grant(source, target, own, true, source_retired);
        self.must(target, importing(&export));
        export
    }

    /// Both stay live: the source in 0/2 and the target in 1/2.
    pub fn split(&mut self, source: usize, target: usize, machine_ids: &str) {
        self.must(source, applying("shard: 0/2"));
        let export = self.grant(source, target, &format!("{{machine_ids: {machine_ids}, shard: 1/2}}"), false, false);
        self.must(target, importing(&export));
    }

    pub fn owned_by(&self, cluster: usize) -> String {
        self.clusters[cluster].pool().unwrap().ownership.owned.to_string()
    }

    pub fn is_frozen(&self, cluster: usize, generator: &str) -> bool {
        self.clusters[cluster].counter(&counter_of(generator)).unwrap().frozen == Some(Frozen::Exported)
    }
}

#[test]
fn a_request_that_is_retried_late_does_not_bring_a_spent_token_back() {
    let mut world = pool("");
    let (settings, printed) = (PoolFile::default(), Printed::default());
    let slow = world.start_command(GREEN, Order::Request { settings, source_retired: false, printed: printed.clone() });
    let first = world.intercept(slow, |call| matches!(call, Call::Swap { .. }));
    world.land(first, Fate::FailedAfterCommit);
    world[slow].paused_until = NEVER;
    let export = world.hand(BLUE, GREEN, "machine_ids: 1", false);
    world[slow].paused_until = 0;
    world.finish(slow).unwrap();
    assert_ne!(printed.take().unwrap().token, export.request.unwrap().token);
}

#[test]
fn a_shard_splits_under_running_sidecars() {
    let mut world = pool("{lease_duration: 10m, generators: {code: {kind: code}, order: {kind: dated}}}");
    let blue = world.serve(0);
    world.ask(blue, "row", 7).unwrap();
    let request = world.request_of(GREEN, OTHER_HALF, false);
    world.must_refuse(BLUE, answering(&request, false), "apply `shard: 0/2` here");

    // Blue still holds blocks of the whole shard, and has not read the new record.
    world.split(BLUE, GREEN, "1");
    let green = world.start_sidecar(GREEN, 0);
    world.run(SECOND);
    for _ in 0..50 {
        for generator in ["flake", "row", "code", "order"] {
            world.ask(blue, generator, 20).unwrap();
            world.ask(green, generator, 20).unwrap();
        }
    }
    assert_eq!([blue, green].map(|sidecar| world.one(sidecar, "row").number() % 2), [0, 1]);
    assert_eq!(world.owned_by(BLUE), "machine_ids 0,2 and up with shard 0/2");
    assert_eq!(world.owned_by(GREEN), "machine_ids 1 with shard 1/2");
}

#[test]
fn a_source_gives_nothing_that_it_uses_or_has_given_or_that_could_not_be_imported() {
    let mut world = pool("");
    world.split(BLUE, GREEN, "1");
    for (own, words) in [
        ("{machine_ids: 0, shard: 1/2}", "still uses machine_ids 0"),
        ("{machine_ids: 2, shard: 2/4}", "still uses shard 0/2"),
        ("{machine_ids: 2, shard: 3/4}", "does not own shard 3/4"),
    ] {
        let request = world.request_of(RED, own, false);
        world.must_refuse(BLUE, answering(&request, false), words);
    }
    for (own, words) in
        [("machine_ids: 1-2", "gave machine_ids 1"), ("{machine_ids: 2, generators: {row: {start: 9}}}", "row.start")]
    {
        let request = world.request_of(RED, own, false);
        world.must_refuse(BLUE, answering(&request, true), words);
    }
    let own = world.request_of(BLUE, "machine_ids: 2", false);
    world.must_refuse(BLUE, answering(&own, true), "this very pool");
    assert!(!world.is_frozen(BLUE, "row"));
}

#[test]
fn an_export_never_promises_a_finer_shard_than_the_source_keeps() {
    let start = || {
        let mut world = pool("generators: {code: {kind: code}}");
        let command = world.start_command(BLUE, applying("shard: 0/2"));
        (world, command)
    };
    at_every_point(start, |mut world, command| {
        world[command].paused_until = NEVER;
        world.run(10);
        let backup = world.must(BLUE, Order::Export { freeze: false }).unwrap();
        assert!(backup.counters.values().all(|counter| backup.record.pool.shard.is_within(counter.shard)));
        let request = world.request_of(GREEN, OTHER_HALF, false);
        let command = world.start_command(BLUE, answering(&request, false));
        assert_eq!(world.finish(command).is_ok(), backup.record.pool.shard.stride() == 2);
    });
}

#[test]
fn no_export_is_made_while_a_counter_lags_in_the_granted_shard() {
    let mut world = pool("");
    let whole = world.clusters[BLUE].get(&counter_of("row")).unwrap().clone();
    world.apply("shard: 0/2");
    world.clusters[BLUE].put(&counter_of("row"), whole);
    let request = world.request_of(GREEN, OTHER_HALF, false);
    let refused = world.command(answering(&request, false));
    assert!(matches!(refused, Err(AdminError::Unsafe(text)) if text.contains("still counts in 0/1")));
    world.apply("{}");
    world.must(BLUE, answering(&request, false));
}

#[test]
fn a_frozen_source_stops_counting_and_the_target_goes_on_above_it() {
    let mut world = pool("");
    let blue = world.serve(0);
    let frozen = world.grant(BLUE, GREEN, "machine_ids: 1", true, false);
    let last = world.one(blue, "row");
    world.must(GREEN, importing(&frozen));
    let green = world.start_sidecar(GREEN, 0);
    world.run(2 * SECOND);
    assert!(world.one(green, "row") > last);
    assert_eq!(world.ask(blue, "row", 1), Err(Code::CounterFrozen));
    world.one(blue, "flake");
}

#[test]
fn an_export_serves_only_the_record_that_asked_for_it() {
    let mut world = pool("");
    let export = world.grant(BLUE, GREEN, "machine_ids: 1", true, false);
    let waiting = world.clusters[GREEN].clone();
    world.must_refuse(RED, importing(&export), "another request");
    world.request_of(RED, "machine_ids: 1", false);
    world.must_refuse(RED, importing(&export), "another request");
    world.clusters[RED].replace_with_copy_of(&waiting);
    world.must_refuse(RED, importing(&export), "another request");
    world.must_refuse(BLUE, importing(&export), "another request");
    world.must_refuse(RED, importing(&Export { request: None, ..export.clone() }), "import --request");

    world.must(GREEN, importing(&export));
    world.clusters[GREEN].put_foreign(&Address::Pool, waiting.get(&Address::Pool).unwrap().clone());
    world.must_refuse(GREEN, importing(&export), "another request");
    world.clusters[GREEN].wipe();
    world.must_refuse(GREEN, importing(&export), "another request");
    world.must_refuse(GREEN, Order::Recover(Remains { export: Some(export), file: None }), "second source");
}

#[test]
fn a_target_waits_for_its_export() {
    let mut world = pool("");
    let export = world.grant(BLUE, GREEN, "machine_ids: 1", true, false);
    let green = world.start_sidecar(GREEN, 0);
    world.must_refuse(GREEN, Order::Apply(file("")), "waits for the export");
    world.run(10 * SECOND);
    assert_eq!(world.ask(green, "flake", 1), Err(Code::StoreUnavailable));
    world.must(GREEN, importing(&export));
    world.await_span(green);
}

#[test]
fn a_move_that_is_killed_anywhere_can_be_run_again() {
    for (step, source_retired) in [(0, false), (1, false), (1, true), (2, false), (2, true)] {
        let own = if source_retired { "" } else { "machine_ids: 1" };
        let start = || {
            let mut world = pool("");
            let blue = world.serve(4 * SECOND);
            world.one(blue, "flake");
            world.one(blue, "row");
            world.terminate(blue, SECOND);
            world.run(SECOND);
            let (settings, printed) = (PoolFile::parse(own).unwrap(), Printed::default());
            let (cluster, order) = match step {
                0 => (GREEN, Order::Request { settings, source_retired, printed }),
                1 => (BLUE, answering(&world.request_of(GREEN, own, source_retired), true)),
                _ => (GREEN, importing(&world.grant(BLUE, GREEN, own, true, source_retired))),
            };
            let command = world.start_command(cluster, order);
            (world, command)
        };
        at_every_point(start, |mut world, command| {
            world.kill(command);
            world.run(10);
            let export = world.hand(BLUE, GREEN, own, source_retired);
            world.must(GREEN, importing(&export));
            assert!(world.is_frozen(BLUE, "row") && world.owned_by(GREEN).ends_with("shard 0/1"));
            let green = world.start_sidecar(GREEN, 0);
            assert!(world.await_span(green).floor >= export.ceiling || !source_retired);
            world.run(SECOND);
            world.one(green, "row");
        });
    }
}

#[test]
fn a_request_that_is_answered_again_takes_nothing_more() {
    let mut world = pool("shard: 0/2");
    let request = world.request_of(GREEN, OTHER_HALF, false);
    let [first, second] = [(); 2].map(|()| world.must(BLUE, answering(&request, false)).unwrap());
    assert_eq!(first.granted(), second.granted());
    world.must(GREEN, importing(&second));
    world.must_refuse(BLUE, answering(&request, true), "answered before");

    // What has come back is no longer a part of that grant.
    world.hand(GREEN, BLUE, "", false);
    world.must_refuse(BLUE, answering(&request, false), "does not own shard 1/2");
    assert!(world.owned_by(BLUE).ends_with("shard 0/1"));
}

#[test]
fn a_target_that_changes_its_mind_gets_both_grants() {
    let mut world = pool("shard: 0/2");
    world.grant(BLUE, GREEN, OTHER_HALF, false, false);
    world.hand(BLUE, GREEN, "{machine_ids: 2, shard: 0/1}", false);
    assert_eq!(world.owned_by(GREEN), "machine_ids 1-2 with shard 0/1");
}

#[test]
fn two_requests_for_one_share_do_not_both_get_it() {
    let start = || {
        let mut world = pool("shard: 0/2");
        let request = world.request_of(GREEN, OTHER_HALF, false);
        let command = world.start_command(BLUE, answering(&request, false));
        (world, command)
    };
    at_every_point(start, |mut world, first| {
        world[first].paused_until = NEVER;
        let request = world.request_of(RED, OTHER_HALF, false);
        let second = world.start_command(BLUE, answering(&request, false));
        let is_second_granted = world.finish(second).is_ok();
        world[first].paused_until = 0;
        assert_ne!(world.finish(first).is_ok(), is_second_granted);
    });
}

#[test]
fn a_source_with_a_holder_is_not_retired_and_a_retired_one_serves_no_more() {
    let mut world = pool("");
    let blue = world.serve(0);
    let request = world.request_of(GREEN, "machine_ids: 1", true);
    world.must_refuse(BLUE, answering(&request, true), "are held");
    world.terminate(blue, SECOND);
    world.run(SECOND);
    world.hand(BLUE, GREEN, "", true);
    let late = world.start_sidecar(BLUE, 0);
    world.run(MINUTE);
    assert!(world.ask(late, "flake", 1).is_err());
    world.must_refuse(BLUE, applying("{}"), "does not own machine_ids 0");
}

#[test]
fn a_sidecar_that_starts_during_a_retirement_holds_the_export_back() {
    let mut world = pool("");
    let request = world.request_of(GREEN, "", true);
    let command = world.start_command(BLUE, answering(&request, true));
    let grant = world.intercept(command, |call| matches!(call, Call::Swap { .. }));
    world.serve(0);
    world.land(grant, Fate::Answered);
    assert!(matches!(world.finish(command), Err(AdminError::Unsafe(text)) if text.contains("are held")));
}

#[test]
fn a_quarantine_in_the_target_outlasts_the_spans_of_a_retired_source() {
    let mut world = pool("lease_duration: 5m");
    let blue = world.serve(0);
    let ceiling = world.span_of(blue).ceiling;
    world.kill(blue);
    world.apply("lease_duration: 2s");
    world.clusters[BLUE].delete(&LEASE);
    world.hand(BLUE, GREEN, "", true);
    world.clusters[GREEN].delete(&LEASE);
    let green = world.start_sidecar(GREEN, 0);
    assert!(world.await_span(green).floor >= ceiling);
}

#[test]
fn the_grant_of_a_lost_target_comes_back_only_by_force_and_repeats_nothing() {
    let mut world = pool("");
    world.hand(BLUE, GREEN, "machine_ids: 1", false);
    let green = world.start_sidecar(GREEN, 4 * SECOND);
    let ceiling = world.await_span(green).ceiling;
    world.run(SECOND);
    let last = world.one(green, "row");
    world.kill(green);
    world.clusters[GREEN].wipe();

    let all = Some("{machine_ids: 1, shard: 0/1}");
    world.must_refuse(BLUE, taking_back(all, false), "--force");
    world.must(BLUE, taking_back(all, true));
    world.apply("{machine_ids: 0-1, generators: {later: {kind: counter}}}");
    assert_eq!((world.counter("row").unwrap().frozen, world.counter("later")), (Some(Frozen::Lost), None));
    assert!(world.clusters[BLUE].lease(MachineId(1)).unwrap().ceiling >= Some(ceiling));
    world.must(BLUE, Order::AdvanceTo("row".parse().unwrap(), None, last.number() + 1));
    let blue = world.serve(0);
    world.one(blue, "row");
}

#[test]
fn a_freeze_with_no_request_keeps_the_shard() {
    let mut world = pool("");
    world.must(BLUE, Order::Export { freeze: true });
    assert!(world.is_frozen(BLUE, "row"));
    world.must(BLUE, taking_back(None, false));
    assert_eq!(world.counter("row").unwrap().frozen, None);
    world.must(BLUE, Order::Export { freeze: true });
    world.hand(BLUE, GREEN, "machine_ids: 1", false);
    world.must_refuse(BLUE, taking_back(None, false), "--force");
}
