//! Which of the engine's tasks is due, and when.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::record::Call;
use crate::time::{Now, Uptime};

/// A generator's place in one engine. It never changes, since an engine keeps the retired ones too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GeneratorIndex(pub(super) usize);

/// Each has one store call in flight at most. Those that ask for a reading come first, so that one read serves all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    Lease,
    Counter(GeneratorIndex),
    Claims(GeneratorIndex),
    Record,
    Pulse,
    Key,
    /// Raises the generator's mark.
    Mark(GeneratorIndex),
}

/// The driver makes this call, and gives the outcome to `Engine::handle`. Past the timeout that is "unavailable".
#[derive(Debug)]
pub struct StoreCall {
    pub task: Task,
    pub call: Call,
    pub timeout: Duration,
}

#[derive(Default)]
pub struct Agenda {
    due: BTreeMap<Task, Uptime>,
    /// The tasks that await a reply, with the time of their call. They are polled after it anyway.
    calling: BTreeMap<Task, Now>,
    woken: BTreeSet<Task>,
}

impl Agenda {
    pub fn wake(&mut self, task: Task) {
        if !self.calling.contains_key(&task) {
            self.due.remove(&task);
            self.woken.insert(task);
        }
    }

    #[inline]
    pub fn has_woken(&self) -> bool {
        !self.woken.is_empty()
    }

    pub fn pop_due(&mut self, now: Uptime) -> Option<Task> {
        self.woken.extend(self.due.extract_if(.., |_, at| *at <= now).map(|(task, _)| task));
        self.woken.pop_first()
    }

    pub fn rest(&mut self, task: Task, until: Option<Uptime>) {
        self.due.extend(until.map(|until| (task, until)));
    }

    pub fn begin_call(&mut self, task: Task, now: Now) {
        self.calling.insert(task, now);
    }

    /// Gives the time of the call.
    pub fn end_call(&mut self, task: Task) -> Now {
        self.woken.insert(task);
        self.calling.remove(&task).expect("only a call is answered")
    }

    pub fn calling(&self) -> impl Iterator<Item = Task> {
        self.calling.keys().copied()
    }

    pub fn deadline(&self) -> Option<Uptime> {
        self.due.values().min().copied()
    }
}
