//! Reads the pulse, beats it when that falls to this process, and raises a doubt when the store may have gone back.
//!
//! After an etcd restore every record looks valid, and only the old beat tells. An outage leaves an old beat too, but
//! then the holder finds its own last one, and simply beats again. So whoever else finds an old beat gives the holder
//! time to do that, and raises a doubt only if it does not.

use std::rc::Rc;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::action::{Action, CALL_TIMEOUT, Event};
use super::backoff::{Backoff, Cause, Trouble};
use super::clearance::{Clearance, Doubts, Reading, is_fresh};
use crate::pool::Pool;
use crate::record::{Address, Call, Outcome, Pulse, Record, StoreError, Version};
use crate::refusal::Code;
use crate::time::{Now, UnixMs, Uptime};

const SILENT: &str = "the pulse is silent, as after an outage or a restore; unless its holder beats again, a sidecar \
    whose clock agrees with the store's takes it over shortly";

const OVERSLEPT: Duration = Duration::from_secs(1);

pub struct PulseKeeper {
    holder: Rc<str>,
    is_pulse_pod: bool,
    pub has_beaten: bool,
    round: Duration,
    skew: Duration,
    step: Step,
    sent: Now,
    last_read: Uptime,
    /// The latest state that was not a step back. A deletion does not erase it.
    seen: Option<(Pulse, Version)>,
    /// The last reading that showed no sign of a rollback.
    cleared: Option<Reading>,
    /// The reading that first found the seen beat overdue, dated by its reply. No call has failed since.
    overdue: Option<Reading>,
    backoff: Backoff,
    rng: SmallRng,
    pub events: Vec<Event>,
}

enum Step {
    Rest(Uptime),
    Read,
    Beat { expected: Option<Version>, pulse: Pulse, is_doubt: bool },
}

impl PulseKeeper {
    pub fn new(holder: &str, is_pulse_pod: bool, seed: u64) -> Self {
        Self {
            holder: holder.into(),
            is_pulse_pod,
            has_beaten: false,
            round: Duration::ZERO,
            skew: Duration::ZERO,
            step: Step::Read,
            sent: Now::default(),
            last_read: Uptime::default(),
            seen: None,
            cleared: None,
            overdue: None,
            backoff: Backoff::default(),
            rng: SmallRng::seed_from_u64(seed),
            events: Vec::new(),
        }
    }

    /// Takes in newly read settings. If a read is nearly due it goes along, so that an idle process wakes once.
    pub fn configure(&mut self, pool: &Pool, now: Now) {
        (self.round, self.skew) = (Pulse::round_of(pool.lease_duration), pool.max_clock_skew);
        if now.uptime.since(self.sent.uptime) >= self.round * 4 / 5 {
            self.read_now();
        }
    }

    pub fn clearance(&self, now: Now) -> Clearance {
        match self.trouble() {
            _ if self.cleared.is_some_and(|reading| reading.is_fresh(now)) => Clearance::Given(self.doubts()),
            Some(trouble) => Clearance::Denied(trouble.clone()),
            None => Clearance::Awaited,
        }
    }

    /// Takes in the time of another reply from the same store. In a suspended VM both own clocks may stand still.
    pub fn note_store_time(&mut self, time: UnixMs) {
        self.cleared.take_if(|reading| !reading.is_fresh_by_store(time));
    }

    pub fn doubts(&self) -> Doubts {
        self.seen.as_ref().map(Doubts::of).unwrap_or_default()
    }

    pub fn trouble(&self) -> Option<&Trouble> {
        self.backoff.trouble()
    }

    /// Ends a rest early.
    pub fn read_now(&mut self) {
        if matches!(self.step, Step::Rest(_)) {
            self.step = Step::Read;
        }
    }

    pub fn poll(&mut self, now: Now) -> Action {
        let call = match &self.step {
            Step::Rest(until) if now.uptime < *until => return Action::Rest(Some(*until)),
            Step::Beat { expected, pulse, .. } if is_fresh(self.sent, now) => {
                Call::Swap { address: Address::Pulse, expected: expected.clone(), record: Record::Pulse(pulse.clone()) }
            }
            step => {
                // A process that has slept starts its wait again, since the holder may have slept too.
                if matches!(step, Step::Rest(until) if now.uptime.since(*until) > OVERSLEPT) {
                    self.overdue = None;
                }
                self.step = Step::Read;
                Call::Read(Address::Pulse)
            }
        };
        self.sent = now;
        Action::Call(call, CALL_TIMEOUT)
    }

