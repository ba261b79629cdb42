//! Ordinary life costs nothing: with no rollback, and the pulse's holder alive, nothing skips or freezes.

use rand::RngExt;

use super::schedule::Schedule;
use crate::world::{Fate, SECOND};

/// The store is away for everyone. Connections are refused, or they hang.
pub fn outage(run: &mut Schedule) -> Option<()> {
    let scale = run.world.pick(&[SECOND, run.duration, 3 * run.duration]);
    let world = &mut run.world;
    let (length, fate) = (world.rng.random_range(1..scale), world.pick(&[Fate::Refused, Fate::Dropped]));
    world.note(|| format!("the store is away for {length} ms: {fate:?}"));
    (world.network.down_until, world.network.outage) = (world.network.down_until.max(world.now + length), fate);
    Some(())
}

/// As a Deployment does it: the old pod stops once the new one is ready.
pub fn update_pulse_pod(run: &mut Schedule) -> Option<()> {
    let old = run.pulse_pods.pop()?;
    let new = run.start_pulse_pod(run.world[old].cluster);
    if run.is_ordinary {
        run.await_pulse_pod(new);
    }
    run.world.terminate(old, 1500);
    Some(())
}

impl Schedule {
    pub fn await_pulse_pod(&mut self, pod: crate::world::Process) {
        self.world.run((self.world.network.down_until - self.world.now).max(0));
        self.world.run_until("the pulse pod", |world| {
            world[pod].last_beat_seen.is_some() && { world.sidecar(pod).engine.pulse_obstacle().is_none() }
        });
    }

    /// An app's sidecar can hold the pulse for a moment, and the faults do not spare it then.
    pub fn demand_no_cost(&self) {
        if !self.is_ordinary {
            return;
        }
        let is_spared = |holder: &Option<_>| holder.is_some_and(|holder| self.pulse_pods_ever.contains(&holder));
        assert!(!self.world.doubted_holders.iter().any(is_spared), "a needless doubt: the pulse pod was alive");
        let had = |outcome| self.world.tally.outcomes.contains_key(outcome);
        // A counter that `apply` adds before the holder has vouched for an outage counts as lost.
        let losses =
            ["counter_frozen", "counter mended"].into_iter().filter(|_| !had("command found the pulse silent"));
        let cost = ["counter skipped", "skip too large"].into_iter().chain(losses).find(|cost| had(cost));
        assert!(cost.is_none() || !self.world.doubted_holders.is_empty(), "a cost in ordinary life: {cost:?}");
    }
}
