//! One run: a small pool, more sidecars than it has machine IDs, and requests mixed with faults.

use std::sync::LazyLock;

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};
use sideflake::admin::Export;
use sideflake::pool::PoolFile;
use sideflake::record::Record;

use super::faults::{self, Fault};
use super::moves::Moves;
use super::strips;
use crate::world::{Cluster, Fate, MIDNIGHT, Millis, Order, Process, SECOND, Tally, World};

const STEPS: usize = 40;
/// One seed in so many runs a pool in Redis instead.
const REDIS_EVERY: u64 = 10;
const MOVING_SHARE: f64 = 0.15;

#[derive(Clone, Copy, PartialEq)]
enum Life {
    /// Nothing is rolled back or lost, and the pulse pod is spared.
    Ordinary,
    Troubled,
    Disastrous,
}

/// Not every run that may have a disaster meets its assumptions.
const LIVES: [Life; 7] = {
    use Life::{Disastrous, Ordinary, Troubled};
    [Ordinary, Troubled, Troubled, Disastrous, Disastrous, Disastrous, Disastrous]
};

/// The first nine are unique by span, the rest by block. Small sequences and blocks make a repeat likely if one can be.
static GENERATORS: LazyLock<Vec<(String, Value)>> = LazyLock::new(|| {
    let text = "
        flake:  {kind: snowflake}
        tight:  {kind: snowflake, layout: {time_bits: 41, machine_bits: 5, sequence_bits: 10, tick: 1ms}}
        wide:   {kind: snowflake, layout: {time_bits: 38, machine_bits: 5, sequence_bits: 14, tick: 13ms}}
        sony:   {kind: snowflake, layout: sonyflake, encoding: base62}
        narrow: {kind: snowflake, layout: {time_bits: 41, machine_bits: 5, sequence_bits: 1, tick: 1ms}}
        slow:   {kind: snowflake, layout: {time_bits: 36, machine_bits: 5, sequence_bits: 3, tick: 700ms}}
        mulsid: {kind: mulsid}
        object: {kind: objectid}
        tsid:   {kind: snowflake, encoding: crockford32, prefix: t_,
                 layout: {time_bits: 42, sequence_bits: 2, machine_bits: 20, order: [time, sequence, machine]}}
        code:   {kind: code, length: 5, block: 4}
        long:   {kind: code, length: 6, block: 4}
        pin:    {kind: code, alphabet: digits, length: 6, block: 2}
        row:    {kind: counter, block: 3}
        order:  {kind: dated, block: 3}
        ticket: {kind: dated, timezone: Europe/Warsaw, block: 1}
        month:  {kind: dated, pattern: 'M/{yyyy}/{MM}/{n}', block: 3}
        year:   {kind: dated, pattern: '{n}/{yy}', timezone: Europe/Warsaw, block: 2}
        gift:   {kind: code, length: 6, alphabet: crockford32, check: true, prefix: G-, block: 4}
        link:   {kind: counter, encoding: base36, digits: 6, deny: [ab, 1x], start: 480800, block: 5}";
    PoolFile::parse(text).unwrap().0.into_iter().collect()
});
const SPAN_KINDS: usize = 9;

pub struct Backup {
    pub cluster: usize,
    pub objects: Cluster,
    pub export: Export,
}

pub struct Schedule {
    pub world: World,
    /// The pool file that was first applied.
    pub first_file: PoolFile,
    /// Its `lease_duration`, which is the scale of pauses and clock steps.
    pub duration: Millis,
    /// The generators of every file so far.
    pub generators: Vec<&'static str>,
    /// Those that have not been told to stop.
    pub sidecars: Vec<Process>,
    pub pulse_pods: Vec<Process>,
    pub pulse_pods_ever: Vec<Process>,
    pub commands: Vec<Process>,
    pub advances: Vec<Process>,
    /// The true times at which IDs were asked for. Clocks step back to these.
    pub history: Vec<Millis>,
    pub is_healed: bool,
    pub is_ordinary: bool,
    /// A Lease was deleted or rolled back.
    pub has_lost_spans: bool,
    pub lost_record: Option<Record>,
    /// How many racing `apply`s there were.
    pub applies: usize,
    pub moves: Moves,
    /// Of one cluster, and an ancestor of its present state.
    pub snapshot: Option<(usize, Cluster)>,
    /// The first cluster's objects as somebody has saved them.
    pub saved: Option<Cluster>,
    pub backup: Option<Backup>,
}

