//! Schedules written out by hand. The world checks each ID in these too, so a script asserts only what is its own.

mod applying;
mod changes;
mod clocks;
mod counters;
mod deletions;
mod fleets;
mod leases;
mod moves;
mod outages;
mod periods;
mod recoveries;
mod redis;
mod restores;
mod retirements;
mod series;
mod strips;
mod ticks;

use sideflake::admin::AdminError;
use sideflake::id::grid::MachineId;
use sideflake::pool::{CounterStore, PoolFile};
use sideflake::record::{Address, Call, Counter, Lease, Record};
use sideflake::reserve::Span;

use crate::world::{Id, Millis, NEVER, Order, Process, SECOND, World};

const BASE: &str = "
    machine_ids: 0
    lease_duration: 20s
    max_clock_skew: 5s
    generators:
      flake: {kind: snowflake}
      row: {kind: counter, block: 10}";

const LEASE: Address = Address::Lease(MachineId(0));

/// `BASE` with `changes` laid over it.
fn file(changes: &str) -> PoolFile {
    PoolFile::parse(changes).unwrap().over(&PoolFile::parse(BASE).unwrap())
}

fn pool(changes: &str) -> World {
    let mut world = World::new(1, true);
    world.command(Order::Apply(file(changes))).unwrap();
    world
}

/// With a pulse pod, so that no time without a sidecar raises a doubt.
fn guarded_pool(changes: &str) -> World {
    let mut world = pool(changes);
    world.start_pulse_pod(0);
    world.run(50);
    world
}

/// A paused holder and its span, which its own API server shows as live, and the sidecar that has taken its machine ID.
fn claimed_through_a_faster_server() -> (World, Process, Span, Process) {
    let mut world = pool("restores: ignore");
    world.network.servers = [0, 5 * SECOND, 0];
    let a = world.start_sidecar(0, 0);
    world[a].link.server = Some(0);
    let span = world.await_span(a);
    world[a].paused_until = NEVER;
    world.run_to(span.ceiling.0 - 4 * SECOND);
    let b = world.start_sidecar(0, 5 * SECOND);
    world[b].link.server = Some(1);
    world.await_span(b);
    world.one(b, "flake");
    (world, a, span, b)
}

fn counter_of(generator: &str) -> Address {
    Address::Counter(generator.parse().unwrap(), CounterStore::Pool)
}

fn reads_lease(call: &Call) -> bool {
    matches!(call, Call::Read(Address::Lease(_)))
}

fn writes_lease(call: &Call) -> bool {
    matches!(call, Call::Swap { record: Record::Lease(_), .. })
}

fn writes_counter(call: &Call) -> bool {
    matches!(call, Call::Swap { record: Record::Counter(_), .. })
}

/// Shorthand for cluster 0.
impl World {
    fn command(&mut self, order: Order) -> Result<(), AdminError> {
        let command = self.start_command(0, order);
        self.finish(command).map(drop)
    }

    fn apply(&mut self, text: &str) {
        self.command(Order::Apply(PoolFile::parse(text).unwrap())).unwrap();
    }

    /// Starts a sidecar, and waits until it has a machine ID and its first blocks.
    fn serve(&mut self, clock: Millis) -> Process {
        let sidecar = self.start_sidecar(0, clock);
        self.await_span(sidecar);
        self.run(50);
        sidecar
    }

    fn await_span(&mut self, sidecar: Process) -> Span {
        self.run_until("a span", |world| world.sidecar(sidecar).engine.span().is_some());
        self.span_of(sidecar)
    }

    fn span_of(&mut self, sidecar: Process) -> Span {
        self.sidecar(sidecar).engine.span().expect("it has a span")
    }

    fn one(&mut self, sidecar: Process, generator: &str) -> Id {
        self.ask(sidecar, generator, 1).unwrap()[0]
    }

    /// Sets a sidecar's clock to read `time` at this instant.
    fn set_clock(&mut self, sidecar: Process, time: Millis) {
        self[sidecar].clock = time - self.now;
    }

    fn run_to(&mut self, time: Millis) {
        self.run(time - self.now);
    }

    /// Carries out up to `events` events while `command` runs, and says whether it still does.
    fn step_into(&mut self, command: Process, events: usize) -> bool {
        (0..events).all(|_| self.is_running(command) && self.step(self.now + SECOND)) && self.is_running(command)
    }

    fn lease(&self) -> Option<Lease> {
        self.clusters[0].lease(MachineId(0)).cloned()
    }

    fn counter(&self, generator: &str) -> Option<Counter> {
        self.clusters[0].counter(&counter_of(generator)).cloned()
    }
}
