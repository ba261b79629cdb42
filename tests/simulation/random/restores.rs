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

fn ran_within_peaks(_: &Cluster, _: &Cluster, _: Millis) -> Option<bool> {
    None
}
