//! Generators in Redis.

use sideflake::admin::AdminError;
use sideflake::pool::CounterStore;
use sideflake::record::{Address, Call, Mark, Record};
use sideflake::refusal::Code;
use sideflake::reserve::Want;

use super::{file, pool};
use crate::world::{Fate, Id, Order, Process, Replica, SECOND, World};

const SETTINGS: &str = "
    restores: ignore
    generators:
      link: {kind: random, length: 6}
      page: {kind: hash, length: 6}
      tally: {kind: counter, block: 2, store: redis}";
const ROUND: i64 = 2 * SECOND;
const SERVED: [Option<Code>; 2] = [None; 2];
const FROZEN: [Option<Code>; 2] = [Some(Code::CounterFrozen); 2];
const REFUSED: [Option<Code>; 2] = [Some(Code::StoreUnavailable); 2];

fn marks() -> [Address; 2] {
    ["link", "tally"].map(|name| Address::Mark(name.parse().unwrap()))
}

impl World {
    fn newcomer(&mut self) -> Process {
        let sidecar = self.start_sidecar_for(0, 0, Some(&["link", "page", "tally"]));
        self.run(200);
        sidecar
    }

    fn codes(&mut self, sidecar: Process, count: u32) -> Result<Vec<Id>, Code> {
        self.claim(sidecar, "link", Want::Random(count))
    }

    /// Of a claim, and of a request that needs a new block.
    fn refusals(&mut self, sidecar: Process) -> [Option<Code>; 2] {
        let held = self.gauges(sidecar, "tally").unwrap().buffered.unwrap() as u32;
        [self.codes(sidecar, 3).err(), self.ask(sidecar, "tally", held + 1).err()]
    }

    fn apply_checked(&mut self, is_durable: bool) -> Result<(), AdminError> {
        self.command(Order::CheckedApply { file: file(SETTINGS), is_durable })
    }

    /// A sidecar writes and exits, and Redis comes back without those writes.
    fn lose_noted_writes(&mut self) {
        let (backup, writer) = (self.redis.primary.keys.clone(), self.newcomer());
        assert_eq!(self.refusals(writer), SERVED);
        self.terminate(writer, 1500);
        self.run(200);
        self.redis.restore(&backup);
    }

    fn attach_replica(&mut self) {
        self.redis.primary.replicas.push(Replica::InStep);
    }

    fn lag(&mut self, replica: usize) {
        self.redis.primary.replicas[replica] = Replica::Lagging(self.redis.primary.keys.clone());
    }
}

#[test]
fn a_bystander_reads_the_mark_again_in_a_new_history() {
    let mut world = pool(SETTINGS);
    let bystander = world.newcomer();
    // With that, the record is the same before and after the loss.
    world.codes(bystander, 1).unwrap();
    world[bystander].paused_until = world.now + SECOND;
    world.lose_noted_writes();
    world.run(SECOND);
    assert_eq!(world.refusals(bystander), FROZEN);
}

#[test]
fn each_round_is_noted_and_a_lost_race_is_repeated() {
    let mut world = pool(SETTINGS);
    let (backup, writer) = (world.redis.primary.keys.clone(), world.newcomer());
    world.codes(writer, 1).unwrap();
    let note = world.intercept(writer, |call| matches!(call, Call::Swap { address, .. } if *address == marks()[0]));
    world.clusters[0].put(&marks()[0], Record::Mark(Mark::default()));
    world.land(note, Fate::Answered);
    world.run(100);
    world.kill(writer);
    world.redis.restore(&backup);
    let next = world.newcomer();
    assert_eq!(world.refusals(next), FROZEN);
}

#[test]
fn a_witness_freezes_for_everyone_after_others_have_made_up_the_total() {
    let mut world = pool(SETTINGS);
    let [witness, unaware] = [(); 2].map(|()| world.newcomer());
    world.codes(unaware, 1).unwrap();
    let backup = world.redis.primary.keys.clone();
    world.codes(witness, 2).unwrap();
    world.redis.restore(&backup);
    world.codes(unaware, 5).unwrap();
    for sidecar in [witness, unaware] {
        assert_eq!(world.codes(sidecar, 1), Err(Code::CounterFrozen));
    }
}

