//! What must outlast a move: later `apply`s on both sides, further moves, moves back and replayed exports.

use sideflake::admin::Remains;
use sideflake::id::grid::MachineId;
use sideflake::record::{Address, Call, Frozen, Lease, PoolRecord, Record};
use sideflake::time::UnixMs;

use super::applying::at_every_point;
use super::moves::{BLUE, GREEN, RED, answering, applying, importing, taking_back};
use super::{LEASE, counter_of, file, pool};
use crate::world::{Fate, NEVER, Order, Process, SECOND, World, YEAR};

const LATER: &str = "generators: {later: {kind: counter}}";

const FREEZE: Order = Order::Export { freeze: true };

impl World {
    fn ceiling_in(&self, cluster: usize) -> UnixMs {
        self.clusters[cluster].lease(MachineId(0)).unwrap().ceiling.unwrap()
    }

    /// As if machine ID 0 had been used there while all clocks were a year ahead.
    fn use_far_ahead(&mut self, cluster: usize) -> UnixMs {
        let ceiling = UnixMs(self.now + YEAR);
        self.clusters[cluster].put(&LEASE, Record::Lease(Lease::unheld(ceiling)));
        ceiling
    }

    fn edit_record(&mut self, cluster: usize, edit: impl FnOnce(&mut PoolRecord)) {
        let mut record = PoolRecord::clone(&self.clusters[cluster].pool().unwrap());
        edit(&mut record);
        self.clusters[cluster].put(&Address::Pool, Record::Pool(record.into()));
    }
}

/// Wherever the command pauses for `meanwhile`, blue's counter ends up `frozen`.
fn overtake(start: impl Fn() -> (World, Process), frozen: Option<Frozen>, meanwhile: impl Fn(&mut World)) {
    at_every_point(start, |mut world, first| {
        world[first].paused_until = NEVER;
        meanwhile(&mut world);
        world[first].paused_until = 0;
        _ = world.finish(first);
        assert_eq!(world.counter("row").unwrap().frozen, frozen);
    });
}

#[test]
fn a_machine_id_that_is_added_after_its_source_retired_repeats_nothing() {
    let mut world = pool("");
    let blue = world.serve(4 * SECOND);
    world.split(BLUE, GREEN, "1");
    world.start_sidecar(GREEN, 0);
    let last = world.one(blue, "flake");
    world.terminate(blue, SECOND);
    world.run(SECOND);
    world.hand(BLUE, GREEN, "", true);
    world.must(GREEN, applying("machine_ids: 0-1"));
    let green = world.start_sidecar(GREEN, 0);
    assert_eq!(world.await_span(green).machine, MachineId(0));
    assert!(world.one(green, "flake") > last);
}

#[test]
fn a_freed_ceiling_passes_through_a_cluster_that_never_listed_the_machine_id() {
    let mut world = pool("");
    let ceiling = world.use_far_ahead(BLUE);
    world.hand(BLUE, GREEN, "machine_ids: 1", true);
    world.grant(GREEN, RED, "machine_ids: 0,3", true, false);
    world.hand(GREEN, RED, "machine_ids: 2", false);
    world.must(RED, applying("machine_ids: 0,3"));
    assert_eq!(world.ceiling_in(RED), ceiling);
    assert_eq!(world.clusters[RED].lease(MachineId(3)), Some(&Lease::UNUSED));

    world.clusters[RED].delete(&LEASE);
    world.must(RED, applying(""));
    assert_eq!(world.ceiling_in(RED), ceiling, "the quarantine");
}

#[test]
fn a_move_back_raises_a_lease_that_still_names_a_dead_holder() {
    let mut world = pool("");
    let blue = world.serve(0);
    world.kill(blue);
    world.run(30 * SECOND);
    world.hand(BLUE, GREEN, "", true);
    let ceiling = world.use_far_ahead(GREEN);
    world.hand(GREEN, BLUE, "", true);
    assert_eq!(world.ceiling_in(BLUE), ceiling);
}

