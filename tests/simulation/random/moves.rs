//! Moves between any two clusters. The operator asks for any numbers, stops halfway, and gives any request or export
//! to any cluster at any later time. All that it keeps is its word: a source that it calls retired has no sidecars.

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};
use sideflake::admin::{AdminError, Export};
use sideflake::id::grid::MachineId;
use sideflake::pool::{MachineIds, Share};
use sideflake::record::{Address, Frozen, Request};

use super::schedule::{Schedule, pool_file};
use crate::world::{CLUSTERS, Fate, Order, Printed, SECOND, whole_millis};

/// In one run, since they are costly.
const MOST_MOVES: usize = 10;
/// Every generator has room for these.
const MACHINE_IDS: u32 = 32;
const SHARDS: [&str; 8] = ["0/1", "0/2", "1/2", "0/4", "1/4", "2/4", "3/4", "1/3"];

#[derive(Default)]
pub struct Moves {
    newest: usize,
    /// Clusters that the operator has called retired, and in which it starts no sidecar.
    retired: Vec<usize>,
    /// Each with the cluster that it was first given to.
    requests: Vec<(usize, Request)>,
    exports: Vec<(usize, Export)>,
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
        let all = 0..CLUSTERS;
        let clusters: Vec<_> =
            all.filter(|index| *index == 0 || self.world.clusters[*index].pool().is_some()).collect();
        self.world.pick(&clusters)
    }

    pub fn cluster_for_sidecar(&mut self) -> Option<usize> {
        [self.any_cluster(), self.moves.newest].into_iter().find(|cluster| !self.moves.retired.contains(cluster))
    }

    /// Mostly some that the cluster owns and does not list. Otherwise low ones, which others are likely to have.
    pub fn machine_ids_for(&mut self, cluster: usize) -> String {
        let all: MachineIds = (0..MACHINE_IDS).map(MachineId).collect();
        let spare = self.world.clusters[cluster].pool().map(|it| it.ownership.owned.without(&it.used()).among(&all));
        let count = self.world.pick(&[1, 1, 1, 2]);
        match spare.filter(|spare| !spare.is_empty() && self.world.rng.random_bool(0.8)) {
            Some(spare) => spare.iter().take(count).collect::<MachineIds>().to_string(),
            None => self.world.rng.random_range(0..8).to_string(),
        }
    }

    fn may_move(&mut self) -> Option<()> {
        let has_pool = self.world.clusters[0].pool().is_some();
        (self.moves.tried < MOST_MOVES && has_pool).then(|| self.moves.tried += 1)
    }

    /// The first attempt may be killed, or left to run beside the second.
    fn insist(&mut self, cluster: usize, order: Order) -> Result<Option<Export>, AdminError> {
        let first = self.start_command(cluster, order.clone());
        if self.world.rng.random_bool(0.2) {
            let events = self.world.rng.random_range(0..80);
            (0..events).all(|_| self.world.is_running(first) && self.world.step(self.world.now + SECOND));
            match self.world.rng.random_bool(0.7) || retires(&order) {
                true => self.world.kill(first),
                false => {
                    self.world[first].paused_until = self.world.now + self.world.rng.random_range(0..self.duration)
                }
            }
        } else if let ended @ (Ok(_) | Err(AdminError::Unsafe(_) | AdminError::Invalid(_))) = self.world.finish(first) {
            return ended;
        }
        let second = self.start_command(cluster, order);
        self.world[second].link.fate = Some(Fate::Answered);
        self.world.finish(second)
    }

    fn request(&mut self, target: usize, own: Value, source_retired: bool) -> Option<Request> {
        let printed = Printed::default();
        self.insist(target, Order::Request { settings: pool_file(own), source_retired, printed: printed.clone() })
            .ok()?;
        printed.take()
    }

    fn export(&mut self, source: usize, request: Request, freeze: bool) -> Option<Export> {
        let retires = request.source_retired && freeze;
        if retires {
            self.moves.retired.push(source);
            self.stop_sidecars(source);
            let wait = self.world.pick(&[0, 200, 200, 2 * self.duration]);
            self.world.run(wait);
        }
        if self.world.clusters[source].pool().is_some() && self.world.rng.random_bool(0.2) {
            let file = pool_file(json!({"generators": self.another_generator()}));
            self.start_command(source, Order::Apply(file));
        }
        let ended = self.insist(source, Order::ExportFor { request, freeze });
        self.world.tally.outcome(if ended.is_ok() { "grant made" } else { "grant refused" });
        Some(Export::from_json(&ended.ok()??.to_json()).expect("an export can be read back"))
    }

    fn import(&mut self, target: usize, export: Export) -> Option<()> {
        let before = self.world.clusters[target].pool();
        let is_regranted = export.record.ownership.imported.is_some() && !export.granted().is_empty();
        if self.insist(target, Order::Import(export)).is_err() {
            self.world.tally.outcome("import refused");
            return None;
        }
        self.check_owners();
        let record = self.world.clusters[target].pool().filter(|record| Some(record) != before.as_ref())?;
        let pools = self.world.clusters[..CLUSTERS].iter().filter(|cluster| cluster.pool().is_some()).count();
        let outcomes = [
            (true, "pool imported"),
            (before.as_ref().is_some_and(|it| it.is_handed_over) && !record.is_handed_over, "pool moved back"),
            (is_regranted, "grant passed on"),
            (!record.ownership.freed.is_empty(), "source retired"),
            (pools == 3, "three clusters"),
            (pools == 4, "four clusters"),
        ];
        outcomes.into_iter().filter(|(is_met, _)| *is_met).for_each(|(_, outcome)| self.world.tally.outcome(outcome));
        (!record.is_retired()).then_some(())?;
        // Only a cluster that has got its machine IDs back is put to work again.
        self.moves.retired.retain(|cluster| *cluster != target || before.as_ref().is_some_and(|it| !it.is_retired()));
        (!self.moves.retired.contains(&target)).then_some(())?;
        self.moves.newest = target;
        let surplus = self.sidecars.len().saturating_sub(3);
        self.sidecars.drain(..surplus).for_each(|sidecar| self.world.terminate(sidecar, 1500));
        (0..2).for_each(|_| self.start_sidecar_in(target));
        Some(())
    }

    /// No two clusters may ever own the same machine ID or value.
    fn check_owners(&self) {
        let mut all = Share::default();
        for record in self.world.clusters[..CLUSTERS].iter().filter_map(|cluster| cluster.pool()) {
            let shared = all.common(&record.ownership.owned);
            assert!(shared.is_empty(), "two owners: both have {shared}");
            all = all.with(&record.ownership.owned);
        }
    }

    /// Each of the three steps may be the last.
    fn carry(&mut self, source: usize, target: usize, own: Value, freeze: bool, retires: bool) -> Option<()> {
        let request = self.request(target, own, retires)?;
        self.moves.requests.push((source, request.clone()));
        self.world.rng.random_bool(0.95).then_some(())?;
        let export = self.export(source, request, freeze)?;
        self.moves.exports.push((target, export.clone()));
        self.world.rng.random_bool(0.9).then_some(())?;
        self.import(target, export)
    }
}