#[test]
fn a_sidecar_that_has_only_seen_the_total_notices_a_loss() {
    let mut world = pool(SETTINGS);
    let (backup, writer) = (world.redis.primary.keys.clone(), world.newcomer());
    world.codes(writer, 2).unwrap();
    world.kill(writer);
    let onlooker = world.newcomer();
    world.redis.restore(&backup);
    assert_eq!(world.codes(onlooker, 1), Err(Code::CounterFrozen));
}

#[test]
fn a_mend_may_lack_unused_codes_and_its_own_loss_is_noticed() {
    let mut world = pool(SETTINGS);
    let (backup, sidecar) = (world.redis.primary.keys.clone(), world.newcomer());
    let used = world.codes(sidecar, 5).unwrap()[..2].to_vec();
    world.redis.restore(&backup);
    assert_eq!(world.codes(sidecar, 1), Err(Code::CounterFrozen));
    world.command(Order::AdvancePast("link".parse().unwrap(), used)).unwrap();
    world.run(600);
    let index = world.find(sidecar, "link").unwrap();
    let now = world.clocks_of(sidecar);
    assert_eq!(world.sidecar(sidecar).engine.check(index, now), Ok(()));
    world.kill(sidecar);
    world.redis.restore(&backup);
    let next = world.newcomer();
    assert_eq!(world.codes(next, 1), Err(Code::CounterFrozen));
}

#[test]
fn a_mend_replaces_the_mark_that_a_sidecar_has_read() {
    let mut world = pool(SETTINGS);
    world.lose_noted_writes();
    let sidecar = world.newcomer();
    assert_eq!(world.refusals(sidecar), FROZEN);
    world.command(Order::Thaw("link".parse().unwrap())).unwrap();
    world.run(600);
    assert!(world.codes(sidecar, 1).is_ok());
}

#[test]
fn apply_hides_no_loss() {
    let mut world = pool(SETTINGS);
    world.lose_noted_writes();
    world.apply_checked(false).unwrap();
    let sidecar = world.newcomer();
    assert_eq!(world.refusals(sidecar), FROZEN);
}

#[test]
fn a_list_that_spans_two_histories_mends_nothing() {
    let mut world = pool(SETTINGS);
    let backup = world.redis.primary.keys.clone();
    let command = world.start_command(0, Order::AdvancePast("link".parse().unwrap(), vec![Id::new(b"abcdef")]));
    for is_last in [false, true] {
        let call = world.intercept(command, |call| matches!(call, Call::Amend(..)));
        if is_last {
            world.redis.restore(&backup);
        }
        world.land(call, Fate::Answered);
    }
    assert!(world.finish(command).is_err());
}

#[test]
fn listed_codes_are_in_the_mark_before_any_sidecar_runs() {
    let mut world = pool(SETTINGS);
    let backup = world.redis.primary.keys.clone();
    world.command(Order::AdvancePast("link".parse().unwrap(), vec![Id::new(b"abcdef")])).unwrap();
    world.redis.restore(&backup);
    let sidecar = world.newcomer();
    assert_eq!(world.codes(sidecar, 1), Err(Code::CounterFrozen));
}

#[test]
fn advance_passes_the_mark() {
    let mut world = pool(SETTINGS);
    world.lose_noted_writes();
    world.command(Order::Thaw("tally".parse().unwrap())).unwrap();
    let sidecar = world.newcomer();
    world.ask(sidecar, "tally", 10).unwrap();
}

#[test]
fn without_a_mark_of_our_own_nothing_is_issued_until_apply() {
    for is_deleted in [true, false] {
        let mut world = pool(SETTINGS);
        let running = world.newcomer();
        for mark in marks() {
            match is_deleted {
                true => drop(world.clusters[0].delete(&mark)),
                false => world.clusters[0].put_foreign(&mark, Record::Mark(Mark::default())),
            }
        }
        world.refusals(running);
        world.run(ROUND + 100);
        let next = world.newcomer();
        assert_eq!([running, next].map(|sidecar| world.refusals(sidecar)), [REFUSED; 2]);
        world.apply_checked(false).unwrap();
        world.run(2 * ROUND);
        assert_eq!([running, next].map(|sidecar| world.refusals(sidecar)), [SERVED; 2]);
    }
}

