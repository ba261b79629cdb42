//! The span keeper's rounds. One takes in the pool record, then renews the held Lease and probes another, or looks for
//! one to claim. Every reply about a Lease, from a read or a write, goes through `on_lease`.

use std::rc::Rc;
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::holding::{Holding, LeaseReading, Purpose, Write};
use super::round::{RecordReading, Round, State, Step};
use super::search::{Order, Search};
use crate::id::grid::MachineId;
use crate::record::{Address, Call, Lease, LeaseState, Outcome, PoolRecord, Record, StoreError, Version};
use crate::refusal::Code;
use crate::reserve::clearance::{Reading, is_fresh};
use crate::reserve::{Action, Backoff, CALL_TIMEOUT, Cause, Clearance, Doubts, Event};
use crate::time::{Now, Uptime, duration_text};

const SECOND: Duration = Duration::from_secs(1);

pub struct SpanKeeper {
    pub(super) holding: Holding,
    search: Search,
    pub(super) round: Round,
    pub(super) step: Step,
    sent: Now,
    record: Rc<PoolRecord>,
    pub(super) backoff: Backoff,
    pub(super) rng: SmallRng,
    pub events: Vec<Event>,
}

impl SpanKeeper {
    /// No other process may ever use the same `holder`.
    pub fn new(holder: &str, record: &Rc<PoolRecord>, seed: u64) -> Self {
        Self {
            holding: Holding::new(holder),
            search: Search::default(),
            round: Round::default(),
            step: Step::AwaitRecord,
            sent: Now::default(),
            record: Rc::clone(record),
            backoff: Backoff::default(),
            rng: SmallRng::seed_from_u64(seed),
            events: Vec::new(),
        }
    }

    pub fn poll(&mut self, now: Now, clearance: &Clearance) -> Action {
        if matches!(self.step, Step::Rest(until) if until <= now.uptime || self.round.is_outdated) {
            self.begin_round();
        }
        if matches!(&self.step, Step::Write(write) if !self.may_send(write.purpose, clearance, now)) {
            self.search.try_again();
            (self.step, self.round) = (Step::AwaitRecord, Round::default());
        }
        if matches!(self.step, Step::Search) {
            self.step = self.search(clearance, now);
        }
        let call = match &self.step {
            Step::ReadLease(machine) => Call::Read(Address::Lease(*machine)),
            Step::Write(Write { machine, expected, lease, .. }) => Call::Swap {
                address: Address::Lease(*machine),
                expected: expected.clone(),
                record: Record::Lease(lease.clone()),
            },
            Step::Rest(until) => return Action::Rest(Some(*until)),
            Step::Search => return Action::Rest(Some(self.search.next_read()).filter(|next| *next > now.uptime)),
            Step::AwaitRecord | Step::AwaitNewerRecord(_) | Step::Done => return Action::Rest(None),
        };
        self.sent = now;
        Action::Call(call, self.call_timeout(now))
    }

    /// Ends a rest early, or drops the one that would follow this round.
    pub fn begin_round(&mut self) {
        match (&self.step, self.round.state) {
            (Step::Rest(_), State::Releasing) => self.step = self.release_step(),
            (Step::Rest(_), _) => (self.step, self.round) = (Step::AwaitRecord, Round::default()),
            _ => self.round.is_outdated = true,
        }
    }

    /// Stops issuing for good and begins to give the Lease back. A call in flight is abandoned: do not `handle` it.
    pub fn release(&mut self, now: Now) {
        // After a restore, a version that is known from long ago can come up again under another holder.
        if now.uptime.since(self.sent.uptime).max(now.wall.since(self.sent.wall)) > self.record.pool.lease_duration / 2
        {
            self.holding.distrust_version();
        }
        (self.round, self.step) = (Round { state: State::Releasing, ..Round::default() }, self.release_step());
    }

    pub fn is_done(&self) -> bool {
        matches!(self.step, Step::Done)
    }

    /// Whether it rests until `on_record` brings a reading that was begun after this became true.
    pub fn awaits_record(&self) -> bool {
        matches!(self.step, Step::AwaitRecord | Step::AwaitNewerRecord(_))
    }

