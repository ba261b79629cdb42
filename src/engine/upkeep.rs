//! The engine's side towards the store: which calls to make, and what follows from their replies.

use std::rc::Rc;
use std::time::Duration;

use rand::RngExt;

use super::agenda::{Agenda, GeneratorIndex, StoreCall, Task};
use super::issuer::Issuer;
use super::notice::Notice;
use super::state::Engine;
use crate::pool::{CounterStore, Kind, Restores};
use crate::record::{Outcome, PoolRecord};
use crate::reserve::{
    Action, CALL_TIMEOUT, Clearance, Doubts, Event, PulseKeeper, RecordReading, SpanKeeper, StoreClock,
};
use crate::time::{Now, UnixMs, Uptime};

impl Engine {
    /// Ask until there is none. Then ask again at the `deadline`, after a `handle`, or when it `needs_upkeep`.
    pub fn next_call(&mut self, now: Now) -> Option<StoreCall> {
        self.observe_clock(now);
        while let Some(task) = self.agenda.pop_due(now.uptime).or_else(|| self.dequeue()) {
            let action = self.poll(task, now);
            self.collect_notices(task);
            match action {
                Action::Call(call, timeout) => {
                    self.agenda.begin_call(task, now);
                    return Some(StoreCall { task, call, timeout });
                }
                // A deadline that has passed already must not make this loop spin.
                Action::Rest(until) => {
                    self.agenda.rest(task, until.map(|until| until.max(now.uptime + Duration::from_millis(1))))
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
        let sent = self.agenda.end_call(task);
        let is_external =
            matches!(task, Task::Counter(index) | Task::Claims(index) if self.issuers[index.0].marks.is_some());
        if let (Ok(reply), Some(pulse), false) = (&outcome, &mut self.pulse, is_external) {
            pulse.note_store_time(reply.time);
        }
        match task {
            Task::Record => {
                let reading = self.follower.handle(outcome, sent, now);
                self.on_record(reading, now);
                self.wake_uncleared();
            }
            Task::Lease => {
                if let Some((reply, record)) = outcome.as_ref().ok().zip(self.follower.record()) {
                    self.clock.compare(StoreClock::new(reply.time, sent.uptime, now, record.pool.max_clock_skew), now);
                }
                self.spans.as_mut().expect("it made the call").handle(outcome, now);
            }
            Task::Pulse => {
                if let Some(pulse) = &mut self.pulse {
                    pulse.handle(outcome, now);
                }
                self.wake_uncleared();
            }
            Task::Key => self.keys.handle(outcome, self.follower.record().expect("it names the key"), now),
            Task::Counter(index) | Task::Claims(index) => self.issuers[index.0].handle(outcome, now),
            Task::Mark(index) => self.issuers[index.0].marks.as_mut().expect("it made the call").handle(outcome),
        }
    }

    /// Whether the record now has another key or other generators. The process must then start afresh.
    pub fn is_pool_replaced(&self) -> bool {
        self.follower.is_replaced()
    }

    /// Stops issuing under the machine ID, begins to give it back, and raises the marks. Calls in flight must not be
    /// handled any more.
    pub fn release(&mut self, now: Now) {
        (self.is_releasing, self.agenda, self.span_ticket) = (true, Agenda::default(), None);
        self.spans.iter_mut().for_each(|spans| spans.release(now));
        self.agenda.wake(Task::Lease);
        self.begin_external_round();
    }

    pub fn is_released(&self) -> bool {
        self.is_releasing && self.is_machine_id_returned() && !self.is_noting_marks()
    }

    pub fn is_machine_id_returned(&self) -> bool {
        self.spans.iter().all(SpanKeeper::is_done)
    }

    /// Begins to keep a generator's supply ready.
    pub(super) fn activate(&mut self, index: GeneratorIndex) {
        let issuer = &mut self.issuers[index.0];
        if issuer.is_retired {
            return;
        }
        issuer.is_active = true;
        if issuer.spec.kind.needs_key() {
            self.agenda.wake(Task::Key);
        }
        match (&issuer.spec.kind, self.follower.record()) {
            (Kind::Span(_), Some(record)) if self.spans.is_none() && !self.is_releasing => {
                self.spans = Some(SpanKeeper::new(&self.setup.holder, record, self.rng.random()));
                self.agenda.wake(Task::Lease);
            }
            (Kind::Block(_), _) => self.queued.push(index),
            (Kind::Check(_), _) => self.agenda.wake(Task::Claims(index)),
            _ => {}
        }
    }

    fn poll(&mut self, task: Task, now: Now) -> Action {
        match task {
            Task::Lease => self.poll_lease(now),
            Task::Claims(index) => self.poll_claims(index, now),
            Task::Mark(index) => self.poll_mark(index, now),
            _ if self.is_releasing => Action::Rest(None),
            Task::Pulse => self.pulse.as_mut().map_or(Action::Rest(None), |pulse| pulse.poll(now)),
            Task::Record => self.follower.poll(self.last_doubt(), now),
            Task::Key => self.keys.poll(now),
            Task::Counter(index) => self.poll_counter(index, now),
        }
    }

    fn poll_lease(&mut self, now: Now) -> Action {
        let clearance = self.clearance(CounterStore::Pool, now);
        let Some(spans) = &mut self.spans else { return Action::Rest(None) };
        let action = spans.poll(now, &clearance);
        if spans.awaits_record() && self.span_ticket.is_none() {
            self.span_ticket = Some(self.follower.ask(spans.call_timeout(now)));
            self.agenda.wake(Task::Record);
        }
        if spans.needs_clearance() {
            self.await_clearance(Task::Lease, &clearance);
        }
        action
    }

    fn poll_counter(&mut self, index: GeneratorIndex, now: Now) -> Action {
        let Some(store) = self.store_of(index).filter(|_| self.is_active(index)) else { return Action::Rest(None) };
        let (mut clearance, is_busy) = (self.clearance(store, now), self.is_busy(store));
        // The restored record may not list this counter.
        let needs_record = matches!(&clearance, Clearance::Given(doubts) if self.follower.predates(doubts.last));
        if needs_record {
            clearance = self.follower.trouble().cloned().map_or(Clearance::Awaited, Clearance::Denied);
        }
        let issuer = &mut self.issuers[index.0];
        if is_busy && issuer.blocks().is_some_and(|keeper| keeper.can_wait(now)) {
            self.enqueue(index);
            return Action::Rest(None);
        }
        let action = issuer.poll(&clearance, now);
        match issuer.blocks().is_some_and(|keeper| keeper.needs_clearance(now)) {
            true if needs_record => {
                self.follower.ask(CALL_TIMEOUT);
                self.uncleared.insert(Task::Counter(index));
                self.agenda.wake(Task::Record);
            }
            true => self.await_clearance(Task::Counter(index), &clearance),
            false => {}
        }
        action
    }

    fn last_doubt(&self) -> Option<UnixMs> {
        self.pulse.as_ref()?.doubts().last
    }

    /// The external store is not restored with the pool's, so its counters do not depend on the pulse.
    fn clearance(&self, store: CounterStore, now: Now) -> Clearance {
        match (self.follower.copy(), &self.pulse, store) {
            (Some(copy), ..) => Clearance::Denied(copy.clone()),
            (None, Some(pulse), CounterStore::Pool) => pulse.clearance(now),
            (None, ..) => Clearance::Given(Doubts::default()),
        }
    }

    fn await_clearance(&mut self, task: Task, clearance: &Clearance) {
        if let (Clearance::Awaited, Some(pulse)) = (clearance, &mut self.pulse) {
            pulse.read_now();
            self.uncleared.insert(task);
            self.agenda.wake(Task::Pulse);
        }
    }

    fn wake_uncleared(&mut self) {
        std::mem::take(&mut self.uncleared).into_iter().for_each(|task| self.agenda.wake(task));
    }

    fn on_record(&mut self, reading: RecordReading, now: Now) {
        let mut is_awaited = self.span_ticket.take_if(|ticket| self.follower.has_answered(*ticket)).is_some();
        if let RecordReading::Found(record, clock, _) = &reading {
            self.clock.compare(*clock, now);
            // A span keeper that this record brings into being starts from this reading.
            is_awaited |= self.spans.is_none();
            self.adopt(record, now);
        } else if self.follower.record().is_none() {
            // Without a record there can be no claim, and the alerts watch for failed ones.
            self.notices.push(Notice::Keeper(None, Event::Operation { name: "claim", result: "error" }));
        }
        if let Some(spans) = self.spans.as_mut().filter(|_| is_awaited) {
            spans.on_record(reading, now);
            self.agenda.wake(Task::Lease);
        }
    }

    fn adopt(&mut self, record: &Rc<PoolRecord>, now: Now) {
        for index in (0..self.issuers.len()).map(GeneratorIndex) {
            let issuer = &mut self.issuers[index.0];
            issuer.configure(record, now);
            if issuer.is_retired && self.indexes.get(&issuer.name) == Some(&index) {
                issuer.is_active = false;
                self.indexes.remove(&issuer.name);
                self.notices.push(Notice::GeneratorRetired(index));
            } else if issuer.is_active && issuer.blocks().is_some() {
                self.enqueue(index);
            }
        }
        for (name, _) in record.pool.in_service() {
            if !self.indexes.contains_key(name) {
                let brought_back = self.issuers.iter().position(|issuer| issuer.name == *name && !issuer.is_retired);
                let index = GeneratorIndex(brought_back.unwrap_or(self.issuers.len()));
                if brought_back.is_none() {
                    self.issuers.push(Issuer::new(name, record, self.rng.random()));
                }
                self.indexes.insert(name.clone(), index);
                self.notices.push(Notice::GeneratorAdded(index));
                if self.setup.wanted.as_ref().is_none_or(|wanted| wanted.contains(name)) {
                    self.activate(index);
                }
            }
        }
        if self.setup.has_pulse && record.pool.restores == Restores::Guard {
            let new = || PulseKeeper::new(&self.setup.holder, self.setup.is_pulse_pod(), self.rng.random());
            self.pulse.get_or_insert_with(new).configure(&record.pool, now);
            self.agenda.wake(Task::Pulse);
        } else {
            self.pulse = None;
        }
        self.begin_external_round();
    }
}