#[test]
fn a_retired_cluster_does_not_get_back_machine_ids_that_another_took_over() {
    let mut world = pool("");
    world.hand(BLUE, GREEN, "machine_ids: 0-1", true);
    world.hand(GREEN, RED, "machine_ids: 2", false);
    let request = world.request_of(BLUE, "", false);
    world.must_refuse(RED, answering(&request, true), "does not own machine_ids 0");
    world.must_refuse(GREEN, answering(&request, true), "still uses machine_ids 0");
}

#[test]
fn each_cluster_applies_only_what_it_owns() {
    let mut world = pool("");
    world.split(BLUE, GREEN, "1");
    world.must_refuse(BLUE, applying("machine_ids: 0-1"), "it gave machine_ids 1 with shard 1/2 to a target");
    world.must_refuse(GREEN, applying("machine_ids: 1-2"), "does not own machine_ids 2");
    let more = world.grant(BLUE, GREEN, "machine_ids: 1-2", false, false);
    world.must(GREEN, importing(&more));
    world.must_refuse(BLUE, applying("machine_ids: 2"), "does not own machine_ids 2");
    world.must(BLUE, applying("machine_ids: 3"));
}

#[test]
fn an_import_checks_what_the_target_is_about_to_use() {
    let mut world = World::new(1, true);
    world.apply("{machine_ids: 0, generators: {flake: {kind: snowflake}}}");
    let first = world.grant(BLUE, GREEN, "machine_ids: 1", false, false);
    world.must(GREEN, importing(&first));
    let request = world.request_of(GREEN, "machine_ids: 1", false);
    let mut export = world.must(BLUE, answering(&request, false)).unwrap();
    export.request.as_mut().unwrap().settings = file("machine_ids: 1");
    world.must_refuse(GREEN, importing(&export), "does not own shard 0/1");
}

#[test]
fn clusters_that_0_2_0_split_learn_of_each_other_from_one_request() {
    let mut world = pool("");
    world.split(BLUE, GREEN, "1");
    world.edit_record(BLUE, |record| record.ownership = Default::default());
    let mut fields = world.clusters[GREEN].get(&Address::Pool).unwrap().to_fields();
    fields.retain(|name, _| !name.starts_with("owned") && name != "imported");
    fields.extend([("machine_ids_elsewhere".into(), "0".into()), ("shards_elsewhere".into(), "0/2".into())]);
    world.clusters[GREEN].put(&Address::Pool, Record::from_fields(&Address::Pool, &fields).unwrap());
    assert_eq!(world.owned_by(GREEN), "machine_ids 1 and up with shard 1/2");
    fields.insert("machine_ids_elsewhere".into(), "0-1".into());
    let Ok(Record::Pool(frozen)) = Record::from_fields(&Address::Pool, &fields) else { unreachable!() };
    assert!(frozen.is_handed_over && !frozen.ownership.owned.has_shards(), "a freeze named no target");

    let export = world.grant(BLUE, GREEN, "", false, false);
    world.must(GREEN, importing(&export));
    assert_eq!(world.owned_by(BLUE), "machine_ids 0,2 and up with shard 0/2");
    assert_eq!(world.owned_by(GREEN), "machine_ids 1 with shard 1/2");
}

#[test]
fn a_counter_that_is_added_to_a_frozen_pool_is_frozen_until_the_move_back() {
    let mut world = pool("");
    world.hand(BLUE, GREEN, "machine_ids: 1", false);
    world.must(BLUE, applying("generators: {later: {kind: counter}, alone: {kind: counter}}"));
    world.must(GREEN, applying(LATER));
    assert_eq!([BLUE, GREEN].map(|cluster| world.is_frozen(cluster, "later")), [true, false]);
    let green = world.start_sidecar(GREEN, 0);
    world.run(SECOND);
    let last = world.one(green, "later");

    world.hand(GREEN, BLUE, "", false);
    world.must(BLUE, applying("generators: {last: {kind: counter}}"));
    let blue = world.serve(0);
    assert!(world.one(blue, "later") > last);
    for generator in ["row", "alone", "last"] {
        world.one(blue, generator);
    }
}

