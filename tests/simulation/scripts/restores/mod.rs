//! The store is rolled back in place. A round is 2 s here.

mod costs;
mod counters;
mod foreign_writes;
mod machine_ids;
mod pulse;

use std::time::Duration;

use super::pool;
use crate::world::{Cluster, Process, SECOND, World};

const DOWNTIME: i64 = 11 * SECOND;
/// Enough for a sidecar to take a silent pulse over, and to reserve again.
const TAKEOVER: i64 = 12 * SECOND;
/// Machine IDs 0 to 2, and the spare 3.
const FOUR: &str = "machine_ids: 0-3";

impl World {
    fn snapshot(&self) -> Cluster {
        self.clusters[0].clone()
    }

    /// Ends when the store serves again.
    fn roll_back(&mut self, snapshot: &Cluster) {
        self.restore(0, snapshot, DOWNTIME);
        self.run(DOWNTIME);
    }

    /// Starts a sidecar, and waits until it has taken a silent pulse over and has its first blocks.
    fn take_over(&mut self) -> Process {
        let sidecar = self.serve(0);
        self.run(2 * SECOND);
        sidecar
    }

    /// Takes five values each second.
    fn work(&mut self, sidecar: Process, generator: &str, seconds: i64) {
        for _ in 0..seconds {
            self.ask(sidecar, generator, 5).unwrap();
            self.run(SECOND);
        }
    }

    /// Takes whatever it is given.
    fn try_to_work(&mut self, sidecar: Process, generator: &str, length: i64) {
        for _ in 0..length / 250 {
            _ = self.ask_within(sidecar, generator, 5, 0);
            self.run(250);
        }
    }

    /// The sidecar works and is killed, and the store then forgets all since `snapshot`.
    fn lose_work(&mut self, sidecar: Process, generator: &str, seconds: i64, snapshot: &Cluster) {
        self.work(sidecar, generator, seconds);
        self.kill(sidecar);
        self.roll_back(snapshot);
    }

    fn silence(&self) -> Duration {
        self.clusters[0].pulse().unwrap().silence
    }
}

/// A pool whose counters know the rate of `work`.
fn busy_pool(changes: &str, generator: &str) -> (World, Process) {
    let mut world = pool(changes);
    let a = world.serve(0);
    world.work(a, generator, 25);
    (world, a)
}
