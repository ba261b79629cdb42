//! Copies and wipes, and `recover`, killed or overtaken at every point.

use sideflake::admin::{AdminError, Export, Remains};
use sideflake::record::{Address, Frozen, Record};
use sideflake::refusal::Code;

use super::applying::at_every_point;
use super::moves::answering;
use super::{LEASE, counter_of, file, pool};
use crate::world::{Cluster, MINUTE, NEVER, Order, Process, SECOND, World};

const WITH_CODE: &str = "generators: {code: {kind: code, length: 6, block: 10}}";
const SKEW: i64 = 5 * SECOND;

impl World {
    fn export_from(&mut self, cluster: usize) -> Export {
        let command = self.start_command(cluster, Order::Export { freeze: false });
        self.finish(command).unwrap().unwrap()
    }

    fn take_of_each(&mut self, sidecar: Process) {
        for generator in ["flake", "row", "code"] {
            self.ask_within(sidecar, generator, 300, SECOND).unwrap();
        }
    }

    /// So that the last IDs lie above all that the counters had reserved before.
    fn use_up_stock(&mut self, sidecar: Process) {
        for generator in ["row", "code"] {
            self.use_up(sidecar, generator, 300).unwrap();
        }
    }

    fn mend_row(&mut self) {
        let row = "row".parse().unwrap();
        let highest = self.ledger.book(&row).highest[&None];
        self.command(Order::AdvanceTo(row, None, highest + 1)).unwrap();
    }

    fn is_refused(&mut self, order: Order, words: &str) -> bool {
        matches!(self.command(order), Err(AdminError::Unsafe(text)) if text.contains(words))
    }

    /// The ledger fails the test if this repeats anything.
    fn go_on_after_recovery(&mut self) {
        let began = self.now;
        let sidecar = self.serve(-SKEW + SECOND);
        assert!(self.now - began < 3 * SKEW + 5 * SECOND, "machine IDs waited for {} ms", self.now - began);
        self.run(2 * SKEW);
        assert_eq!(self.ask_within(sidecar, "row", 1, SECOND), Err(Code::CounterFrozen));
        self.mend_row();
        self.run(10 * SECOND);
        self.take_of_each(sidecar);
    }
}

/// A pool that has gone on since its backup and its export, and whose sidecar, with a fast clock, has stopped.
fn outdated_backups() -> (World, Cluster, Export) {
    let mut world = pool(WITH_CODE);
    let sidecar = world.serve(SKEW - SECOND);
    world.take_of_each(sidecar);
    let (objects, export) = (world.clusters[0].clone(), world.export_from(0));
    world.run(MINUTE);
    world.take_of_each(sidecar);
    world.use_up_stock(sidecar);
    world.stop_all_sidecars(0);
    (world, objects, export)
}

fn copied() -> (World, Remains) {
    let (mut world, objects, _) = outdated_backups();
    world.clusters[0].replace_with_copy_of(&objects);
    (world, Remains::default())
}

fn wiped() -> (World, Remains) {
    let (mut world, _, export) = outdated_backups();
    world.clusters[0].wipe();
    (world, Remains { export: Some(export), file: None })
}

fn erase_incarnation(cluster: &mut Cluster, address: &Address) {
    let mut fields = cluster.get(address).unwrap().to_fields();
    fields.remove("incarnation").unwrap();
    cluster.put(address, Record::from_fields(address, &fields).unwrap());
}

/// As 0.1.0's commands and sidecars leave a pool.
fn copied_after_an_old_writer() -> (World, Remains) {
    let (mut world, remains) = copied();
    erase_incarnation(&mut world.clusters[0], &Address::Pool);
    erase_incarnation(&mut world.clusters[0], &counter_of("row"));
    (world, remains)
}

#[test]
fn a_live_clone_issues_nothing_and_no_command_changes_it() {
    let mut world = pool(WITH_CODE);
    let backup = world.clusters[0].clone();
    let source = world.serve(0);
    world.take_of_each(source);
    world.clusters[1].replace_with_copy_of(&backup);
    let request = world.request_of(2, "machine_ids: 1", false);
    let advance = Order::AdvanceTo("row".parse().unwrap(), None, 0);
    let asking = Order::Request { settings: file(""), source_retired: false, printed: Default::default() };
    for order in [Order::Apply(file("")), advance, Order::Export { freeze: true }, answering(&request, true), asking] {
        world.must_refuse(1, order, "sideflake recover");
    }

    let clone = world.start_sidecar(1, 0);
    world.run(MINUTE);
    for generator in ["flake", "row", "code"] {
        assert!(world.ask_within(clone, generator, 1, SECOND).is_err());
    }
}

#[test]
fn a_killed_first_apply_leaves_no_pool_whose_copy_would_serve() {
    let start = || {
        let mut world = World::new(1, true);
        let command = world.start_command(0, Order::Apply(file("")));
        (world, command)
    };
    at_every_point(start, |mut world, command| {
        world.kill(command);
        world.run(SECOND);
        let backup = world.clusters[0].clone();
        world.clusters[1].replace_with_copy_of(&backup);
        let [_, clone] = [0, 1].map(|cluster| world.start_sidecar(cluster, 0));
        world.run(SECOND);
        assert!(world.ask(clone, "flake", 1).is_err());
    });
}

