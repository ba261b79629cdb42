//! The block keeper's talk with the store: read the counter, decide, swap, and rest after a failure or a lost race.

use std::time::Duration;

use rand::RngExt;

use super::keeper::{BlockKeeper, CounterReading, Step};
use crate::record::{Address, Call, Frozen, Outcome, Record, StoreError};
use crate::refusal::{Code, Refusal};
use crate::reserve::clearance::is_fresh;
use crate::reserve::{Action, Block, CALL_TIMEOUT, Cause, Clearance, Event, MAX_WAIT, ways_on};
use crate::time::Now;

/// Sidecars that have lost a race spread their next tries over this many times the length of a try, and over as many
/// times more after each further loss.
const SPREAD: u32 = 6;
const LONGEST_SPREAD: Duration = Duration::from_secs(10);

impl BlockKeeper {
    pub fn poll(&mut self, now: Now, clearance: &Clearance) -> Action {
        self.step = match std::mem::replace(&mut self.step, Step::Read) {
            Step::Decide(reading) if is_fresh(self.sent, now) => self.decide(reading, clearance, now),
            Step::Decide(_) => Step::Read,
            step => step,
        };
        if let Some(until) = self.rests_until() {
            if now.uptime < until {
                return Action::Rest(Some(until));
            }
            if self.needy_lane(now.wall).is_none() && !self.inspect {
                let wake = self.eve().filter(|eve| *eve > now.wall).or(self.period.map(|period| period.next_start));
                return Action::Rest(wake.map(|wake| now.uptime + wake.since(now.wall).max(Duration::from_secs(1))));
            }
            (self.step, self.inspect) = (Step::Read, false);
        }
        let address = self.address();
        let call = match &self.step {
            Step::Decide(_) => return Action::Rest(None),
            Step::Reserve { expected, counter, .. } | Step::Freeze { expected, counter } => {
                Call::Swap { address, expected: Some(expected.clone()), record: Record::Counter(Some(counter.clone())) }
            }
            Step::Read | Step::Rest { .. } => {
                self.last_read = Some(now.uptime);
                Call::Read(address)
            }
        };
        self.sent = now;
        Action::Call(call, CALL_TIMEOUT)
    }

    /// Whether it waits for the pulse, or will once the read in flight is answered.
    pub fn needs_clearance(&mut self, now: Now) -> bool {
        matches!(self.step, Step::Decide(_)) || matches!(self.step, Step::Read) && self.needy_lane(now.wall).is_some()
    }

    pub fn handle(&mut self, mut outcome: Outcome, now: Now) {
        if let Step::Reserve { expected, .. } | Step::Freeze { expected, .. } = &self.step {
            let address = self.address();
            outcome = outcome.map_err(|error| self.backoff.diagnose_swap(address, Some(expected), error));
        }
        self.step = match (std::mem::replace(&mut self.step, Step::Read), outcome) {
            (step, Ok(reply)) => {
                if let Step::Reserve { counter, lane, start, skip, .. } = step {
                    let (stock, end) = (self.stocks.entry(lane).or_default(), counter.next[&lane]);
                    stock.add(Block::within(start, end, counter.shard));
                    stock.confirmed_end = end;
                    stock.drop_below(self.record.minimum(&self.name, lane));
                    (self.conflicts, self.demand.missed) = (0, 0);
                    self.count("ok");
                    self.events.extend(skip.map(Event::Skipped));
                    self.backoff.succeed();
                }
                let store_time = reply.time;
                match reply.counter().filter(|(counter, version)| self.is_sound(counter, version)) {
                    Some((counter, version)) => Step::Decide(CounterReading { counter, version, store_time }),
                    None => self.halt(None, now),
                }
            }
            (_, Err(StoreError::Conflict)) => self.give_way(now),
            (_, Err(error)) => {
                self.count("error");
                self.fail((&error).into(), Code::StoreUnavailable.because(error.to_string()), now)
            }
        };
    }

    /// Tries take longer when the store is busy, so the spread grows with the crowd. It ends well before the stock does.
    fn give_way(&mut self, now: Now) -> Step {
        self.count("conflict");
        (self.inspect, self.conflicts) = (true, self.conflicts + 1);
        let attempt = now.uptime.since(self.last_read.unwrap_or(now.uptime)).max(Duration::from_millis(2));
        let spread = attempt.min(CALL_TIMEOUT) * SPREAD.pow(self.conflicts.min(4));
        let held = self.buffered(now.wall);
        // With no demand yet, it is probably the pod's start that waits.
        let stock_lasts = self.demand.time_to_use(held, now.uptime).unwrap_or(CALL_TIMEOUT);
        let share: f64 = self.rng.random();
        let within = |longest: Duration| now.uptime + spread.min(longest).mul_f64(share);
        // Even with requests waiting, a crowd that keeps trying at one pace would let nobody through.
        let urgent = MAX_WAIT / 4 * (1 << self.conflicts.min(4));
        Step::Rest { until: within((stock_lasts / 2).clamp(urgent, LONGEST_SPREAD)), if_awaited: within(urgent) }
    }

    /// Drops what is held too: whoever mends or restarts the counter may hand out the same values.
    pub(super) fn halt(&mut self, frozen: Option<Frozen>, now: Now) -> Step {
        for stock in self.stocks.values_mut() {
            stock.drop_below(u64::MAX);
            stock.unreserved = None;
        }
        let name = &self.name;
        let mend = format!("it never starts over, so stop the sidecars and mend it with `sideflake advance {name}`");
        let (cause, what) = match frozen {
            None => (Cause::Missing, format!("is missing, blank, a copy, or was written by somebody else; {mend}")),
            Some(Frozen::Lost) => (Cause::Frozen, format!("went back, and is frozen; {mend}")),
            Some(Frozen::Doubted) => {
                (Cause::Frozen, format!("is frozen: the pulse was silent for too long to skip. {}", ways_on(name)))
            }
            Some(Frozen::Exported) => {
                (Cause::Frozen, "was handed to another cluster by `export --freeze`; ask there".into())
            }
        };
        self.fail(cause, Code::CounterFrozen.because(format!("the counter of {name} {what}")), now)
    }

    pub(super) fn fail(&mut self, cause: Cause, refusal: Refusal, now: Now) -> Step {
        self.backoff.fail(cause, refusal);
        self.inspect = true;
        let longest = (self.record.pool.lease_duration / 20).clamp(Duration::from_millis(200), Duration::from_secs(5));
        Step::rest(now.uptime + self.backoff.wait(longest, &mut self.rng))
    }

    fn address(&self) -> Address {
        Address::Counter(self.name.clone(), self.blocks.store)
    }

    pub(super) fn count(&mut self, result: &'static str) {
        self.events.push(Event::Operation { name: "reserve", result });
    }
}
