//! Moves between three clusters, with the slips that the commands must catch.
//!
//! An export is good for one move, and a source never learns of its target. So each move starts at the newest cluster,
//! and only that one is given machine IDs and shards that others have had. All else is left to the commands.

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};
use sideflake::admin::{AdminError, Export};
use sideflake::pool::MachineIds;
use sideflake::record::{Address, Frozen};

use super::schedule::{Schedule, pool_file};
use crate::world::{Fate, Order, SECOND, whole_millis};

/// In one run, since they are costly.
const MOST_MOVES: usize = 8;

#[derive(Default)]
pub struct Moves {
    newest: usize,
    /// Clusters whose sidecars have stopped for good, unless the pool moves back there.
    retired: [bool; 3],
    /// Each import that succeeded: its source, its target and its order.
    done: Vec<(usize, usize, Order)>,
    tried: usize,
}

impl Schedule {
    /// Whether a cluster's counters are still its own.
    pub fn counts_in(&self, cluster: usize) -> bool {
        let cluster = &self.world.clusters[cluster];
        let is_exported =
            |address: &Address| cluster.counter(address).is_some_and(|it| it.frozen == Some(Frozen::Exported));
        !cluster.pool().is_some_and(|record| record.is_handed_over) && !cluster.addresses().any(is_exported)
    }

    /// The first cluster, and those that have imported the pool.
    pub fn any_cluster(&mut self) -> usize {
        let clusters: Vec<_> =
            (0..3).filter(|index| *index == 0 || self.world.clusters[*index].pool().is_some()).collect();
        self.world.pick(&clusters)
    }

    pub fn cluster_for_sidecar(&mut self) -> Option<usize> {
        [self.any_cluster(), self.moves.newest].into_iter().find(|cluster| !self.moves.retired[*cluster])
    }

    /// Some of the cluster's own range. The newest may try those of earlier clusters too.
    pub fn machine_ids_for(&mut self, cluster: usize) -> String {
        let record = self.world.clusters[cluster].pool().filter(|_| cluster == self.moves.newest);
        let earlier: Vec<_> = record.iter().flat_map(|record| record.lineage.seen.keys()).collect();
        match earlier.choose(&mut self.world.rng).filter(|_| self.world.rng.random_bool(0.6)) {
            Some(machine) => machine.to_string(),
            None => format!("{}-{}", 8 * cluster, 8 * cluster + self.world.pick(&[0, 0, 1, 3])),
        }
    }

    fn may_move(&mut self) -> Option<()> {
        let is_quiet = !self.commands.iter().any(|command| self.world.has_effect(*command));
        let has_pool = self.world.clusters[0].pool().is_some();
        (self.moves.tried < MOST_MOVES && is_quiet && has_pool).then(|| self.moves.tried += 1)
    }

    /// The manual has an interrupted command run again.
    fn insist(&mut self, cluster: usize, order: Order) -> Result<Option<Export>, AdminError> {
        let first = self.start_command(cluster, order.clone());
        if self.world.rng.random_bool(0.2) {
            let events = self.world.rng.random_range(0..80);
            (0..events).all(|_| self.world.is_running(first) && self.world.step(self.world.now + SECOND));
            self.world.kill(first);
        } else if let ended @ (Ok(_) | Err(AdminError::Unsafe(_) | AdminError::Invalid(_))) = self.world.finish(first) {
            return ended;
        }
        let second = self.start_command(cluster, order);
        self.world[second].link.fate = Some(Fate::Answered);
        self.world.finish(second)
    }

    fn export(&mut self, cluster: usize, freeze: bool, retires: bool) -> Option<Export> {
        if retires {
            self.moves.retired[cluster] = true;
            self.stop_sidecars(cluster);
            let wait = self.world.pick(&[0, 200, 200, 2 * self.duration]);
            self.world.run(wait);
        }
        if self.world.rng.random_bool(0.3) {
            let file = pool_file(json!({"generators": self.another_generator()}));
            self.start_command(cluster, Order::Apply(file));
        }
        let export = self.insist(cluster, Order::Export { freeze }).ok()??;
        Some(Export::from_json(&export.to_json()).expect("an export can be read back"))
    }

