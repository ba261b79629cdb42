//! Snapshots of the store, and restores in place that nobody is told of.
//!
//! Each guard here is one sentence under "What is assumed after a rollback" in docs/guarantee.md. The rest is left to the sidecars.

use rand::RngExt;
use sideflake::pool::{Kind, MachineIds, PoolFile, Restores};
use sideflake::record::{Address, PoolRecord, Pulse};
use sideflake::time::UnixMs;

use super::faults::has_steady_time;
use super::schedule::Schedule;
use crate::world::{Cluster, Millis, Order, SECOND, whole_millis};

pub fn snapshot(run: &mut Schedule) -> Option<()> {
    // Older snapshots lose more, so one is mostly kept.
    (run.snapshot.is_none() || run.world.rng.random_bool(0.2)).then(|| {
        let index = run.any_cluster();
        run.snapshot = Some((index, run.world.clusters[index].clone()));
    })
}

pub fn restore(run: &mut Schedule) -> Option<()> {
    let (index, snapshot) = run.snapshot.as_ref()?;
    let (index, live) = (*index, &run.world.clusters[*index]);
    let (then, now) = (snapshot.pool()?, live.pool()?);
    let is_guarded = then.pool.restores == Restores::Guard && now.pool.restores == Restores::Guard;
    let pulse = snapshot.pulse().filter(|pulse| pulse.holder.is_some() && is_guarded)?;
    let old_enough = pulse.beat.0 + 3 * whole_millis(pulse.round) + 2 * SECOND;
    let serves_at = old_enough.max(run.world.now + run.world.rng.random_range(10_500..20_000));
    // A restore of a young snapshot takes until it is old enough, unless that is most of the run.
    (serves_at < run.world.now + run.duration + 20 * SECOND).then_some(())?;
    let holds = run.is_quiet()
        && has_only_grown(&then, &now)
        && then.pool.machine_ids.turned_spare_in(&now.pool.machine_ids).is_empty()
        && has_steady_time(run)
        && has_moved_on(run, snapshot, pulse)
        && [&then, &now].iter().all(|record| are_spares_unused(run, record, serves_at))
        && snapshot.addresses().all(|address| ran_within_peak(run, live, snapshot, address, serves_at) != Some(false));
    let snapshot = holds.then(|| snapshot.clone())?;
    run.has_lost_spans = true;
    run.world.restore(index, &snapshot, serves_at - run.world.now);
    // Requests go on meanwhile, from what the sidecars hold.
    while run.world.now < serves_at {
        run.world.run((run.duration / 4).max(4 * SECOND).min(serves_at - run.world.now));
        run.ask_everyone();
    }
    if now.pool != then.pool && !now.is_retired() {
        run.without_loss(index, Order::Apply(PoolFile::from(&now.pool))).expect("a stall: the pool file is refused");
    }
    Some(())
}

/// Whether all that the pool record has gained is generators, machine IDs and advances.
pub fn has_only_grown(then: &PoolRecord, now: &PoolRecord) -> bool {
    let mut grown =
        PoolRecord { minimums: now.minimums.clone(), may_lack_generators: now.may_lack_generators, ..then.clone() };
    grown.pool = sideflake::pool::Pool { shard: then.pool.shard, ..now.pool.clone() };
    grown == *now
}

/// Whether the holder that the snapshot names has ended, or knows of a later beat.
fn has_moved_on(run: &Schedule, snapshot: &Cluster, pulse: &Pulse) -> bool {
    let incarnation = &snapshot.version(&Address::Pulse).unwrap().incarnation;
    run.world.holder_of(pulse).is_none_or(|holder| {
        let seen = run.world[holder].last_beat_seen.as_ref();
        seen.is_some_and(|(seen, beats)| seen == incarnation && *beats > pulse.beats)
    })
}

fn are_spares_unused(run: &Schedule, record: &PoolRecord, serves_at: Millis) -> bool {
    let machines: &MachineIds = &record.pool.machine_ids;
    // A claim reaches back by the skew, and an `apply` may yet raise that.
    let skew = whole_millis(record.largest_skew).max(3 * SECOND);
    let mut spares = machines.iter().skip((machines.len() * 3 / 4).max(1));
    let ceiling = |machine| run.world.ledger.highest_ceiling(machine).max(run.world.ceiling_on_its_way(machine));
    spares.all(|machine| ceiling(machine) < UnixMs(serves_at - skew - SECOND))
}

/// Whether a counter has risen by at most ten times the snapshot's peak for each `lease_duration`. A period counts
/// from the time at which a right clock fetches it.
fn ran_within_peak(
    run: &Schedule,
    live: &Cluster,
    snapshot: &Cluster,
    address: &Address,
    serves_at: Millis,
) -> Option<bool> {
    let (Address::Counter(name, _), record, beat) = (address, snapshot.pool()?, snapshot.pulse()?.beat) else {
        return None;
    };
    let (Kind::Block(kind), counter) = (&record.pool.generators.get(name)?.kind, snapshot.counter(address)?) else {
        return None;
    };
    let (mut usage, longest) = (counter.usage.clone(), run.duration.max(10 * SECOND));
    usage.age(beat);
    let is_within = |(lane, reached): (&_, &u64)| {
        let paced = kind.pace().map_or(0, |pace| pace.at(UnixMs(serves_at - SECOND)));
        let known = record.lowest_free(name, kind, counter, *lane).max(paced);
        let block = kind.blocks.min_size.min(kind.blocks.space.saturating_sub(known) / counter.shard.stride() / 1000);
        let fetched = kind.calendar().zip(*lane).map_or(0, |(calendar, day)| calendar.start_of(day).0 - 60 * SECOND);
        let running = (serves_at - SECOND - beat.0.max(fetched)).max(0) as u64;
        // A counter that has never been used has no peak. Its floor is a block for each `lease_duration` that it may get.
        let window = if usage.window.is_zero() { longest } else { whole_millis(usage.window) };
        let allowed = 10 * usage.recent_peak().max(block) * running / window as u64;
        reached.saturating_sub(known) <= allowed * counter.shard.stride()
    };
    Some(live.reached(address).iter().all(is_within))
}