#[test]
fn a_new_mark_says_what_redis_has() {
    let mut world = pool(SETTINGS);
    let (backup, writer) = (world.redis.primary.keys.clone(), world.newcomer());
    assert_eq!(world.refusals(writer), SERVED);
    world.kill(writer);
    marks().iter().for_each(|mark| drop(world.clusters[0].delete(mark)));
    world.apply_checked(false).unwrap();
    world.redis.restore(&backup);
    let next = world.newcomer();
    assert_eq!(world.refusals(next), FROZEN);
}

#[test]
fn only_the_operators_word_does_without_a_history_or_a_mark() {
    let mut world = pool(SETTINGS);
    let sidecar = world.newcomer();
    world.redis.is_hidden = true;
    assert_eq!(world.refusals(sidecar), REFUSED);
    assert!(matches!(world.apply_checked(false), Err(AdminError::Unsafe(_))));
    world.apply_checked(true).unwrap();
    marks().iter().for_each(|mark| drop(world.clusters[0].delete(mark)));
    for _ in 0..2 {
        world.run(ROUND + 100);
        assert_eq!(world.refusals(sidecar), SERVED);
    }
    world.redis.is_hidden = false;
    world.apply_checked(false).unwrap();
    world.redis.is_hidden = true;
    world.run(ROUND);
    assert_eq!(world.refusals(sidecar), REFUSED);
}

#[test]
fn a_write_waits_for_a_replica_that_apply_has_not_seen() {
    let mut world = pool(SETTINGS);
    let sidecar = world.newcomer();
    world.attach_replica();
    world.lag(0);
    assert_eq!(world.refusals(sidecar), REFUSED);
    world.redis.fail_over(0, Vec::new());
    world.run(ROUND);
    assert_eq!(world.refusals(sidecar), SERVED);
}

#[test]
fn what_no_replica_has_confirmed_is_not_missed() {
    let mut world = pool(SETTINGS);
    let writer = world.newcomer();
    world.codes(writer, 1).unwrap();
    world.attach_replica();
    world.lag(0);
    assert_eq!(world.codes(writer, 5), Err(Code::StoreUnavailable));
    let onlooker = world.newcomer();
    world.redis.fail_over(0, Vec::new());
    world.run(ROUND);
    assert_eq!(world.refusals(onlooker), SERVED);
}

#[test]
fn a_deposed_primary_confirms_nothing() {
    let mut world = pool(SETTINGS);
    world.attach_replica();
    world.apply_checked(false).unwrap();
    let straggler = world.newcomer();
    world.redis.fail_over(0, vec![straggler]);
    assert_eq!(world.refusals(straggler), REFUSED);
}

#[test]
fn a_freeze_needs_no_replica() {
    let mut world = pool(SETTINGS);
    world.attach_replica();
    world.apply_checked(false).unwrap();
    world.lose_noted_writes();
    world.redis.primary.replicas.clear();
    let next = world.newcomer();
    assert_eq!(world.refusals(next), FROZEN);
}

#[test]
fn the_first_claim_keeps_a_new_pool_off_the_key() {
    let mut world = pool("{restores: ignore, generators: {link: {kind: random, length: 6}}}");
    let sidecar = world.serve(0);
    world.codes(sidecar, 1).unwrap();
    let other = world.start_command(1, Order::Apply(file("generators: {link: {kind: random, length: 6}}")));
    assert!(matches!(world.finish(other), Err(AdminError::Unsafe(_))));
}

#[test]
fn a_retired_generator_leaves_redis_alone() {
    let mut world = pool(SETTINGS);
    let (sidecar, address) = (world.newcomer(), Address::Counter("link".parse().unwrap(), CounterStore::External));
    world.redis.down_until = i64::MAX;
    assert_eq!(world.codes(sidecar, 1), Err(Code::StoreUnavailable));
    world.command(Order::Retire("link".parse().unwrap())).unwrap();
    world.run(2 * ROUND);
    world.redis.down_until = 0;
    world.redis.primary.keys.remove(&address);
    world.run(2 * ROUND);
    assert!(!world.redis.primary.keys.contains_key(&address), "any call would have made the entry");
}
