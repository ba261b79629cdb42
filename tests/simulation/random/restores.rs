//! Snapshots of the store, and restores in place that nobody is told of.
//!
//! `restore` holds each assumption of the guarantee as a guard, and leaves the rest to the sidecars.

use rand::RngExt;
use sideflake::id::grid::MachineId;
use sideflake::record::Address;

use super::schedule::Schedule;
use crate::world::{Cluster, Millis, SECOND, whole_millis};

pub const MACHINE_IDS: u32 = 32;
const SPARES: std::ops::Range<u32> = 24..MACHINE_IDS;

pub fn snapshot(run: &mut Schedule) -> Option<()> {
    let cluster = &run.world.clusters[0];
    let names_holder = cluster.pulse()?.holder.is_some();
    // Older snapshots lose more, so one is mostly kept.
    (names_holder && (run.snapshot.is_none() || run.world.rng.random_bool(0.3)))
        .then(|| run.snapshot = Some(cluster.clone()))
}

pub fn restore(run: &mut Schedule) -> Option<()> {
    let downtime = run.world.rng.random_range(10_500..30_000);
    let (snapshot, serves_at) = (run.snapshot.as_ref()?, run.world.now + downtime);
    let record = run.world.clusters[0].pool()?;
    let skew = whole_millis(record.largest_skew);
    let are_spares_empty = SPARES.map(MachineId).all(|machine| {
        let stored = [snapshot, &run.world.clusters[0]].map(|cluster| cluster.lease(machine)?.ceiling);
        stored.into_iter().flatten().fold(run.world.ledger.highest_ceiling(machine), Ord::max).0 + skew + SECOND
            < serves_at
    });
    let is_quiet = !run.commands.iter().any(|command| run.world.has_effect(*command));
    (are_spares_empty && is_quiet && ran_within_peaks(&run.world.clusters[0], snapshot, serves_at)?).then_some(())?;
    let snapshot = snapshot.clone();
    run.world.restore(0, &snapshot, downtime);
    // Requests go on meanwhile, from what the sidecars hold.
    while run.world.now < serves_at {
        run.world.run(3 * SECOND);
        run.ask_everyone();
    }
    Some(())
}

/// Whether another sidecar could be lost without using up the spare machine IDs.
pub fn has_spares(run: &Schedule) -> bool {
    let is_taken = |machine: &MachineId| run.world.ledger.highest_ceiling(*machine).0 >= run.world.now - 4 * SECOND;
    SPARES.map(MachineId).filter(is_taken).count() + run.sidecars.len() < SPARES.len() - 1
}

/// No counter has run at over ten times the peak in the snapshot, or has set a new peak and then skipped.
fn ran_within_peaks(live: &Cluster, snapshot: &Cluster, serves_at: Millis) -> Option<bool> {
    let (record, then, now) = (snapshot.pool()?, snapshot.pulse()?, live.pulse()?);
    let running = serves_at - SECOND - then.beat.0 - whole_millis(now.silence - then.silence);
    let is_within = |address: &Address| {
        let Address::Counter(name, _) = address else { return Some(true) };
        let block = record.pool.generators.get(name)?.kind.blocks()?.min_size;
        let peak = snapshot.counter(address)?.usage.peak.max(block);
        let (before, after) = (snapshot.activity(address), live.activity(address));
        let allowed = 10 * peak as Millis * running / whole_millis(record.pool.lease_duration);
        // A code's pace spends under one value a second here, and each skip may round up by one.
        let spent = (after.reserved - before.reserved + after.skips - before.skips) as Millis + running / SECOND;
        Some(spent <= allowed && (after.skips == before.skips || after.peak_at_last_skip <= peak))
    };
    Some(live.addresses().all(|address| is_within(address) == Some(true)))
}