/// The operator waits for such a command, since its word holds only until the cluster is put to work again.
fn retires(order: &Order) -> bool {
    matches!(order, Order::ExportFor { request, .. } if request.source_retired)
}

/// To a new cluster or an earlier one: with both live, with `--freeze`, or from a retired source.
pub fn move_on(run: &mut Schedule) -> Option<()> {
    run.may_move()?;
    let source = if run.world.rng.random_bool(0.5) { run.moves.newest } else { run.any_cluster() };
    let target = (source + run.world.rng.random_range(1..CLUSTERS)) % CLUSTERS;
    let record = run.world.clusters[source].pool()?;
    let (freeze, retires) = run.world.pick(&[(false, false), (false, false), (true, false), (true, true)]);
    let mut own = json!({"max_clock_skew": format!("{}ms", whole_millis(record.largest_skew))});
    let is_new = run.world.clusters[target].pool().is_none();
    if run.world.rng.random_bool(if is_new && !retires { 0.95 } else { 0.4 }) {
        own["machine_ids"] = run.machine_ids_for(source).into();
    }
    if let Some([kept, other]) = record.pool.shard.halves().filter(|_| is_new && !freeze) {
        own["shard"] = other.to_string().into();
        if run.world.rng.random_bool(0.9) {
            _ = run.insist(source, Order::Apply(pool_file(json!({"shard": kept.to_string()}))));
        }
    }
    if run.world.rng.random_bool(0.15) {
        own["shard"] = run.world.pick(&SHARDS).into();
    }
    // A target that asked for more than it lists has some to pass on.
    if is_new && !retires && run.world.rng.random_bool(0.5) {
        let mut more = own.clone();
        let first = 8 * run.world.rng.random_range(1..4);
        more["machine_ids"] = format!("{first}-{}", first + 3).into();
        run.request(target, more, false).and_then(|request| run.export(source, request, freeze));
    }
    run.carry(source, target, own, freeze, retires);
    Some(())
}