    fn import(&mut self, source: usize, target: usize, export: Export, own: Value, source_retired: bool) -> Option<()> {
        let order = Order::Import { export, own: pool_file(own), source_retired };
        let was_frozen = !self.counts_in(target);
        match self.insist(target, order.clone()) {
            Ok(_) => self.moves.done.push((source, target, order)),
            Err(_) => {
                self.world.tally.outcome("import refused");
                return None;
            }
        }
        self.world.tally.outcome(if was_frozen && self.counts_in(target) {
            "pool moved back"
        } else {
            "pool imported"
        });
        Some(())
    }
}

/// To a new cluster or an earlier one: with both live, with `--freeze`, or from a retired source. Any step may fail.
pub fn move_on(run: &mut Schedule) -> Option<()> {
    run.may_move()?;
    let source = run.moves.newest;
    let target = (source + run.world.pick(&[1, 2])) % 3;
    let record = run.world.clusters[source].pool()?;
    let (freeze, retires) = run.world.pick(&[(false, false), (true, false), (true, true)]);
    let mut own = json!({"max_clock_skew": format!("{}ms", whole_millis(record.largest_skew))});
    if run.world.clusters[target].pool().is_none() {
        let earlier: MachineIds = record.lineage.seen.keys().copied().chain(record.pool.machine_ids.iter()).collect();
        let takes_over = run.world.rng.random_bool(if retires { 0.5 } else { 0.1 });
        own["machine_ids"] = if takes_over { earlier.to_string() } else { run.machine_ids_for(target) }.into();
    }
    if run.world.rng.random_bool(if freeze { 0.1 } else { 0.8 }) {
        let (index, count) = (record.pool.shard.first_from(0), record.pool.shard.stride());
        own["shard"] = format!("{}/{}", index + count, 2 * count).into();
        _ = run.insist(source, Order::Apply(pool_file(json!({"shard": format!("{index}/{}", 2 * count)}))));
    } else if run.world.rng.random_bool(0.3) {
        own["shard"] = run.world.pick(&["0/1", "0/2", "1/2", "0/4"]).into();
    }
    if let Some(export) = run.export(source, freeze, retires)
        && run.import(source, target, export, own, retires).is_some()
    {
        (run.moves.newest, run.moves.retired[target]) = (target, false);
        if run.world.clusters.iter().all(|cluster| cluster.pool().is_some()) {
            run.world.tally.outcome("three clusters");
        }
        if run.world.rng.random_bool(0.5) {
            let file = run.changed_file(target);
            _ = run.insist(target, Order::Apply(file));
        }
        let surplus = run.sidecars.len().saturating_sub(3);
        run.sidecars.drain(..surplus).for_each(|sidecar| run.world.terminate(sidecar, 1500));
        (0..2).for_each(|_| run.start_sidecar_in(target));
    }
    Some(())
}

/// The newest cluster imports the freeze of an earlier one, which may be retired too.
pub fn wind_up(run: &mut Schedule) -> Option<()> {
    let (source, target) = (run.any_cluster(), run.moves.newest);
    (source != target).then(|| run.may_move())??;
    let retires = run.world.rng.random_bool(0.6);
    if let Some(export) = run.export(source, true, retires) {
        run.import(source, target, export, json!({}), retires);
    }
    Some(())
}

/// An export that has served is imported again: at its target, or at its own source.
pub fn replay(run: &mut Schedule) -> Option<()> {
    let (source, target, order) = run.moves.done.choose(&mut run.world.rng)?.clone();
    let Order::Import { export, source_retired, .. } = order else { unreachable!() };
    run.may_move()?;
    let (cluster, source_retired) = run.world.pick(&[(target, source_retired), (source, true)]);
    _ = run.insist(cluster, Order::Import { export, own: pool_file(json!({})), source_retired });
    Some(())
}

/// Someone sees `counter_frozen` at a source, and reaches for `advance`.
pub fn thaw(run: &mut Schedule) -> Option<()> {
    let cluster = run.any_cluster();
    let record = run.world.clusters[cluster].pool().filter(|record| record.is_handed_over)?;
    let counted: Vec<_> = record.pool.generators.iter().filter(|(_, each)| each.kind.blocks().is_some()).collect();
    let name = counted.choose(&mut run.world.rng)?.0.clone();
    run.start_command(cluster, Order::Thaw(name));
    Some(())
}
