//! Gathers the keepers' events and changes of trouble as notices.

use super::agenda::Task;
use super::notice::Notice;
use super::state::Engine;

impl Engine {
    pub(super) fn collect_notices(&mut self, task: Task) {
        let name = match task {
            Task::Counter(index) | Task::Claims(index) | Task::Mark(index) => Some(self.issuers[index.0].name.clone()),
            Task::Record | Task::Lease | Task::Pulse | Task::Key => None,
        };
        let events = match task {
            Task::Counter(index) => self.issuers[index.0].blocks().map(|keeper| &mut keeper.events),
            Task::Lease => self.spans.as_mut().map(|spans| &mut spans.events),
            Task::Pulse => self.pulse.as_mut().map(|pulse| &mut pulse.events),
            Task::Record | Task::Key | Task::Claims(_) | Task::Mark(_) => None,
        };
        let events = events.into_iter().flat_map(|events| events.drain(..));
        self.notices.extend(events.map(|event| Notice::Keeper(name.clone(), event)));

        // The record, the Lease and the pulse count as one, so that an outage makes one notice.
        let (subject, trouble) = match task {
            Task::Record | Task::Lease | Task::Pulse => (Task::Record, self.trouble()),
            Task::Key => (task, self.keys.trouble()),
            Task::Counter(index) | Task::Claims(index) => (task, self.issuers[index.0].trouble()),
            Task::Mark(index) => (task, self.issuers[index.0].marks.as_ref().and_then(|marks| marks.trouble())),
        };
        let notice = match trouble.cloned() {
            Some(trouble) if self.reported.insert(subject, trouble.cause) != Some(trouble.cause) => {
                Notice::Troubled(name, trouble.refusal)
            }
            None if self.reported.remove(&subject).is_some() => Notice::Recovered(name),
            _ => return,
        };
        self.notices.push(notice);
    }
}