    pub fn handle(&mut self, outcome: Outcome, now: Now) {
        let reading = |time| Reading::new(time, self.sent, now, self.skew);
        self.step = match (std::mem::replace(&mut self.step, Step::Read), outcome) {
            (Step::Beat { pulse, is_doubt, .. }, Ok(reply)) => {
                self.events.extend(is_doubt.then_some(Event::Doubted(pulse.last_silence)));
                (self.cleared, self.seen, self.has_beaten) = (Some(reading(reply.time)), reply.pulse(), true);
                self.rest(pulse.interval())
            }
            (_, Ok(reply)) => self.decide(reading(reply.time), reply.pulse(), now),
            (Step::Beat { expected, .. }, Err(error)) => {
                match self.backoff.diagnose_swap(Address::Pulse, expected.as_ref(), error) {
                    StoreError::Conflict => Step::Read,
                    error => self.fail((&error).into(), error.to_string(), now),
                }
            }
            (_, Err(error)) => {
                self.overdue = None;
                self.fail((&error).into(), error.to_string(), now)
            }
        };
    }

    fn decide(&mut self, reading: Reading, found: Option<(Pulse, Version)>, now: Now) -> Step {
        let (pulse, expected) = found.clone().map_or((Pulse::default(), None), |(pulse, it)| (pulse, Some(it)));
        let (time, interval) = (reading.clock.time, pulse.interval());
        let is_mine = pulse.holder.as_ref() == Some(&self.holder);
        let went_back = self.seen.as_ref().zip(expected.as_ref()).is_some_and(|((seen, was), version)| {
            let is_older = pulse.beats < seen.beats && pulse.doubted <= seen.doubted;
            if was.incarnation == version.incarnation { is_older } else { is_mine }
        });
        let is_overdue = time.since(pulse.beat).max(pulse.beat.since(time)) > 3 * interval;
        // It may also have slept during the call.
        let has_slept = now.uptime.since(std::mem::replace(&mut self.last_read, now.uptime)) > interval + CALL_TIMEOUT;
        self.overdue = self
            .overdue
            .filter(|_| self.seen == found && !has_slept)
            .or(Some(Reading { sent: now, ..reading }))
            .filter(|_| is_overdue);
        self.seen = found.filter(|_| !went_back).or(self.seen.take());

        // With a short lease, the wait itself would make a silence of a holder's exit.
        let first = self.overdue.filter(|it| it.clock.agrees && it.is_fresh(now) && it.is_fresh_by_store(time));
        let is_silent = pulse.is_silent(first.unwrap_or(reading).clock.time)
            || !reading.clock.agrees && pulse.beat.since(time) > 3 * self.round;
        let is_doubt = went_back || is_silent && !is_mine;
        // When an outage ends, the holder's last call may hang for a whole time-out.
        let wait = (3 * interval).max(if is_doubt { interval + CALL_TIMEOUT * 7 / 5 } else { Duration::ZERO });
        let has_waited = self.overdue.is_some_and(|first| now.uptime.since(first.sent.uptime) >= wait);
        if is_doubt {
            self.cleared = None;
            if !((went_back || has_waited) && reading.clock.agrees) {
                return self.fail(Cause::Silent, SILENT.into(), now);
            }
        } else if pulse.holder.is_some() && !is_mine {
            self.cleared = Some(reading);
            // So the holder does not come and go with an app's pods, and changes with no gap when the pulse pod does.
            let displaces = self.is_pulse_pod && !(self.has_beaten && pulse.held_by_pulse_pod);
            if !has_waited && !displaces {
                return self.rest(if is_overdue || self.is_pulse_pod { interval } else { self.round.min(pulse.round) });
            }
        }
        Step::Beat { expected, pulse: self.beaten(pulse, reading, is_doubt), is_doubt }
    }

    fn beaten(&self, mut pulse: Pulse, Reading { clock, .. }: Reading, is_doubt: bool) -> Pulse {
        if is_doubt {
            pulse.raise_doubt(clock.time);
        }
        let is_far_ahead = pulse.beat.since(clock.time) > 3 * pulse.interval();
        Pulse {
            holder: Some(Rc::clone(&self.holder)),
            held_by_pulse_pod: self.is_pulse_pod,
            beat: if is_far_ahead { clock.time } else { clock.time.max(pulse.beat + Duration::from_millis(1)) },
            beats: pulse.beats + 1,
            round: self.round,
            doubted: pulse.doubted.map(|it| if clock.agrees && it > clock.time + self.skew { clock.time } else { it }),
            ..pulse
        }
    }

    fn rest(&mut self, length: Duration) -> Step {
        self.backoff.succeed();
        Step::Rest(self.last_read + length)
    }

    fn fail(&mut self, cause: Cause, detail: String, now: Now) -> Step {
        self.backoff.fail(cause, Code::StoreUnavailable.because(detail));
        let interval = Pulse { round: self.round, ..Pulse::default() }.interval();
        Step::Rest(now.uptime + self.backoff.wait(interval.min(CALL_TIMEOUT), &mut self.rng))
    }
}