#[test]
fn records_without_an_incarnation_adopt_theirs_at_the_next_apply_or_reservation() {
    let mut world = pool("");
    erase_incarnation(&mut world.clusters[0], &Address::Pool);
    erase_incarnation(&mut world.clusters[0], &counter_of("row"));
    world.apply("{}");
    assert!(world.clusters[0].pool().unwrap().incarnation.is_some());
    erase_incarnation(&mut world.clusters[0], &counter_of("row"));
    world.serve(0);
    assert!(world.counter("row").unwrap().incarnation.is_some());
}

#[test]
fn a_counter_that_comes_back_alone_is_lost_until_it_is_mended() {
    let (mut world, objects, _) = outdated_backups();
    let row = counter_of("row");
    world.clusters[0].delete(&row);
    world.clusters[0].put(&row, objects.get(&row).unwrap().clone());
    assert!(world.is_refused(Order::Export { freeze: false }, "sideflake advance row"));
    let sidecar = world.serve(0);
    assert_eq!(world.ask(sidecar, "row", 1), Err(Code::CounterFrozen));
    // This rewrites the counter.
    world.apply("shard: 0/2");
    world.run(10 * SECOND);
    assert_eq!(world.ask(sidecar, "row", 1), Err(Code::CounterFrozen));
    world.mend_row();
    world.run(10 * SECOND);
    world.take_of_each(sidecar);
}

#[test]
fn a_copy_whose_record_an_old_apply_rewrote_is_known_by_its_counters() {
    assert!(copied_after_an_old_writer().0.is_refused(Order::Apply(file("")), "sideflake recover"));
}

fn recovering(damaged: fn() -> (World, Remains)) -> (World, Process) {
    let (mut world, remains) = damaged();
    let command = world.start_command(0, Order::Recover(remains));
    (world, command)
}

#[test]
fn a_killed_recover_can_be_run_again() {
    for damaged in [copied, wiped, copied_after_an_old_writer] {
        let remains = damaged().1;
        at_every_point(
            || recovering(damaged),
            |mut world, command| {
                world.kill(command);
                world.command(Order::Recover(remains.clone())).unwrap();
                world.go_on_after_recovery();
            },
        );
    }
}

#[test]
fn a_killed_recover_lets_no_sidecar_repeat_an_id() {
    for damaged in [copied, wiped] {
        at_every_point(
            || recovering(damaged),
            |mut world, command| {
                world.kill(command);
                let sidecar = world.start_sidecar(0, 0);
                world.run(SECOND);
                _ = world.ask_within(sidecar, "code", 300, SECOND);
                assert!(world.ask_within(sidecar, "row", 1, SECOND).is_err());
            },
        );
    }
}

#[test]
fn a_recover_that_was_overtaken_leaves_the_pool_running() {
    for damaged in [copied, wiped] {
        let remains = damaged().1;
        at_every_point(
            || recovering(damaged),
            |mut world, first| {
                world[first].paused_until = NEVER;
                world.command(Order::Recover(remains.clone())).unwrap();
                world.go_on_after_recovery();
                world[first].paused_until = 0;
                _ = world.finish(first);
                assert_eq!(world.counter("row").unwrap().frozen, None);
                assert!(world.lease().unwrap().holder.is_some());
            },
        );
    }
}

#[test]
fn recover_changes_nothing_in_a_sound_pool() {
    let (mut world, _, export) = outdated_backups();
    // The stopped sidecar's last write may still be on its way.
    world.run(SECOND);
    let records = |world: &World| {
        let cluster = &world.clusters[0];
        Vec::from_iter(cluster.addresses().map(|address| cluster.get(address).cloned()))
    };
    let before = records(&world);
    let remains = Remains { export: Some(export), file: Some(file("machine_ids: 0-3")) };
    world.command(Order::Recover(remains)).unwrap();
    world.command(Order::RecoverWithoutKey(Remains::default())).unwrap();
    assert_eq!(records(&world), before);
}

#[test]
fn a_record_is_recovered_under_a_running_sidecar() {
    for is_put_back in [false, true] {
        let mut world = pool(WITH_CODE);
        let sidecar = world.serve(0);
        let record = world.clusters[0].delete(&Address::Pool).unwrap();
        if is_put_back {
            world.clusters[0].put(&Address::Pool, record);
        }
        world.command(Order::Recover(Remains { export: None, file: Some(file(WITH_CODE)) })).unwrap();
        for _ in 0..10 {
            world.run(5 * SECOND);
            world.take_of_each(sidecar);
        }
    }
}

#[test]
fn beside_running_sidecars_a_machine_id_waits_for_a_whole_span() {
    let mut world = pool(&format!("{{machine_ids: 0-1, {WITH_CODE}}}"));
    let export = world.export_from(0);
    let (_, paused) = (world.serve(0), world.serve(0));
    world[paused].paused_until = NEVER;
    world.clusters[0].wipe();
    world.run(3 * SECOND);
    world.command(Order::Recover(Remains { export: Some(export), file: None })).unwrap();
    let span = world.span_of(paused);
    assert!(world.clusters[0].lease(span.machine).unwrap().ceiling >= Some(span.ceiling));
}

