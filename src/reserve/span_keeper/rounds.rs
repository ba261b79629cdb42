//! The span keeper's talk with the store. A round reads the pool record, then renews the held Lease and probes
//! another, or looks for one to claim. Every reply about a Lease, from a read or a write, goes through `on_lease`.

use std::rc::Rc;
use std::time::Duration;

use rand::RngExt;
use rand::seq::SliceRandom;

use super::leases::LeaseReading;
use super::{ClockCheck, SpanKeeper};
use crate::id::grid::MachineId;
use crate::record::{Address, Call, Lease, LeaseState, Outcome, PoolRecord, Record, StoreError, Version};
use crate::refusal::Code;
use crate::reserve::backoff::Cause;
use crate::reserve::{Action, CALL_TIMEOUT, Event, Keeper, clocks_agree};
use crate::time::{Now, UnixMs, Uptime};

pub(super) enum Step {
    ReadPool,
    ReadLease(MachineId),
    /// The sums for a recreated Lease need a pool record that is newer than the reading.
    RereadPool(LeaseReading),
    Write {
        machine: MachineId,
        expected: Option<Version>,
        lease: Lease,
        purpose: Purpose,
    },
    Rest(Uptime),
    Done,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Claim,
    Renew,
    Release,
    Recreate,
    Quarantine,
    TakeBack,
}

impl Purpose {
    pub(super) fn counted(self, result: &'static str) -> Event {
        let name = match self {
            Self::Claim => "claim",
            Self::Renew => "renew",
            Self::Release => "release",
            Self::Recreate => "recreate",
            Self::Quarantine => "quarantine",
            Self::TakeBack => "take_back",
        };
        Event::Operation { name, result }
    }
}

#[derive(Default)]
pub(super) struct Round {
    /// Of the latest reply.
    pub store_time: UnixMs,
    pub clocks_agree: bool,
    /// Why the pool record could not be read. Renewing goes on with the last one; claiming does not.
    pub no_record: Option<(Cause, String)>,
    /// Set once this round has moved the ceiling.
    pub next_renewal: Option<Uptime>,
    probe: Option<MachineId>,
    /// The machine IDs not yet tried, once the search has begun.
    pub candidates: Option<Vec<MachineId>>,
    /// The Leases that could not be read or written, and the last reason.
    pub skipped: Option<(usize, StoreError)>,
}

impl Keeper for SpanKeeper {
    fn poll(&mut self, now: Now) -> Action {
        self.observe_clock(now);
        if let Step::Rest(until) = self.step {
            if now.uptime < until && (self.releasing || self.clock_check != ClockCheck::Due) {
                return Action::Rest(Some(until));
            }
            self.round = Round::default();
            self.step = if self.releasing { self.release_step() } else { Step::ReadPool };
        }
        let call = match &self.step {
            Step::ReadPool | Step::RereadPool(_) => Call::Read(Address::Pool),
            Step::ReadLease(machine) => Call::Read(Address::Lease(*machine)),
            Step::Write { machine, expected, lease, .. } => Call::Swap {
                address: Address::Lease(*machine),
                expected: expected.clone(),
                record: Record::Lease(lease.clone()),
            },
            Step::Rest(_) | Step::Done => return Action::Done,
        };
        if self.clock_check == ClockCheck::Due {
            self.clock_check = ClockCheck::InFlight;
        }
        self.sent = now.uptime;
        // A call that hangs must leave time for another before the span, or the time to shut down, ends.
        let timeout = match self.remaining(now) {
            _ if self.releasing => Duration::from_millis(700),
            Some(remaining) => (remaining / 2).clamp(Duration::from_secs(1), CALL_TIMEOUT),
            None => CALL_TIMEOUT,
        };
        Action::Call(call, timeout)
    }

    fn handle(&mut self, outcome: Outcome, now: Now) {
        self.observe_clock(now);
        if self.clock_check == ClockCheck::InFlight {
            self.clock_check = ClockCheck::None;
        }
        let step = std::mem::replace(&mut self.step, Step::Done);
        let reply = match outcome {
            Ok(reply) => reply,
            Err(error) => return self.step = self.on_error(step, error, now),
        };
        let record = matches!(step, Step::ReadPool | Step::RereadPool(_)).then(|| reply.clone().pool()).flatten();
        if let Some((record, _)) = &record {
            self.record = Some(Rc::clone(record));
        }
        self.compare_clocks(reply.time, now);
        self.step = match (step, record) {
            (Step::ReadPool, Some(_)) => self.proceed(now),
            (Step::RereadPool(reading), Some((record, _))) => self.on_recreated(reading, &record, now),
            (step @ (Step::ReadPool | Step::RereadPool(_)), None) => {
                let detail = "there is no pool record; run `sideflake apply` (the Helm chart does), or check --pool and --namespace";
                self.without_record(&step, Cause::Missing, detail.into(), now)
            }
            (Step::ReadLease(machine), _) => {
                let found = reply.lease();
                if self.round.probe == Some(machine) {
                    let state = LeaseState::of(found.as_ref().map(|(lease, _)| lease), self.round.store_time);
                    self.events.push(Event::Probed(state));
                }
                self.on_lease(machine, found, now)
            }
            (Step::Write { machine, purpose, .. }, _) => {
                self.on_written(machine, purpose, now);
                self.on_lease(machine, reply.lease(), now)
            }
            (step @ (Step::Rest(_) | Step::Done), _) => step,
        };
    }

    fn events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }
}

impl SpanKeeper {
    /// The next thing that this round has to do.
    pub(super) fn proceed(&mut self, now: Now) -> Step {
        let Some(record) = self.record.clone().filter(|_| !self.releasing) else { return self.release_step() };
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
                match self.round.no_record.clone() {
                    Some((cause, detail)) => {
                        self.backoff.fail(cause, Code::StoreUnavailable.because(detail), &mut self.events)
                    }
                    None => self.backoff.succeed(&mut self.events),
                }
            }
            Purpose::Release => {
                self.tenure = None;
                self.events.push(Event::Released(machine));
            }
            Purpose::Quarantine => self.events.push(Event::Quarantined(machine)),
            Purpose::Recreate => {}
        }
    }

    fn compare_clocks(&mut self, store_time: UnixMs, now: Now) {
        self.round.store_time = store_time;
        self.round.clocks_agree = clocks_agree(now.wall, store_time, now.uptime.since(self.sent), self.skew());
        self.watch.skew_ms = now.wall.0 - store_time.0;
        if self.round.clocks_agree {
            self.watch.trust();
        }
    }

    /// A little under a tenth of the duration, so that an outage of nine tenths is ridden out. That takes two seconds
    /// more: one that store time may lag, and one for a call that still hangs when the outage ends.
    fn renewal_interval(&mut self) -> Duration {
        let tenth = self.record.as_ref().map_or(CALL_TIMEOUT, |record| record.pool.lease_duration / 10);
        tenth.mul_f64(self.rng.random_range(0.85..0.95)) - Duration::from_secs(2).min(tenth / 2)
    }

    pub(super) fn remaining(&self, now: Now) -> Option<Duration> {
        self.span().map(|span| span.ceiling.since(now.wall)).filter(|remaining| !remaining.is_zero())
    }
}