#[test]
fn a_freeze_that_only_counters_show_covers_later_counters_too() {
    let mut world = pool("");
    world.must(BLUE, FREEZE);
    world.edit_record(BLUE, |record| record.is_handed_over = false);
    world.must(BLUE, applying(LATER));
    assert!(world.is_frozen(BLUE, "later"));
}

#[test]
fn no_counter_escapes_a_freeze_that_races_with_its_apply() {
    for (first, second) in [(applying(LATER), FREEZE), (FREEZE, applying(LATER))] {
        let start = || {
            let mut world = pool("");
            let command = world.start_command(BLUE, first.clone());
            (world, command)
        };
        at_every_point(start, |mut world, command| {
            world[command].paused_until = NEVER;
            world.must(BLUE, second.clone());
            world[command].paused_until = 0;
            world.finish(command).unwrap();
            assert!(world.is_frozen(BLUE, "later") && world.is_frozen(BLUE, "row"));
        });
    }
}

#[test]
fn an_account_that_cannot_write_the_record_freezes_nothing() {
    let mut world = pool("");
    let command = world.start_command(BLUE, Order::Export { freeze: true });
    let write = world.intercept(command, |call| matches!(call, Call::Swap { address: Address::Pool, .. }));
    world.land(write, Fate::Forbidden);
    assert!(world.finish(command).is_err());
    assert!(!world.is_frozen(BLUE, "row"));
}

#[test]
fn an_overtaken_move_back_does_not_thaw_the_next_freeze() {
    let start = || {
        let mut world = pool("");
        world.hand(BLUE, GREEN, "machine_ids: 1", false);
        let export = world.grant(GREEN, BLUE, "", true, false);
        let command = world.start_command(BLUE, importing(&export));
        (world, command)
    };
    overtake(start, Some(Frozen::Exported), |world| {
        world.hand(GREEN, BLUE, "", false);
        world.hand(BLUE, RED, "machine_ids: 2", false);
    });
}

#[test]
fn an_overtaken_thaw_does_not_outlast_a_grant() {
    let start = || {
        let mut world = pool("");
        world.must(BLUE, FREEZE);
        let command = world.start_command(BLUE, taking_back(None, false));
        (world, command)
    };
    overtake(start, Some(Frozen::Exported), |world| {
        world.hand(BLUE, GREEN, "machine_ids: 1", false);
    });
}

#[test]
fn an_overtaken_freeze_does_not_stop_a_pool_that_has_come_back() {
    let start = || {
        let mut world = pool("");
        let request = world.request_of(GREEN, "machine_ids: 1", false);
        let command = world.start_command(BLUE, answering(&request, true));
        (world, command)
    };
    overtake(start, None, |world| {
        world.hand(BLUE, GREEN, "machine_ids: 1", false);
        world.hand(GREEN, BLUE, "", false);
    });
}

#[test]
fn only_its_own_shard_thaws_a_pool() {
    let mut world = pool("");
    world.split(BLUE, GREEN, "1");
    world.must(GREEN, applying("shard: 1/4"));
    let request = world.request_of(RED, "{machine_ids: 2, shard: 1/4}", false);
    world.must_refuse(GREEN, answering(&request, true), "does not own machine_ids 2");
    // One token takes one export, so red gets its machine IDs and its shard in turn.
    world.apply("shard: 0/4");
    let export = world.grant(BLUE, RED, "{machine_ids: 2, shard: 2/4}", false, false);
    world.must(RED, importing(&export));
    assert_eq!(world.owned_by(RED), "machine_ids 2 with shard 2/4");
    world.hand(GREEN, RED, "", false);
    let request = world.request_of(GREEN, "", false);
    world.must_refuse(BLUE, answering(&request, true), "does not own shard 1/4");
    world.must(BLUE, FREEZE);
    world.hand(BLUE, GREEN, "", false);
    assert!(world.is_frozen(GREEN, "row"), "red owns its shard");
    world.hand(RED, GREEN, "", false);
    assert!(!world.is_frozen(GREEN, "row") && world.owned_by(GREEN).ends_with("shard 0/1"));
}