    /// Whether it waits for the pulse, or will once the pool record has come.
    pub fn needs_clearance(&self) -> bool {
        matches!(self.step, Step::Search) || matches!(self.step, Step::AwaitRecord) && !self.holds()
    }

    /// A call that hangs must leave time for another before the span, or the time to shut down, ends.
    pub fn call_timeout(&self, now: Now) -> Duration {
        match self.round.state {
            State::Releasing => Duration::from_millis(700),
            _ => self.remaining(now).map_or(CALL_TIMEOUT, |remaining| (remaining / 2).clamp(SECOND, CALL_TIMEOUT)),
        }
    }

    pub fn on_record(&mut self, reading: RecordReading, now: Now) {
        self.step = match (reading, std::mem::replace(&mut self.step, Step::Done)) {
            (RecordReading::Found(record, clock, sent), step) => {
                if record.pool.machine_ids != self.record.pool.machine_ids {
                    self.search.start_over();
                }
                (self.record, self.round.record_read_at, self.round.latest) = (record, sent, Reading { sent, clock });
                let Step::AwaitNewerRecord(reading) = step else { return self.step = self.proceed(now) };
                let mend = self.holding.mend(&reading, &self.record, clock.time, now);
                mend.map_or_else(|| self.consider(reading, now), Step::Write)
            }
            // Only the probe has failed.
            _ if self.has_renewed() => self.proceed(now),
            (RecordReading::Lacking(cause, detail), step) => match self.holding.held() {
                Some(tenure) => {
                    self.round.no_record = Some((cause, detail));
                    // Reading the Lease brings the store time that the renewal needs.
                    if matches!(step, Step::AwaitRecord) {
                        Step::ReadLease(tenure.span.machine)
                    } else {
                        self.proceed(now)
                    }
                }
                None => self.fail(cause, detail, now),
            },
            (RecordReading::Unanswered(detail), _) => self.fail(Cause::Unavailable, detail, now),
        };
    }

    pub fn handle(&mut self, outcome: Outcome, now: Now) {
        let (machine, write) = match std::mem::replace(&mut self.step, Step::Done) {
            Step::ReadLease(machine) => (machine, None),
            Step::Write(write) => (write.machine, Some(write)),
            _ => unreachable!("only those steps make a call"),
        };
        let reply = match outcome {
            Ok(reply) => reply,
            Err(error) => return self.step = self.on_error(machine, write, error, now),
        };
        self.round.latest = Reading::new(reply.time, self.sent, now, self.record.pool.max_clock_skew);
        let (time, found) = (reply.time, reply.lease());
        match write {
            Some(write) => self.on_written(machine, write.purpose, now),
            None if matches!(self.round.state, State::Probing(_, probed) if probed == machine) => {
                self.events.push(Event::Probed(LeaseState::of(found.as_ref().map(|(lease, _)| lease), time)));
            }
            None => {}
        }
        self.step = self.on_lease(machine, found, now);
    }

    /// The next thing that this round has to do.
    fn proceed(&mut self, now: Now) -> Step {
        if let Some(release) = self.holding.release_of_left() {
            return Step::Write(release);
        }
        let (pool, store_time) = (&self.record.pool, self.round.latest.clock.time);
        match (self.round.state, self.holding.held()) {
            (State::Releasing, _) => self.release_step(),
            (_, None) => Step::Search,
            (State::Securing, Some(tenure)) if tenure.must_reread => Step::ReadLease(tenure.span.machine),
            (State::Securing, Some(tenure)) if tenure.span.ceiling < store_time => self.on_span_passed(now),
            (State::Securing, Some(tenure)) => Step::Write(self.holding.renewal(tenure, pool, store_time, now)),
            (State::Probing(due, _), _) => Step::Rest(due),
            // The first pass reads every Lease that it has time for. Later ones read one each round, in place of the probe.
            (State::Moving(due), _) if self.search.is_repeat() || due <= now.uptime => Step::Rest(due),
            (State::Renewed(due) | State::Moving(due), Some(tenure)) => {
                let must_leave = self.search.must_leave(tenure.span.machine, &pool.machine_ids);
                if must_leave && self.round.no_record.is_none() { Step::Search } else { self.probe(due) }
            }
        }
    }

