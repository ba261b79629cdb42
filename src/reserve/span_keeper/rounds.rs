//! The span keeper's talk with the store. A round takes in the pool record, then renews the held Lease and probes
//! another, or looks for one to claim. Every reply about a Lease, from a read or a write, goes through `on_lease`.

use std::rc::Rc;
use std::time::Duration;

use rand::RngExt;
use rand::seq::SliceRandom;

use super::keeper::SpanKeeper;
use super::step::{Purpose, RecordReading, Round, Step};
use crate::id::grid::MachineId;
use crate::record::{Address, Call, LeaseState, Outcome, PoolRecord, Record};
use crate::reserve::{Action, CALL_TIMEOUT, Cause, Event, StoreClock};
use crate::time::Now;

impl SpanKeeper {
    pub fn poll(&mut self, now: Now) -> Action {
        if let Step::Rest(until) = self.step {
            if now.uptime < until {
                return Action::Rest(Some(until));
            }
            self.begin_round();
        }
        let call = match &self.step {
            Step::ReadLease(machine) => Call::Read(Address::Lease(*machine)),
            Step::Write { machine, expected, lease, .. } => Call::Swap {
                address: Address::Lease(*machine),
                expected: expected.clone(),
                record: Record::Lease(lease.clone()),
            },
            Step::AwaitRecord | Step::AwaitNewerRecord(_) | Step::Rest(_) | Step::Done => return Action::Rest(None),
        };
        self.sent = now.uptime;
        Action::Call(call, self.call_timeout(now))
    }

    /// Ends a rest early.
    pub fn begin_round(&mut self) {
        if matches!(self.step, Step::Rest(_)) {
            self.round = Round::default();
            self.step = if self.releasing { self.release_step() } else { Step::AwaitRecord };
        }
    }

    /// Whether it rests until `on_record` brings a reading that was begun after this became true.
    pub fn awaits_record(&self) -> bool {
        matches!(self.step, Step::AwaitRecord | Step::AwaitNewerRecord(_))
    }

    /// A call that hangs must leave time for another before the span, or the time to shut down, ends.
    pub fn call_timeout(&self, now: Now) -> Duration {
        match self.remaining(now) {
            _ if self.releasing => Duration::from_millis(700),
            Some(remaining) => (remaining / 2).clamp(Duration::from_secs(1), CALL_TIMEOUT),
            None => CALL_TIMEOUT,
        }
    }

    pub fn on_record(&mut self, reading: RecordReading, now: Now) {
        let step = std::mem::replace(&mut self.step, Step::Done);
        self.step = match (reading, step) {
            (RecordReading::Found(record, clock), step) => {
                (self.record, self.round.clock) = (Rc::clone(&record), clock);
                match step {
                    Step::AwaitNewerRecord(reading) => self.on_recreated(reading, &record, now),
                    _ => self.proceed(now),
                }
            }
            // Only the probe has failed.
            _ if self.has_renewed() => self.proceed(now),
            (RecordReading::Lacking(cause, detail), step) => self.without_record(&step, cause, detail, now),
            (RecordReading::Unanswered(detail), _) => self.fail(Cause::Unavailable, detail, now),
        };
    }

    pub fn handle(&mut self, outcome: Outcome, now: Now) {
        let step = std::mem::replace(&mut self.step, Step::Done);
        let reply = match outcome {
            Ok(reply) => reply,
            Err(error) => return self.step = self.on_error(step, error, now),
        };
        self.round.clock = StoreClock::new(reply.time, self.sent, now, self.record.pool.max_clock_skew);
        let found = reply.lease();
        self.step = match step {
            Step::ReadLease(machine) => {
                if self.round.probe == Some(machine) {
                    let state = LeaseState::of(found.as_ref().map(|(lease, _)| lease), self.round.clock.time);
                    self.events.push(Event::Probed(state));
                }
                self.on_lease(machine, found, now)
            }
            Step::Write { machine, purpose, .. } => {
                self.on_written(machine, purpose, now);
                self.on_lease(machine, found, now)
            }
            step => step,
        };
    }

    /// The next thing that this round has to do.
    pub(super) fn proceed(&mut self, now: Now) -> Step {
        if self.releasing {
            return self.release_step();
        }
        let record = Rc::clone(&self.record);
        let Some(tenure) = self.held() else { return self.search(&record, now) };
        let machine = tenure.span.machine;
        match self.round.next_renewal {
            None if tenure.in_doubt => Step::ReadLease(machine),
            None => self.extension(tenure.span, tenure.version.clone(), Purpose::Renew, &record, now),
            Some(due) if self.round.probe.is_some() => Step::Rest(due),
            Some(_) => {
                let machines = &record.pool.machine_ids;
                let probe = machines.iter().nth(self.rng.random_range(0..machines.len())).unwrap_or(machine);
                Step::ReadLease(*self.round.probe.insert(probe))
            }
        }
    }

    pub(super) fn has_renewed(&self) -> bool {
        self.held().is_some() && self.round.next_renewal.is_some()
    }

    fn search(&mut self, record: &PoolRecord, now: Now) -> Step {
        if let Some((cause, detail)) = self.round.no_record.take() {
            return self.fail(cause, detail, now);
        }
        if self.round.candidates.is_none() {
            let mut candidates: Vec<_> = record.pool.machine_ids.iter().collect();
            candidates.shuffle(&mut self.rng);
            // Tried first: a Lease to take back, and claims whose outcome is unknown.
            candidates.extend(self.claims.keys().chain(self.deleted().map(|span| span.machine).iter()));
            self.round = Round {
                candidates: Some(candidates),
                probe: None,
                next_renewal: None,
                skipped: None,
                ..std::mem::take(&mut self.round)
            };
        }
        if let Some(machine) = self.round.candidates.as_mut().and_then(Vec::pop) {
            return Step::ReadLease(machine);
        }
        match self.round.skipped.take() {
            Some((count, error)) if count >= record.pool.machine_ids.len() => {
                self.fail((&error).into(), error.to_string(), now)
            }
            skipped => {
                let skipped = skipped.map(|(count, error)| format!(" ({count} of them out of reach: {error})"));
                let detail = format!(
                    "the pool is full: all {} machine IDs are held or still reserved{}; wait for one to be released, or add machine_ids",
                    record.pool.machine_ids.len(),
                    skipped.unwrap_or_default()
                );
                self.fail(Cause::Full, detail, now)
            }
        }
    }

    fn on_written(&mut self, machine: MachineId, purpose: Purpose, now: Now) {
        self.events.push(purpose.counted("ok"));
        match purpose {
            Purpose::Claim | Purpose::Renew | Purpose::TakeBack => {
                self.round.next_renewal = Some(now.uptime + self.renewal_interval());
                self.backoff.succeed();
            }
            Purpose::Release => {
                self.tenure = None;
                self.events.push(Event::Released(machine));
            }
            Purpose::Quarantine => self.events.push(Event::Quarantined(machine)),
            Purpose::Recreate => {}
        }
    }

    /// A little under a tenth of the duration, so that an outage of nine tenths is ridden out. That takes two seconds
    /// more: one that store time may lag, and one for a call that still hangs when the outage ends.
    fn renewal_interval(&mut self) -> Duration {
        let tenth = self.record.pool.lease_duration / 10;
        tenth.mul_f64(self.rng.random_range(0.85..0.95)) - Duration::from_secs(2).min(tenth / 2)
    }

    pub(super) fn remaining(&self, now: Now) -> Option<Duration> {
        self.span().map(|span| span.ceiling.since(now.wall)).filter(|remaining| !remaining.is_zero())
    }
}