impl Schedule {
    /// Panics if a check fails.
    pub fn run(seed: u64, is_traced: bool) -> (Tally, Option<Vec<String>>) {
        let world = World::new(seed, is_traced);
        let mut world = if seed % REDIS_EVERY == 1 { super::redis::run(world) } else { Self::run_in(world, seed) };
        let tally = Tally { schedules: 1, calls: world.calls, ids: world.ledger.issued(), ..world.tally.clone() };
        (tally, world.trace.take())
    }

    fn run_in(mut world: World, seed: u64) -> World {
        let life = world.pick(&LIVES);
        let mut schedule = Self::new(world, life);
        let rng = &mut schedule.world.rng;
        // Each run leaves out some of the faults, since some hide others.
        let share = if life == Life::Disastrous { 0.25 } else { 0.5 };
        let accidents = faults::ACCIDENTS.iter().filter(|_| life != Life::Ordinary);
        let mut faults: Vec<_> = faults::ORDINARY.iter().chain(accidents).filter(|_| rng.random_bool(share)).collect();
        // A few runs have many moves, since the faults of moves show only in a series of them.
        if life != Life::Ordinary && rng.random_bool(MOVING_SHARE) {
            faults.extend(&faults::MOVES);
        }
        if life == Life::Disastrous {
            faults.extend(faults::DISASTERS.iter().chain(faults::RECOVERIES.iter().filter(|_| seed.is_multiple_of(3))));
        }
        for _ in 0..STEPS {
            schedule.pass_time();
            schedule.ask_everyone();
            if let Some((name, fault)) = faults.choose(&mut schedule.world.rng) {
                schedule.inject(name, *fault);
            }
            schedule.demand_no_cost();
        }
        schedule.heal();
        schedule.demand_progress();
        schedule.demand_no_cost();
        let faults = &schedule.world.tally.faults;
        if faults.keys().any(|fault| faults::ROLLBACKS.iter().any(|kind| fault.starts_with(kind))) {
            schedule.world.tally.outcome("schedule with a disaster");
        }
        schedule.world
    }

    fn new(mut world: World, life: Life) -> Self {
        // Spans must outlast a restore for it to matter. Only the default has a beat that is a tenth of a round.
        let durations = if life == Life::Troubled { [2, 4, 10] } else { [10, 20, 30] };
        let duration = if world.rng.random_bool(0.01) { 600 } else { world.pick(&durations) } * SECOND;
        world.now = MIDNIGHT - world.rng.random_range(0..duration * if life == Life::Disastrous { 6 } else { 3 });
        world.network.loss = world.pick(&[0.0, 0.05, 0.3]);
        world.network.latency = world.pick(&[3, 30, 100]);
        let chosen = [0..SPAN_KINDS, 0..GENERATORS.len(), SPAN_KINDS..GENERATORS.len()];
        let chosen = chosen.map(|range| &GENERATORS[world.rng.random_range(range)]);
        let highest_machine = world.pick(if life == Life::Disastrous { &[0, 3, 5, 7] } else { &[0, 0, 1, 2] });
        let first_file = pool_file(json!({
            "machine_ids": format!("0-{highest_machine}"),
            "restores": if life == Life::Troubled { world.pick(&["guard", "ignore"]) } else { "guard" },
            "lease_duration": format!("{duration}ms"),
            "max_clock_skew": world.pick(&["1s", "2s", "3s"]),
            "generators": Value::Object(chosen.into_iter().cloned().collect()),
        }));
        let mut schedule = Self {
            commands: vec![world.start_command(0, Order::Apply(first_file.clone()))],
            history: vec![world.now],
            world,
            first_file,
            duration,
            generators: chosen.iter().map(|(name, _)| name.as_str()).collect(),
            sidecars: Vec::new(),
            advances: Vec::new(),
            is_healed: false,
            is_ordinary: life == Life::Ordinary,
            has_lost_spans: false,
            pulse_pods: Vec::new(),
            pulse_pods_ever: Vec::new(),
            saved: None,
            lost_record: None,
            applies: 0,
            moves: Moves::default(),
            snapshot: None,
            backup: None,
        };
        // In most runs the faults begin once there is a pool.
        if life != Life::Troubled {
            schedule.world[schedule.commands[0]].link.fate = Some(Fate::Answered);
        }
        if life != Life::Troubled || schedule.world.rng.random_bool(0.7) {
            _ = schedule.world.finish(schedule.commands[0]);
        }
        if schedule.is_ordinary {
            let pod = schedule.start_pulse_pod(0);
            schedule.await_pulse_pod(pod);
        } else if schedule.world.rng.random_bool(0.6) {
            schedule.start_pulse_pod(0);
        }
        for _ in 0..schedule.world.rng.random_range(2..=4) {
            schedule.start_sidecar();
        }
        schedule
    }

