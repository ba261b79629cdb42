//! The engine's side towards the store: which calls to make, and what follows from their replies.

use std::rc::Rc;

use rand::RngExt;

use super::agenda::{Agenda, GeneratorIndex, StoreCall, Task};
use super::issuer::Issuer;
use super::notice::Notice;
use super::state::Engine;
use crate::pool::Name;
use crate::record::{Outcome, PoolRecord};
use crate::reserve::{Action, Event, RecordReading, SpanKeeper, StoreClock, Trouble};
use crate::time::{Now, Uptime};

impl Engine {
    /// Ask until there is none. Then ask again at the `deadline`, after a `handle`, or when it `needs_upkeep`.
    pub fn next_call(&mut self, now: Now) -> Option<StoreCall> {
        self.observe_clock(now);
        while let Some(task) = self.agenda.pop_due(now.uptime) {
            match self.poll(task, now) {
                Action::Call(call, timeout) => {
                    self.agenda.begin_call(task, now.uptime);
                    return Some(StoreCall { task, call, timeout });
                }
                Action::Rest(until) => {
                    assert!(until.is_none_or(|until| until > now.uptime), "a stall: {task:?} spins");
                    self.agenda.rest(task, until);
                }
            }
        }
        None
    }

    pub fn deadline(&self) -> Option<Uptime> {
        self.agenda.deadline()
    }

    /// Whether a request or a report has left a call to make, or a notice to take.
    #[inline]
    pub fn needs_upkeep(&self) -> bool {
        self.agenda.has_woken() || !self.notices.is_empty()
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    pub fn handle(&mut self, task: Task, outcome: Outcome, now: Now) {
        self.observe_clock(now);
        let (sent, earlier) = (self.agenda.end_call(task), self.trouble_of(task).map(|trouble| trouble.cause));
        match task {
            Task::Record => {
                let reading = self.follower.handle(outcome, sent, now);
                self.on_record(reading, now);
            }
            Task::Lease => {
                if let Some((reply, record)) = outcome.as_ref().ok().zip(self.follower.record()) {
                    self.clock.compare(StoreClock::new(reply.time, sent, now, record.pool.max_clock_skew), now);
                }
                self.spans.as_mut().expect("it made the call").handle(outcome, now);
            }
            Task::Key => self.keys.handle(outcome, self.follower.record().expect("it names the key"), now),
            Task::Counter(index) => self.issuers[index.0].blocks().expect("it made the call").handle(outcome, now),
        }
        let name = if let Task::Counter(index) = task { Some(self.issuers[index.0].name.clone()) } else { None };
        self.pass_on_events(task, name.as_ref());
        let notice = match self.trouble_of(task) {
            trouble if trouble.map(|trouble| trouble.cause) == earlier => return,
            Some(trouble) => Notice::Troubled(name, trouble.refusal.clone()),
            None => Notice::Recovered(name),
        };
        self.notices.push(notice);
    }

    /// Whether the record now has another key or other generators. The process must then start afresh.
    pub fn is_pool_replaced(&self) -> bool {
        self.follower.is_replaced()
    }

    /// Stops issuing under the machine ID, and begins to give it back. Calls in flight must not be handled any more.
    pub fn release(&mut self) {
        (self.is_releasing, self.agenda, self.span_ticket) = (true, Agenda::default(), None);
        if let Some(spans) = &mut self.spans {
            spans.release();
            self.agenda.wake(Task::Lease);
        }
    }

    pub fn is_released(&self) -> bool {
        self.is_releasing && self.spans.as_ref().is_none_or(SpanKeeper::is_done)
    }

    fn poll(&mut self, task: Task, now: Now) -> Action {
        match task {
            Task::Lease => self.poll_lease(now),
            _ if self.is_releasing => Action::Rest(None),
            Task::Record => self.follower.poll(now),
            Task::Key => self.keys.poll(now),
            Task::Counter(index) => {
                self.issuers[index.0].blocks().map_or(Action::Rest(None), |keeper| keeper.poll(now))
            }
        }
    }

    fn poll_lease(&mut self, now: Now) -> Action {
        let Some(spans) = &mut self.spans else { return Action::Rest(None) };
        let action = spans.poll(now);
        if spans.awaits_record() && self.span_ticket.is_none() {
            self.span_ticket = Some(self.follower.ask(spans.call_timeout(now)));
            self.agenda.wake(Task::Record);
        }
        action
    }

    fn on_record(&mut self, reading: RecordReading, now: Now) {
        let mut is_awaited = self.span_ticket.take_if(|ticket| self.follower.has_answered(*ticket)).is_some();
        if let RecordReading::Found(record, clock) = &reading {
            self.clock.compare(*clock, now);
            self.adopt(record);
            self.notices.push(Notice::RecordRead);
            if self.spans.is_none() {
                self.spans = Some(SpanKeeper::new(&self.setup.holder, record, self.rng.random()));
                is_awaited = true;
            }
        } else if self.follower.record().is_none() {
            // Without a record there can be no claim, and the alerts watch for failed ones.
            self.notices.push(Notice::Keeper(None, Event::Operation { name: "claim", result: "error" }));
        }
        if let Some(spans) = self.spans.as_mut().filter(|_| is_awaited) {
            spans.on_record(reading, now);
            self.agenda.wake(Task::Lease);
        }
    }

    /// Each counter is read too, so that a frozen or lowered one is soon noticed.
    fn adopt(&mut self, record: &Rc<PoolRecord>) {
        for (name, spec) in &record.pool.generators {
            if !self.indexes.contains_key(name) {
                let index = GeneratorIndex(self.issuers.len());
                self.issuers.push(Issuer::new(name, record, self.rng.random()));
                self.indexes.insert(name.clone(), index);
                self.notices.push(Notice::GeneratorAdded(index));
                if spec.kind.needs_key() {
                    self.agenda.wake(Task::Key);
                }
            }
        }
        for (index, issuer) in self.issuers.iter_mut().enumerate() {
            issuer.configure(record);
            if issuer.blocks().is_some() {
                self.agenda.wake(Task::Counter(GeneratorIndex(index)));
            }
        }
    }

    fn pass_on_events(&mut self, task: Task, name: Option<&Name>) {
        let events = match task {
            Task::Counter(index) => self.issuers[index.0].blocks().map(|keeper| &mut keeper.events),
            Task::Lease | Task::Record | Task::Key => self.spans.as_mut().map(|spans| &mut spans.events),
        };
        let events = events.into_iter().flat_map(|events| events.drain(..));
        self.notices.extend(events.map(|event| Notice::Keeper(name.cloned(), event)));
    }

    /// The record and the Lease count as one, so that an outage makes one notice.
    fn trouble_of(&mut self, task: Task) -> Option<&Trouble> {
        match task {
            Task::Record | Task::Lease => self.trouble(),
            Task::Key => self.keys.trouble(),
            Task::Counter(index) => self.issuers[index.0].blocks()?.trouble(),
        }
    }
}