#[test]
fn a_replayed_export_gives_nothing_that_has_gone_since() {
    let mut world = pool("");
    let old = world.hand(BLUE, GREEN, "machine_ids: 1", false);
    world.hand(GREEN, BLUE, "", false);
    world.must(GREEN, importing(&old));
    assert!(world.is_frozen(GREEN, "row") && world.owned_by(GREEN) == "machine_ids 1");
    let empty = world.grant(BLUE, GREEN, "", false, false);
    world.must(GREEN, importing(&empty));
    world.must_refuse(GREEN, importing(&old), "another request");
}

#[test]
fn a_recovered_copy_has_no_token() {
    let mut world = pool("");
    world.split(BLUE, GREEN, "1");
    let export = world.grant(BLUE, GREEN, "machine_ids: 1-2", false, false);
    let asking = world.clusters[GREEN].get(&Address::Pool).unwrap().clone();
    world.must(GREEN, importing(&export));
    world.clusters[GREEN].put_foreign(&Address::Pool, asking);
    world.must(GREEN, Order::Recover(Remains::default()));
    world.must_refuse(GREEN, importing(&export), "another request");
}

#[test]
fn a_recovered_source_remembers_its_grants() {
    for is_wiped in [true, false] {
        let mut world = pool("shard: 0/2");
        let before = world.clusters[BLUE].clone();
        world.split(BLUE, GREEN, "1");
        let export = world.must(BLUE, Order::Export { freeze: false });
        if is_wiped {
            world.clusters[BLUE].wipe()
        } else {
            world.clusters[BLUE].replace_with_copy_of(&before)
        }
        let remains = |changes| Remains { export: export.clone(), file: Some(file(changes)) };
        world.must_refuse(BLUE, Order::Recover(remains("machine_ids: 0-1")), "does not own machine_ids 1");
        world.must(BLUE, Order::Recover(remains("")));
        assert_eq!(world.owned_by(BLUE), "machine_ids 0,2 and up with shard 0/2");
    }
}

#[test]
fn a_record_that_is_rebuilt_from_a_file_owns_only_what_that_lists() {
    let mut world = pool("");
    world.split(BLUE, GREEN, "1");
    world.clusters[GREEN].delete(&Address::Pool);
    world.must(GREEN, Order::Recover(Remains { export: None, file: Some(file("{machine_ids: 1, shard: 1/2}")) }));
    world.must_refuse(GREEN, applying("machine_ids: 0-1"), "does not own machine_ids 0");
}

#[test]
fn a_generator_that_a_recovered_source_may_lack_starts_over_nowhere() {
    let mut world = pool("");
    let export = world.must(BLUE, Order::Export { freeze: false });
    world.clusters[BLUE].wipe();
    world.must(BLUE, Order::Recover(Remains { export, file: None }));
    world.must(BLUE, thawing());
    world.hand(BLUE, GREEN, "{machine_ids: 1, generators: {early: {kind: counter}}}", false);
    world.must(GREEN, applying(LATER));
    for name in ["early", "later"] {
        assert_eq!(world.clusters[GREEN].counter(&counter_of(name)), None);
    }
    let request = world.request_of(GREEN, "", false);
    world.edit_record(BLUE, |record| record.ownership = Default::default());
    world.must_refuse(BLUE, answering(&request, true), "may have had it before a restore");
}

#[test]
fn a_generator_that_a_restore_may_have_hidden_does_not_start_over_at_the_target() {
    let mut world = pool("");
    world.serve(0);
    world.stop_all_sidecars(BLUE);
    world.run(20 * SECOND);
    world.hand(BLUE, GREEN, "machine_ids: 1", false);
    world.must(GREEN, applying(LATER));
    assert_eq!(world.clusters[GREEN].counter(&counter_of("later")), None);
}

