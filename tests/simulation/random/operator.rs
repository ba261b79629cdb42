//! What operators do, by the manual, while the faults go on.

use std::collections::BTreeMap;

use rand::RngExt;
use rand::seq::IndexedRandom;
use sideflake::pool::Name;
use sideflake::record::{Address, Frozen, Lane, Pulse};
use sideflake::time::UnixMs;

use super::schedule::Schedule;
use crate::world::{Fate, Finished, Format, Link, Order, Process, SECOND};

impl Schedule {
    pub fn is_advancing(&self) -> bool {
        self.advances.iter().any(|command| self.world.has_effect(*command))
    }

    pub fn has_restored(&self) -> bool {
        self.world.tally.faults.keys().any(|fault| fault.starts_with("store: restored"))
    }

    /// As an operator who repeats a command until it has come through.
    pub fn without_loss(&mut self, cluster: usize, order: Order) -> Finished {
        self.world.run((self.world.network.down_until - self.world.now).max(0));
        let command = self.start_command(cluster, order);
        self.world[command].link = Link { fate: Some(Fate::Answered), server: Some(0), ..Link::default() };
        self.world.finish(command)
    }

    pub fn start_command(&mut self, cluster: usize, order: Order) -> Process {
        let is_advance = matches!(order, Order::AdvanceTo(..) | Order::AdvancePast(..) | Order::Thaw(_));
        // An export that is given a date far ahead is safe, but bars its machine IDs until then.
        let needs_the_date = is_advance || matches!(order, Order::Export { .. } | Order::ExportFor { .. });
        let command = self.world.start_command(cluster, order);
        self.commands.push(command);
        self.world[command].link.server = needs_the_date.then_some(0);
        if is_advance {
            self.advances.push(command);
        }
        command
    }

    /// The listed counters that are sound, or those that are lost.
    pub fn counters(&self, are_sound: bool) -> Vec<(usize, Name, Address)> {
        let mut counters = Vec::new();
        for (index, cluster) in self.world.clusters.iter().enumerate().filter(|(index, _)| self.counts_in(*index)) {
            for (name, generator) in cluster.pool().iter().flat_map(|record| &record.pool.generators) {
                let address = generator.kind.counter_store().map(|home| Address::Counter(name.clone(), home));
                let address = address.filter(|address| cluster.is_sound(address) == are_sound);
                counters.extend(address.map(|address| (index, name.clone(), address)));
            }
        }
        counters
    }

    pub fn stop_sidecars(&mut self, cluster: usize) -> usize {
        let stopped: Vec<_> = self.sidecars.extract_if(.., |sidecar| self.world[*sidecar].cluster == cluster).collect();
        for &sidecar in &stopped {
            match self.world.rng.random_bool(0.8) {
                true => self.world.terminate(sidecar, 1500),
                false => self.world.kill(sidecar),
            }
        }
        stopped.len()
    }
}

pub fn apply(run: &mut Schedule) -> Option<()> {
    // Resolving a pool file is the costliest thing in a run.
    (run.applies < 4).then(|| {
        run.applies += 1;
        let cluster = run.any_cluster();
        let file = run.changed_file(cluster);
        run.start_command(cluster, Order::Apply(file));
    })
}

/// A later `apply` may bring it back. The first generator stays, since the healing asks for it.
pub fn retire(run: &mut Schedule) -> Option<()> {
    let name = run.generators.choose(&mut run.world.rng).filter(|name| **name != run.generators[0])?.parse().ok()?;
    let cluster = run.any_cluster();
    run.start_command(cluster, Order::Retire(name));
    Some(())
}

/// To a number just below or above where the counter stands.
pub fn advance(run: &mut Schedule) -> Option<()> {
    let (cluster, name, address) = run.counters(true).choose(&mut run.world.rng)?.clone();
    let (stored, now) = (&run.world.clusters[cluster], UnixMs(run.world.now));
    let counter = stored.counter(&address)?;
    // While a skip is due, the counter may freeze. An `advance` then mends it, and its number must be right.
    let is_due = |pulse: &Pulse| pulse.is_silent(now) || pulse.silence > counter.usage.answered;
    let (&lane, &next) =
        counter.next.last_key_value().filter(|_| !(run.has_restored() && stored.pulse().is_some_and(is_due)))?;
    let value = next.saturating_add_signed(run.world.rng.random_range(-10..10));
    run.start_command(cluster, Order::AdvanceTo(name, lane, value));
    Some(())
}

/// Either stops the sidecars and passes the IDs that were issued, or leaves them running and passes all that was reserved.
/// A counter that a doubt has frozen needs neither if nothing was restored.
pub fn mend(run: &mut Schedule) -> Option<()> {
    let (cluster, name, address) = run.counters(false).choose(&mut run.world.rng)?.clone();
    let stored = &run.world.clusters[cluster];
    let is_doubted = stored.counter(&address).is_some_and(|counter| counter.frozen == Some(Frozen::Doubted));
    let is_false_alarm = is_doubted && !stored.version(&address)?.is_foreign && !run.has_restored();
    let reserved = Some(stored.reached(&address)).filter(|_| run.world.rng.random_bool(0.5));
    let stopped = if reserved.is_some() || is_false_alarm { 0 } else { run.stop_sidecars(cluster) };
    let order = match is_false_alarm {
        true => Order::Thaw(name),
        false => past_all_issued(run, cluster, &name, reserved.unwrap_or_default()),
    };
    let command = run.start_command(cluster, order);
    if run.world.finish(command).is_ok() {
        run.world.tally.outcome("counter mended");
    }
    (0..stopped).for_each(|_| run.start_sidecar());
    Some(())
}

/// An `advance` past the highest IDs, and past all that is known to be `reserved`.
pub fn past_all_issued(run: &mut Schedule, cluster: usize, name: &Name, reserved: BTreeMap<Lane, u64>) -> Order {
    let record = run.world.clusters[cluster].pool().expect("a record lists the counter");
    let kind = &record.pool.generators[name].kind;
    let mut highest = run.world.ledger.book(name).highest.clone();
    // Midnight may have passed by the store's clock, or pass before the command has read it.
    for time in [run.world.now, run.world.now + run.world.network.servers[0] + 2 * SECOND] {
        highest.entry(kind.calendar().map(|calendar| calendar.period_at(UnixMs(time)).date)).or_default();
    }
    for (lane, next) in &reserved {
        highest.entry(*lane).and_modify(|value| *value = *next.max(value)).or_insert(*next);
    }
    let (format, mut ids) = (Format::new(name, &record, &run.world.clusters[cluster]), Vec::new());
    highest.into_iter().for_each(|(lane, value)| format.of_values(lane, [value], |id| ids.push(id)));
    Order::AdvancePast(name.clone(), ids)
}