    /// The first file, with other durations, more machine IDs or another generator.
    pub fn changed_file(&mut self, cluster: usize) -> PoolFile {
        let durations = [self.duration / 5, self.duration / 2, self.duration, self.duration.max(10 * SECOND)];
        let durations = durations.map(|duration| duration.max(2 * SECOND));
        let first = self.world.clusters[cluster].pool().and_then(|it| Some(it.pool.machine_ids.iter().next()?.0));
        let file = pool_file(json!({
            "machine_ids": format!("{},{}", first.unwrap_or(0), self.machine_ids_for(cluster)),
            "lease_duration": format!("{}ms", self.world.pick(&durations)),
            "max_clock_skew": self.world.pick(&["1s", "2s", "3s"]),
            "restores": if self.duration < 10 * SECOND { self.world.pick(&["guard", "ignore"]) } else { "guard" },
            "generators": self.another_generator(),
        }));
        file.over(&self.first_file)
    }

    /// Once a run has four, it is the last again, which another cluster may lack.
    pub fn another_generator(&mut self) -> Value {
        if self.generators.len() < 4 {
            self.generators.push(&GENERATORS[self.world.rng.random_range(0..GENERATORS.len())].0);
        }
        Value::Object(GENERATORS.iter().filter(|(name, _)| name == self.generators[3]).cloned().collect())
    }

    pub fn start_pulse_pod(&mut self, cluster: usize) -> Process {
        let pod = self.world.start_pulse_pod(cluster);
        self.world[pod].link.fate = self.is_ordinary.then_some(Fate::Answered);
        self.pulse_pods.push(pod);
        self.pulse_pods_ever.push(pod);
        pod
    }

    /// Whether no command runs, or has a write on its way.
    pub fn is_quiet(&self) -> bool {
        !self.commands.iter().any(|command| self.world.has_effect(*command))
    }

    pub fn start_sidecar(&mut self) {
        if let Some(cluster) = self.cluster_for_sidecar() {
            self.start_sidecar_in(cluster);
        }
    }

    pub fn start_sidecar_in(&mut self, cluster: usize) {
        let is_true = self.is_healed || self.world.rng.random_bool(0.5);
        let clock = if is_true { 0 } else { self.world.rng.random_range(-2000..3000) };
        // Such a pod fetches the others on first use.
        let wanted = self.world.rng.random_bool(0.2).then(|| [self.world.pick(&self.generators)]);
        self.sidecars.push(self.world.start_sidecar_for(cluster, clock, wanted.as_ref().map(|names| &names[..])));
    }

    /// Half of the steps are a few events long, so that faults fall between the calls of one round.
    fn pass_time(&mut self) {
        let world = &mut self.world;
        let end = world.now + world.rng.random_range(0..self.duration / 4);
        let events = if world.rng.random_bool(0.5) { world.rng.random_range(0..12) } else { usize::MAX };
        (0..events).all(|_| world.step(end));
    }

    pub fn ask_everyone(&mut self) {
        let world = &mut self.world;
        self.history.push(world.now);
        for &sidecar in &self.sidecars {
            if world[sidecar].paused_until <= world.now {
                let (generator, count) = (world.pick(&self.generators), world.pick(&[1, 1, 1, 2, 3, 5, 20]));
                let wait = world.pick(&[0, 0, 0, 0, 20, 100]);
                let request = world.pick(&[World::ask_within, World::ask_within, World::take]);
                _ = request(world, sidecar, generator, count, wait);
                strips::compose(world, sidecar, self.generators[0]);
            }
        }
    }

    fn inject(&mut self, name: &'static str, fault: Fault) {
        if fault(self).is_some() {
            self.world.tally.fault(name);
            self.world.note(|| format!("that was the fault: {name}"));
        }
    }
}

pub fn pool_file(settings: Value) -> PoolFile {
    PoolFile(serde_json::from_value(settings).unwrap())
}