#[test]
fn a_generator_that_the_export_lacks_does_not_start_over() {
    let (mut world, remains) = wiped();
    world.command(Order::Recover(remains)).unwrap();
    world.apply("{}");
    world.apply("generators: {later: {kind: counter}}");
    assert_eq!(world.counter("later"), None);
    world.apply("generators: {new: {kind: counter}}");
    assert!(world.counter("new").is_some());
}

#[test]
fn a_counter_that_a_killed_apply_made_after_a_wipe_is_not_trusted() {
    let (mut world, remains) = wiped();
    world.command(Order::Apply(file(WITH_CODE))).unwrap();
    assert!(world.is_refused(Order::Recover(remains.clone()), "another key"));
    world.clusters[0].delete(&Address::Pool);
    assert!(world.is_refused(Order::Recover(remains.clone()), "another key"));
    world.clusters[0].delete(&Address::Key);
    world.command(Order::Recover(remains)).unwrap();
    assert_eq!(world.counter("row").unwrap().frozen, Some(Frozen::Lost));
    world.go_on_after_recovery();
}

#[test]
fn no_code_is_made_with_a_new_key_wherever_recover_is_killed() {
    let remains = || Remains { export: None, file: Some(file(WITH_CODE)) };
    for lost in [&[Address::Key][..], &[Address::Key, Address::Pool, LEASE, counter_of("row"), counter_of("code")]] {
        let start = || {
            let mut world = pool(WITH_CODE);
            lost.iter().for_each(|address| drop(world.clusters[0].delete(address)));
            assert!(world.is_refused(Order::Recover(remains()), "--new-key"));
            let command = world.start_command(0, Order::RecoverWithoutKey(remains()));
            (world, command)
        };
        at_every_point(start, |mut world, command| {
            world.kill(command);
            world.run(SECOND);
            world
                .command(Order::Recover(remains()))
                .or_else(|_| world.command(Order::RecoverWithoutKey(remains())))
                .unwrap();
            assert!(!world.clusters[0].pool().unwrap().pool.generators.contains_key("code"));
            assert!(world.is_refused(Order::Apply(file(WITH_CODE)), "key is lost"));
            world.apply("generators: {longer: {kind: code, length: 7}}");
        });
    }
}

#[test]
fn what_a_lost_key_could_write_stays_barred_after_a_move() {
    let defining = |name: &str, settings: &str| Order::Apply(file(&format!("generators: {{{name}: {{{settings}}}}}")));
    let mut world = pool("generators: {pin: {kind: code, alphabet: digits, length: 7}}");
    world.must(0, Order::Retire("pin".parse().unwrap()));
    world.must(0, defining("pin", "kind: code, alphabet: digits, length: 9"));
    world.clusters[0].delete(&Address::Key);
    world.must(0, Order::RecoverWithoutKey(Remains::default()));
    let request = world.request_of(1, "{machine_ids: 1, generators: {other: {kind: code, length: 9}}}", false);
    world.must_refuse(0, answering(&request, true), "key is lost");
    world.hand(0, 1, "machine_ids: 1", false);
    world.must_refuse(1, defining("other", "kind: code, alphabet: digits, length: 6, check: true"), "key is lost");
    world.must_refuse(1, defining("pin", "kind: counter"), "key is lost");
}

#[test]
fn an_export_steps_over_a_silence_that_its_counters_have_not_answered() {
    for is_doubt_raised in [false, true] {
        let mut world = pool(WITH_CODE);
        let sidecar = world.serve(0);
        world.take_of_each(sidecar);
        let snapshot = world.clusters[0].clone();
        world.run(10 * SECOND);
        world.use_up_stock(sidecar);
        world.stop_all_sidecars(0);
        world.restore(0, &snapshot, 11 * SECOND);
        world.run(11 * SECOND);
        if is_doubt_raised {
            let sidecar = world.start_sidecar_for(0, 0, Some(&["flake"]));
            world.run(3 * SECOND);
            world.terminate(sidecar, SECOND);
            world.run(SECOND);
            assert_eq!(world.counter("row"), snapshot.counter(&counter_of("row")).cloned());
        }
        world.hand(0, 1, "machine_ids: 1", false);
        let target = world.start_sidecar(1, 0);
        world.run(SECOND);
        world.take_of_each(target);
    }
}

#[test]
fn a_code_with_no_room_for_a_billion_stays_frozen() {
    let mut world = pool("generators: {pin: {kind: code, alphabet: digits, length: 6}, code: {kind: code, length: 5}}");
    let export = world.export_from(0);
    world.clusters[0].wipe();
    world.command(Order::Recover(Remains { export: Some(export), file: None })).unwrap();
    assert_eq!(["pin", "code"].map(|name| world.counter(name).unwrap().frozen), [Some(Frozen::Lost); 2]);
}