/// One cluster takes another's shards, and perhaps its machine IDs too.
pub fn wind_up(run: &mut Schedule) -> Option<()> {
    let (source, target, retires) = (run.any_cluster(), run.any_cluster(), run.world.rng.random_bool(0.5));
    (source != target).then(|| run.may_move())??;
    run.carry(source, target, json!({}), true, retires);
    Some(())
}

/// An earlier request or export is used again, or late: where it was meant, or anywhere.
pub fn replay(run: &mut Schedule) -> Option<()> {
    let (target, mut export) = run.moves.exports.choose(&mut run.world.rng)?.clone();
    run.may_move()?;
    let anywhere = run.world.rng.random_range(0..CLUSTERS);
    if run.world.rng.random_bool(0.4) {
        let (source, request) = run.moves.requests.choose(&mut run.world.rng)?.clone();
        let (source, freeze) = (run.world.pick(&[source, source, anywhere]), run.world.rng.random_bool(0.5));
        export = run.export(source, request, freeze).unwrap_or(export);
    }
    let target = run.world.pick(&[target, anywhere]);
    run.import(target, export);
    Some(())
}

/// Machine IDs or a shard for `apply`, whoever has them.
pub fn reach_out(run: &mut Schedule) -> Option<()> {
    run.may_move()?;
    let (cluster, other) = (run.any_cluster(), run.any_cluster());
    let listed = run.world.clusters[other].pool()?.pool.machine_ids.to_string();
    let (shard, machine_ids) = (run.world.pick(&SHARDS), run.machine_ids_for(other));
    let files = [json!({"shard": shard}), json!({"machine_ids": listed}), json!({"machine_ids": machine_ids})];
    let file = pool_file(run.world.pick(&files));
    run.start_command(cluster, Order::Apply(file));
    Some(())
}

/// Someone sees `counter_frozen` at a source, and tries what needs no `--force`. Or freezes a pool for nobody.
pub fn thaw(run: &mut Schedule) -> Option<()> {
    let cluster = run.any_cluster();
    let record = run.world.clusters[cluster].pool()?;
    let store = &run.world.clusters[cluster];
    let frozen = store.addresses().filter(|it| store.counter(it).is_some_and(|it| it.frozen == Some(Frozen::Exported)));
    let order = match frozen.last().filter(|_| record.is_handed_over) {
        Some(Address::Counter(name, _)) if run.world.rng.random_bool(0.4) => Order::Thaw(name.clone()),
        Some(_) => Order::TakeBack { file: None, force: false },
        None => run.world.rng.random_bool(0.1).then_some(Order::Export { freeze: true })?,
    };
    run.start_command(cluster, order);
    Some(())
}