    fn probe(&mut self, due: Uptime) -> Step {
        let machines = &self.record.pool.machine_ids;
        let probe = machines.iter().nth(self.rng.random_range(0..machines.len())).expect("a pool has a machine ID");
        self.round.state = State::Probing(due, probe);
        Step::ReadLease(probe)
    }

    fn search(&mut self, clearance: &Clearance, now: Now) -> Step {
        if let Some((cause, detail)) = self.round.no_record.take() {
            return self.fail(cause, detail, now);
        }
        let order = if let Clearance::Given(doubts) = clearance { self.order_for(doubts) } else { None };
        let due = self.round.state.next_renewal().filter(|_| self.holds());
        let order = match (order, due, clearance) {
            (Some(order), Some(_), _) => order,
            // A holder does not let its next renewal wait for the pulse.
            (None, Some(due), _) => return self.probe(due),
            (None, None, Clearance::Denied(it)) => return self.fail(it.cause, it.refusal.detail.clone(), now),
            (None, None, _) => return Step::Search,
            (Some(_), None, _) if now.uptime < self.search.next_read() => return Step::Search,
            (Some(_), None, _) if !is_fresh(self.round.record_read_at, now) => return Step::AwaitRecord,
            (Some(order), None, _) => order,
        };
        self.round.state = due.map_or(State::Securing, State::Moving);
        let times = (self.round.latest.clock.time, now.uptime);
        match (self.search.next(order, &self.holding, &self.record, times, &mut self.rng), due) {
            (Ok(machine), _) => Step::ReadLease(machine),
            (Err(_), Some(due)) => Step::Rest(due),
            (Err((cause, detail)), None) => self.fail(cause, detail, now),
        }
    }

    fn order_for(&self, doubts: &Doubts) -> Option<Order> {
        Order::of(self.holds(), doubts.covers_spans(&self.record, self.round.latest.clock.time))
    }

    /// No write but a release rests on a reading from before a possible restore, and a claim heeds the latest doubt.
    fn may_send(&self, purpose: Purpose, clearance: &Clearance, now: Now) -> bool {
        match purpose {
            Purpose::Claim => {
                matches!(clearance, Clearance::Given(doubts) if self.order_for(doubts) == self.search.order())
                    && is_fresh(self.round.record_read_at, now)
            }
            Purpose::Renew | Purpose::TakeBack => self.round.latest.is_fresh(now),
            Purpose::Release | Purpose::Recreate | Purpose::Quarantine => true,
        }
    }

    fn on_written(&mut self, machine: MachineId, purpose: Purpose, now: Now) {
        self.events.push(purpose.counted("ok"));
        match purpose {
            Purpose::Claim | Purpose::Renew | Purpose::TakeBack => {
                self.round.state = State::renewed(self.record.pool.lease_duration, now, &mut self.rng);
                self.backoff.succeed();
            }
            Purpose::Release => {
                self.holding.on_released(machine);
                self.events.push(Event::Released(machine));
            }
            Purpose::Quarantine => self.events.push(Event::Quarantined(machine)),
            Purpose::Recreate => {}
        }
    }

    fn on_lease(&mut self, machine: MachineId, found: Option<(Lease, Version)>, now: Now) -> Step {
        self.events.extend(self.holding.observe(machine, found.as_ref()));
        if self.round.state == State::Releasing {
            return self.release_step();
        }
        if self.holding.confirm_claim(machine, found.as_ref(), !self.holds() || self.is_moving_to(machine)) {
            self.search.on_claimed(machine, &self.record.pool.machine_ids);
            self.events.push(Event::Claimed(machine));
        }
        let Some((lease, version)) = found else {
            return Step::Write(Write { machine, expected: None, lease: Lease::default(), purpose: Purpose::Recreate });
        };
        let reading = LeaseReading { machine, lease, version, clock: self.round.latest.clock };
        if reading.lease.ceiling.is_none() || self.holding.deleted().is_some_and(|span| span.machine == machine) {
            return Step::AwaitNewerRecord(reading);
        }
        self.consider(reading, now)
    }

    /// Once its claim is written, the state is `Renewed` again.
    fn is_moving_to(&self, machine: MachineId) -> bool {
        self.search.is_at(machine) && matches!(self.round.state, State::Moving(_) | State::Renewed(_))
    }