#[test]
fn a_counter_that_was_mended_or_frozen_still_tells_of_a_lost_record() {
    for is_mended in [true, false] {
        let mut world = pool("");
        if is_mended {
            world.clusters[BLUE].delete(&counter_of("row"));
        }
        world.must(BLUE, if is_mended { thawing() } else { FREEZE });
        world.clusters[BLUE].delete(&Address::Pool);
        world.must_refuse(BLUE, Order::Apply(file("machine_ids: 1")), "sideflake recover");
    }
}

#[test]
fn clusters_that_share_a_shard_split_it_before_the_second_one_counts() {
    let mut world = World::new(1, true);
    world.apply("{machine_ids: 0, generators: {flake: {kind: snowflake}}}");
    let export = world.grant(BLUE, GREEN, "machine_ids: 1", false, false);
    world.must(GREEN, importing(&export));
    world.apply(LATER);
    world.must_refuse(GREEN, applying(LATER), "does not own shard 0/1");
    world.split(BLUE, GREEN, "1");
    assert!(!world.is_frozen(GREEN, "later"));
}

#[test]
fn a_minimum_that_the_counter_has_not_reached_moves_too() {
    let mut world = pool("");
    world.edit_record(BLUE, |record| record.raise_minimum(&"row".parse().unwrap(), None, 5000));
    world.hand(BLUE, GREEN, "machine_ids: 1", false);
    assert_eq!(world.clusters[GREEN].counter(&counter_of("row")).unwrap().next[&None], 5000);
}

fn thawing() -> Order {
    Order::Thaw("row".parse().unwrap())
}

#[test]
fn advance_does_not_thaw_a_freeze_that_only_the_counter_shows() {
    let mut world = pool("");
    world.must(BLUE, FREEZE);
    // As `export --freeze` of 0.1.0 leaves it.
    world.edit_record(BLUE, |record| record.is_handed_over = false);
    world.must_refuse(BLUE, thawing(), "--force");
}

#[test]
fn advance_revives_no_counter_of_a_frozen_pool() {
    let mut world = pool("");
    world.must(BLUE, FREEZE);
    world.clusters[BLUE].delete(&counter_of("row"));
    world.must(BLUE, thawing());
    assert!(world.is_frozen(BLUE, "row"), "it is mended, for the next export");
    world.must_refuse(BLUE, thawing(), "--force");
}

#[test]
fn no_force_thaws_a_shard_that_was_granted() {
    let start = || {
        let mut world = pool("");
        let command = world.start_command(BLUE, Order::AdvanceTo("row".parse().unwrap(), None, 0));
        (world, command)
    };
    overtake(start, Some(Frozen::Exported), |world| {
        world.hand(BLUE, GREEN, "machine_ids: 1", false);
    });
}

#[test]
fn a_counter_that_is_mended_from_an_older_copy_stays_out_of_a_granted_shard() {
    let mut world = pool("");
    let whole = world.clusters[BLUE].get(&counter_of("row")).unwrap().clone();
    world.split(BLUE, GREEN, "1");
    world.clusters[BLUE].put_foreign(&counter_of("row"), whole);
    world.must(BLUE, Order::AdvanceTo("row".parse().unwrap(), None, 500));
    let mended = world.counter("row").unwrap();
    assert_eq!((mended.shard.to_string(), mended.next[&None]), ("0/2".into(), 500));
}

#[test]
fn an_overtaken_advance_does_not_thaw_a_later_freeze() {
    for is_lost in [false, true] {
        let start = || {
            let mut world = pool("");
            if is_lost {
                world.clusters[BLUE].delete(&counter_of("row"));
            }
            let command = world.start_command(BLUE, thawing());
            (world, command)
        };
        overtake(start, Some(Frozen::Exported), |world| {
            world.must(BLUE, thawing());
            world.must(BLUE, FREEZE);
        });
    }
}
