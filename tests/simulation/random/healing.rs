//! The end of a run: the faults stop, and every sidecar must reserve and issue again with no restart.

use sideflake::pool::Name;
use sideflake::refusal::Code;

use super::schedule::Schedule;
use super::{operator, recoveries};
use crate::world::{Link, Order, Process, SECOND, whole_millis};

impl Schedule {
    pub fn heal(&mut self) {
        self.is_healed = true;
        let world = &mut self.world;
        world.note(|| "the faults end".into());
        (world.network.loss, world.network.latency, world.network.servers) = (0.0, 3, [0; 3]);
        world.network.down_until = 0;
        for &sidecar in self.sidecars.iter().chain(&self.pulse_pods) {
            (world[sidecar].link, world[sidecar].clock) = (Link::default(), 0);
        }
        // Where a sidecar's clock and the store's were both wrong, nothing could tell, and only time heals it.
        let pauses = self
            .sidecars
            .iter()
            .chain(&self.pulse_pods)
            .chain(&self.commands)
            .map(|process| world[*process].paused_until);
        world.skip_to(pauses.fold(world.now.max(world.latest_agreed), i64::max));
        recoveries::restore_record(self);
        self.world.run_until("commands to end", |world| !self.commands.iter().any(|it| world.is_running(*it)));
        if self.world.clusters[0].pool().is_none_or(|record| record.is_pending()) {
            let command = self.start_command(0, Order::Apply(self.first_file.clone()));
            self.world.finish(command).expect("a stall: the pool cannot be created");
        }
    }

    pub fn demand_progress(&mut self) {
        let records = self.world.clusters.iter().filter_map(|cluster| cluster.pool());
        let quarantine = records.map(|record| whole_millis(record.longest_lease + record.largest_skew)).max().unwrap();
        // A dead holder's span, a quarantine or the wait after a doubt, and the time-outs and backoff that were under way.
        let (began, patience) = (self.world.now, 2 * quarantine + 30 * SECOND);
        let mut deadline = began + patience;
        let mut served = Vec::new();
        let mut spans = Vec::new();
        loop {
            // A doubt can freeze a counter late, and mending it may kill holders again.
            if operator::mend(self).is_some() {
                deadline = self.world.now.min(began + patience) + patience;
            }
            self.remove_surplus();
            let mut waiting = None;
            for sidecar in self.sidecars.clone() {
                // The first generator needs a machine ID, which a pod with a list takes only when asked.
                _ = self.world.ask_within(sidecar, self.generators[0], 1, 0);
                let span = self.world.sidecar(sidecar).engine.span();
                if !spans.iter().any(|(known, _)| *known == sidecar) {
                    spans.push((sidecar, span));
                }
                // What it reserved before the healing does not count.
                let has_new_ceiling = span.is_some() && !spans.contains(&(sidecar, span));
                let progress = if has_new_ceiling { self.ask_each(sidecar, &mut served) } else { Err(Code::NoLease) };
                waiting = waiting.or(progress.err().map(|code| (sidecar, code)));
            }
            let Some((sidecar, code)) = waiting else { break };
            assert!(self.world.now < deadline, "a stall: {sidecar} still answers {}", code.as_str());
            self.world.run((quarantine / 20).max(SECOND / 2));
        }
        for (cluster, _, address) in self.counters(true) {
            if self.world.clusters[cluster].counter(&address).is_some_and(|counter| counter.closed.is_some()) {
                self.world.tally.outcome("period closed");
            }
        }
    }

    /// Leaves each cluster no more sidecars than machine IDs.
    fn remove_surplus(&mut self) {
        let mut room = self.world.clusters.each_ref().map(|it| it.pool().map_or(0, |it| it.pool.machine_ids.len()));
        for sidecar in std::mem::take(&mut self.sidecars) {
            match &mut room[self.world[sidecar].cluster] {
                0 => self.world.terminate(sidecar, 1500),
                left => {
                    *left -= 1;
                    self.sidecars.push(sidecar);
                }
            }
        }
    }

    /// Asks each generator that has not yet `served`, a counting one for more than it holds.
    fn ask_each(&mut self, sidecar: Process, served: &mut Vec<(Process, Name)>) -> Result<(), Code> {
        let cluster = self.world[sidecar].cluster;
        let record = self.world.clusters[cluster].pool().expect("only a cluster with a pool has room");
        for (name, _) in record.pool.in_service() {
            let held = self.world.gauges(sidecar, name.as_str()).ok_or(Code::UnknownGenerator)?.buffered;
            if !served.contains(&(sidecar, name.clone())) && (held.is_none() || self.counts_in(cluster)) {
                self.world.use_up(sidecar, name.as_str(), 1)?;
                served.push((sidecar, name.clone()));
            }
        }
        Ok(())
    }
}