    /// Claims the Lease if this process needs one and it is free.
    fn consider(&mut self, reading: LeaseReading, now: Now) -> Step {
        self.search.note(&reading, &self.record);
        if !self.search.is_at(reading.machine) || self.holds() && !matches!(self.round.state, State::Moving(_)) {
            return self.proceed(now);
        }
        if !reading.clock.agrees {
            return self.on_clocks_differ(now);
        }
        self.holding.claim(reading, &self.record.pool, now).map_or_else(|| self.proceed(now), Step::Write)
    }

    /// A restore may have named this process again after another had the machine ID, so only a new claim will do.
    fn on_span_passed(&mut self, now: Now) -> Step {
        if !self.round.latest.clock.agrees {
            // One wrong date is no reason to give the Lease up. The next round reads it.
            self.holding.distrust_version();
            return self.on_clocks_differ(now);
        }
        self.holding.give_up();
        Step::Search
    }

    fn release_step(&self) -> Step {
        match self.holding.held() {
            Some(tenure) if tenure.must_reread => Step::ReadLease(tenure.span.machine),
            Some(tenure) => Step::Write(self.holding.release_of(tenure)),
            None => Step::Done,
        }
    }

    fn on_error(&mut self, machine: MachineId, write: Option<Write>, mut error: StoreError, now: Now) -> Step {
        let is_own = self.holding.span().is_some_and(|span| span.machine == machine);
        if let Some(Write { expected, purpose, .. }) = &write {
            error = self.backoff.diagnose_swap(Address::Lease(machine), expected.as_ref(), error);
            if is_own {
                self.holding.distrust_version();
            }
            if error == StoreError::Conflict {
                self.events.push(purpose.counted("conflict"));
                return Step::ReadLease(machine);
            }
        }
        // A Role that has shrunk never lets this Lease be renewed again. Look for another while half the span is left.
        // If the pool record is forbidden too, it is an outage, and the Lease is worth keeping.
        let is_shut_out = matches!(error, StoreError::Forbidden(_)) && self.round.no_record.is_none();
        if is_own && is_shut_out && self.remaining(now) < Some(self.record.pool.lease_duration / 2) {
            self.holding.give_up();
        }
        if self.round.state == State::Releasing {
            self.events.push(Purpose::Release.counted("error"));
            return if error.is_lasting() { Step::Done } else { Step::Rest(now.uptime + SECOND / 10) };
        }
        if error.is_lasting() && !self.holds() {
            self.search.skip(error);
        } else if !self.has_renewed() {
            return self.fail((&error).into(), error.to_string(), now);
        }
        self.proceed(now)
    }

    fn on_clocks_differ(&mut self, now: Now) -> Step {
        let detail = format!(
            "this clock ({}) and the store's ({}) differ by more than max_clock_skew ({}); fix the time sync",
            now.wall,
            self.round.latest.clock.time,
            duration_text(self.record.pool.max_clock_skew)
        );
        self.fail(Cause::Clocks, detail, now)
    }

    fn fail(&mut self, cause: Cause, detail: String, now: Now) -> Step {
        if matches!(cause, Cause::Full | Cause::Clocks) {
            self.backoff.fail(cause, Code::NoLease.because(detail));
        } else {
            self.events.push(if self.holds() { Purpose::Renew } else { Purpose::Claim }.counted("error"));
            self.backoff.fail(cause, Code::StoreUnavailable.because(detail));
        }
        self.search.abandon_pass();
        let longest = match self.remaining(now) {
            _ if cause == Cause::Full => SECOND,
            Some(remaining) => (remaining / 8).clamp(SECOND / 10, 10 * SECOND),
            None => (self.record.pool.lease_duration / 10).clamp(SECOND / 2, 5 * SECOND),
        };
        Step::Rest(self.search.next_read().max(now.uptime + self.backoff.wait(longest, &mut self.rng)))
    }

    pub(super) fn holds(&self) -> bool {
        self.holding.held().is_some()
    }

    fn has_renewed(&self) -> bool {
        self.holds() && self.round.state.next_renewal().is_some()
    }

    fn remaining(&self, now: Now) -> Option<Duration> {
        self.span().map(|span| span.ceiling.since(now.wall)).filter(|remaining| !remaining.is_zero())
    }
}
