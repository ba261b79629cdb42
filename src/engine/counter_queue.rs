//! Limits how many counters are talking to a store at once.

use rand::RngExt;

use super::agenda::{GeneratorIndex, Task};
use super::state::Engine;
use crate::pool::CounterStore;
use crate::time::Uptime;

/// For each store, unless a request waits. Each call takes a connection, and sidecars that go through many counters in
/// different orders seldom race.
const COUNTER_CALLS_AT_ONCE: usize = 4;

impl Engine {
    pub(super) fn store_of(&self, index: GeneratorIndex) -> Option<CounterStore> {
        self.issuers[index.0].spec.kind.counter_store()
    }

    pub(super) fn is_busy(&self, store: CounterStore) -> bool {
        let is_there = |task: &Task| matches!(*task, Task::Counter(index) if self.store_of(index) == Some(store));
        self.agenda.calling().filter(is_there).count() >= COUNTER_CALLS_AT_ONCE
    }

    pub(super) fn enqueue(&mut self, index: GeneratorIndex) {
        if !self.queued.contains(&index) {
            self.queued.push(index);
        }
    }

    /// Any queued counter whose store has room for a call.
    pub(super) fn dequeue(&mut self) -> Option<Task> {
        while !self.queued.is_empty() {
            let open =
                [CounterStore::Pool, CounterStore::External].map(|store| Some(store).filter(|it| !self.is_busy(*it)));
            let (start, count) = (self.rng.random_range(0..self.queued.len()), self.queued.len());
            let mut places = (0..count).map(|step| (start + step) % count);
            let place = places.find(|place| open.contains(&self.store_of(self.queued[*place])))?;
            self.agenda.wake(Task::Counter(self.queued.swap_remove(place)));
            if let Some(task) = self.agenda.pop_due(Uptime::default()) {
                return Some(task);
            }
        }
        None
    }
}
