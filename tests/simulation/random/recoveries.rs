//! Backups that come back as copies, and wipes. The operator answers both with `recover`.

use std::collections::BTreeMap;

use rand::RngExt;
use sideflake::admin::{AdminError, Export, Remains};
use sideflake::pool::PoolFile;
use sideflake::record::{Address, Frozen};

use super::faults::has_steady_time;
use super::operator;
use super::restores::has_only_grown;
use super::schedule::{Backup, Schedule};
use crate::world::{CLUSTERS, Cluster, Order, SECOND};

const CLONE: usize = CLUSTERS;

pub fn back_up(run: &mut Schedule) -> Option<()> {
    // Older backups lose more, so one is mostly kept.
    (run.backup.is_none() || run.world.rng.random_bool(0.2)).then_some(())?;
    let cluster = run.any_cluster();
    let export = run.without_loss(cluster, Order::Export { freeze: false }).ok()??;
    run.world.clusters[cluster].pool().filter(|record| !export.is_copy && *record == export.record)?;
    run.backup = Some(Backup { cluster, objects: run.world.clusters[cluster].clone(), export });
    Some(())
}

/// The source runs on, so whatever the clone issued would soon be a repeat.
pub fn clone_live(run: &mut Schedule) -> Option<()> {
    run.world.clusters[CLONE].replace_with_copy_of(&run.backup.as_ref()?.objects);
    let applied = run.without_loss(CLONE, Order::Apply(run.first_file.clone()));
    assert!(matches!(applied, Err(AdminError::Unsafe(_))), "a copy that was taken for the pool: {applied:?}");
    run.start_sidecar_in(CLONE);
    work(run);
    run.stop_for_good(CLONE);
    run.world.clusters[CLONE].wipe();
    Some(())
}

pub fn restore_copy(run: &mut Schedule) -> Option<()> {
    lose_pool(run, |cluster, Backup { objects, .. }| {
        cluster.replace_with_copy_of(&objects);
        None
    })
}

pub fn wipe(run: &mut Schedule) -> Option<()> {
    lose_pool(run, |cluster, Backup { export, .. }| {
        cluster.wipe();
        Some(export)
    })
}

/// As Velero does when it may update what exists. An object that has not changed keeps its stamp.
pub fn patch(run: &mut Schedule) -> Option<()> {
    // It touches the pulse, which holds what a restore has left to do.
    (has_steady_time(run) && !run.has_restored()).then_some(())?;
    lose_pool(run, |cluster, Backup { objects, .. }| {
        for address in objects
            .addresses()
            .filter(|address| objects.version(address) != cluster.version(address))
            .cloned()
            .collect::<Vec<_>>()
        {
            cluster.put_foreign(&address, objects.get(&address).unwrap().clone());
        }
        None
    })
    .map(|()| run.has_lost_spans = true)
}

/// A backup serves once: a second recovery would rest on how far the first one skipped.
fn lose_pool(run: &mut Schedule, damage: fn(&mut Cluster, Backup) -> Option<Export>) -> Option<()> {
    let cluster = run.backup.as_ref()?.cluster;
    let (is_quiet, last) = (run.is_quiet(), run.world.clusters[cluster].pool()?);
    let backup = run.backup.take_if(|backup| is_quiet && has_only_grown(&backup.export.record, &last))?;
    let has_grown = backup.export.record.pool != last.pool;
    let count = run.stop_for_good(cluster);
    let export = damage(&mut run.world.clusters[cluster], backup);
    (run.snapshot, run.saved) = (None, None);
    (0..count).for_each(|_| run.start_sidecar());
    work(run);
    let file = (has_grown || run.world.rng.random_bool(0.5)).then(|| PoolFile::from(&last.pool));
    recover(run, cluster, Remains { export, file });
    Some(())
}

/// A record that is put back is a copy. The sidecars run on meanwhile.
pub fn restore_record(run: &mut Schedule) {
    if let Some(record) = run.lost_record.take() {
        assert!(run.world.clusters[0].pool().is_none(), "a pool that started over: `apply` replaced a lost record");
        run.world.clusters[0].put(&Address::Pool, record);
        recover(run, 0, Remains { export: None, file: Some(PoolFile::default()) });
    }
}

/// The first attempt may be killed at any point. Afterwards it mends what stayed frozen.
fn recover(run: &mut Schedule, cluster: usize, remains: Remains) {
    let first = run.start_command(cluster, Order::Recover(remains.clone()));
    run.world[first].link.server = Some(0);
    let events = run.world.rng.random_range(0..800);
    (0..events).all(|_| run.world.is_running(first) && run.world.step(run.world.now + SECOND));
    run.world.kill(first);
    let mut outcome = run.without_loss(cluster, Order::Recover(remains.clone()));
    // A cluster may have been granted a smaller skew than its API server keeps to. The operator does as told.
    if matches!(&outcome, Err(AdminError::Unsafe(why)) if why.ends_with("correct the wrong one")) {
        let lead = std::mem::take(&mut run.world.network.servers[0]);
        assert!(lead > SECOND, "a stall: `recover` blames a clock that is within every skew");
        run.world.run(lead);
        outcome = run.without_loss(cluster, Order::Recover(remains));
    }
    outcome.expect("a stall: the pool cannot be recovered");
    run.world.tally.outcome("pool recovered");
    if run.world.clusters[cluster].pool().is_some_and(|record| record.ownership != Default::default()) {
        run.world.tally.outcome("pool recovered after a move");
    }
    run.ask_everyone();

    let record = run.world.clusters[cluster].pool().expect("it was recovered");
    let addresses: Vec<_> = run.world.clusters[cluster].addresses().filter(|it| record.lists(it)).cloned().collect();
    for address in addresses {
        let is_frozen = run.world.clusters[cluster].counter(&address).is_some_and(|it| it.frozen == Some(Frozen::Lost));
        if let (Address::Counter(name, _), true) = (&address, is_frozen) {
            let order = operator::past_all_issued(run, cluster, name, BTreeMap::new());
            run.without_loss(cluster, order).expect("a stall: a recovered counter cannot be mended");
        }
    }
}

fn work(run: &mut Schedule) {
    for _ in 0..3 {
        run.world.run(SECOND / 2);
        run.ask_everyone();
    }
}

impl Schedule {
    /// Then waits until none of their clocks was more than a second ahead, which stands for clocks within the skew. It
    /// does not wait for their strips.
    fn stop_for_good(&mut self, cluster: usize) -> usize {
        let count = self.sidecars.extract_if(.., |sidecar| self.world[*sidecar].cluster == cluster).count();
        let latest = self.world.stop_all_sidecars(cluster);
        self.pulse_pods.retain(|pod| self.world.is_running(*pod));
        self.world.skip_to((latest.0 - SECOND).max(self.world.now));
        count
    }
}
