//! Keeps blocks of one counter reserved.
//!
//! Blocks cannot overlap: each starts at or above the `next` of the version that it swaps, and leaves its end as the
//! new `next`. A block is used only when the reply to its own swap arrives; otherwise it is a gap.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use jiff::ToSpan;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::backoff::{Backoff, Cause};
use super::demand::Demand;
use super::stock::{Block, Stock};
use super::{Action, CALL_TIMEOUT, Event, Stall, Trouble, clocks_agree};
use crate::id::dated::{self, Day};
use crate::pool::{BlockKind, Blocks, Name};
use crate::record::{Address, Call, Counter, Frozen, Lane, Outcome, PoolRecord, Record, StoreError, Version};
use crate::refusal::{Code, Refusal};
use crate::time::{Now, UnixMs, Uptime};

/// How many past days a `dated` counter keeps open for slow clocks.
const KEPT_DAYS: i32 = 7;

pub struct BlockKeeper {
    name: Name,
    kind: BlockKind,
    blocks: Blocks,
    record: Rc<PoolRecord>,
    rng: SmallRng,
    stocks: BTreeMap<Lane, Stock>,
    demand: Demand,
    today: Option<Day>,
    /// The counter as last seen.
    seen: Option<Counter>,
    /// Whether to read the counter even though no block is needed.
    inspect: bool,
    step: Step,
    sent: Uptime,
    backoff: Backoff,
    pub events: Vec<Event>,
}

enum Step {
    /// Nothing is in flight, and nothing may be sent before this time.
    Rest(Uptime),
    Read,
    Reserve {
        expected: Version,
        counter: Counter,
        lane: Lane,
        start: u64,
    },
    Freeze {
        expected: Version,
        counter: Counter,
    },
}

impl BlockKeeper {
    pub fn new(name: &Name, kind: &BlockKind, record: &Rc<PoolRecord>, seed: u64) -> Self {
        Self {
            name: name.clone(),
            blocks: kind.blocks,
            kind: kind.clone(),
            record: Rc::clone(record),
            rng: SmallRng::seed_from_u64(seed),
            stocks: BTreeMap::new(),
            demand: Demand::default(),
            today: None,
            seen: None,
            inspect: true,
            step: Step::Rest(Uptime::default()),
            sent: Uptime::default(),
            backoff: Backoff::default(),
            events: Vec::new(),
        }
    }

    /// Takes in a newly read pool record. The counter is read too, so that a frozen or lowered one is soon noticed.
    pub fn configure(&mut self, record: &Rc<PoolRecord>) {
        if let Some(blocks) = record.pool.generators.get(&self.name).and_then(|generator| generator.kind.blocks()) {
            self.blocks.min_size = blocks.min_size;
        }
        for (lane, stock) in &mut self.stocks {
            stock.drop_below(record.floor(&self.name, *lane));
        }
        self.record = Rc::clone(record);
        self.inspect = true;
    }

    /// Takes all `count` values or none.
    #[inline]
    pub fn take(&mut self, count: u64, now: Now, mut emit: impl FnMut(Lane, Block)) -> Result<(), Stall> {
        let lane = self.check(count, now)?;
        self.demand.record(count, now.uptime, self.record.pool.lease_duration);
        self.stocks.entry(lane).or_default().take(count, |block| emit(lane, block));
        Ok(())
    }

    /// What `take` would say, without taking.
    #[inline]
    pub fn check(&mut self, count: u64, now: Now) -> Result<Lane, Stall> {
        let lane = self.lane_at(now.wall);
        let stock = self.stocks.get(&lane);
        if stock.is_some_and(|stock| stock.held() >= count) {
            return Ok(lane);
        }
        let left = stock.and_then(|stock| Some(stock.held() + stock.unreserved?));
        let refusal = match (lane, left) {
            (Some(day), _) if !self.is_open(lane) => Code::ClockBackward.because(format!(
                "the clock says {day}, a day that is closed or out of range; fix the node's time sync"
            )),
            (_, Some(left)) if left < count => Code::Exhausted.because(format!(
                "only {left} values are left{}; add a generator with a larger space",
                if lane.is_some() { " today" } else { "" }
            )),
            _ => match self.backoff.trouble() {
                Some(trouble) => trouble.refusal.clone(),
                None => {
                    return Err(Stall::Arriving(
                        Code::StoreUnavailable.because("the next block has not arrived; retry shortly"),
                    ));
                }
            },
        };
        Err(Stall::Refused(refusal))
    }

    /// A request begins to wait for `count` values, so the next block must cover them.
    pub fn begin_wait(&mut self, count: u64) {
        self.demand.waiting += count;
    }

    pub fn end_wait(&mut self, count: u64) {
        self.demand.waiting -= count;
    }

    /// Whether `poll` would start a reservation.
    #[inline]
    pub fn is_due(&mut self, now: Now) -> bool {
        matches!(self.step, Step::Rest(until) if until <= now.uptime) && self.needy_lane(now.wall).is_some()
    }

    pub fn buffered(&mut self, now: UnixMs) -> u64 {
        let lane = self.lane_at(now);
        self.stocks.get(&lane).map_or(0, Stock::held)
    }

    pub fn trouble(&self) -> Option<&Trouble> {
        self.backoff.trouble()
    }

    pub fn used_ratio(&mut self, now: UnixMs) -> f64 {
        self.seen_next(now).max(self.kind.pace().map_or(0, |pace| pace.at(now))) as f64 / self.blocks.space as f64
    }

    /// For codes: how far the reservations are ahead of the pace.
    pub fn lead(&mut self, now: UnixMs) -> Option<Duration> {
        Some(self.kind.pace()?.lead(self.seen_next(now), now))
    }

    fn seen_next(&mut self, now: UnixMs) -> u64 {
        let lane = self.lane_at(now);
        self.seen.as_ref().and_then(|counter| counter.next.get(&lane).copied()).unwrap_or(0)
    }

    #[inline]
    fn lane_at(&mut self, now: UnixMs) -> Lane {
        let calendar = self.kind.calendar()?;
        let today = self.today.filter(|day| (day.start..day.next_start).contains(&now));
        Some(self.today.insert(today.unwrap_or_else(|| calendar.day_at(now))).date)
    }

    fn is_open(&self, lane: Lane) -> bool {
        lane.is_none_or(|day| dated::YEARS.contains(&day.year()))
            && !self.seen.as_ref().is_some_and(|seen| seen.is_closed(lane))
    }

    /// When tomorrow's first block is fetched: early enough to ride out an outage that ends at midnight.
    fn eve(&self) -> Option<UnixMs> {
        Some(self.today?.next_start - (2 * self.record.pool.lease_duration).max(Duration::from_secs(60)))
    }

    #[inline]
    fn lanes_in_use(&mut self, now: UnixMs) -> impl Iterator<Item = Lane> + use<> {
        let today = self.lane_at(now);
        let tomorrow = today.filter(|_| self.eve().is_some_and(|eve| eve <= now)).and_then(|day| day.tomorrow().ok());
        [today].into_iter().chain(tomorrow.map(Some))
    }

    /// The lane that is running low. Stock stays above a `lease_duration` of demand, which is what rides out an outage.
    #[inline]
    fn needy_lane(&mut self, now: UnixMs) -> Option<Lane> {
        let mut lanes = self.lanes_in_use(now);
        let low_water = self.demand.per_lease_duration().max(self.blocks.min_size.div_ceil(2));
        let is_low = |lane: &Lane| match self.stocks.get(lane).and_then(|stock| Some((stock.held(), stock.unreserved?)))
        {
            Some((held, left)) => left > 0 && held < low_water.min(largest_block(left)).max(self.demand.waiting),
            None => true,
        };
        lanes.find(|lane| is_low(lane) && self.is_open(*lane))
    }

    /// Decides on a counter just read or written.
    fn on_counter(&mut self, found: Option<(Counter, Version)>, store_time: UnixMs, now: Now) -> Step {
        let Some((mut counter, expected)) =
            found.filter(|(counter, _)| self.kind.calendar().is_some() || counter.next.contains_key(&None))
        else {
            return self.halt(None, now);
        };
        self.seen = Some(counter.clone());
        if counter.frozen.is_some() {
            return self.halt(counter.frozen, now);
        }
        let paced = self.kind.pace().map_or(0, |pace| pace.at(store_time.min(now.wall)));
        let (record, name, lowest) = (Rc::clone(&self.record), self.name.clone(), paced.max(self.blocks.start));
        let start_of =
            |lane: Lane| counter.next.get(&lane).map_or(0, |next| *next).max(record.floor(&name, lane)).max(lowest);
        self.stocks.retain(|lane, _| !counter.is_closed(*lane));
        if self.stocks.iter().any(|(lane, stock)| start_of(*lane) < stock.confirmed_end) {
            self.halt(Some(Frozen::Lowered), now);
            return Step::Freeze { expected, counter: Counter { frozen: Some(Frozen::Lowered), ..counter } };
        }
        let (space, shard) = (self.blocks.space, counter.shard);
        for lane in self.lanes_in_use(now.wall) {
            self.stocks.entry(lane).or_default();
        }
        for (lane, stock) in &mut self.stocks {
            stock.unreserved = Some(Block::within(start_of(*lane), space, shard).count);
        }
        let Some(lane) = self.needy_lane(now.wall) else {
            self.backoff.succeed();
            return Step::Rest(now.uptime);
        };
        let stock = &self.stocks[&lane];
        let left = stock.unreserved.unwrap_or(0);
        let usual = self.demand.per_lease_duration().max(self.blocks.min_size).min(largest_block(left));
        let size = usual.max(self.demand.waiting.saturating_sub(stock.held()));
        let start = start_of(lane);
        counter.raise(lane, space.min(start.saturating_add(size.saturating_mul(shard.stride()))));
        counter.used = true;
        self.prune(&mut counter, store_time, now);
        Step::Reserve { expected, counter, lane, start }
    }

    fn prune(&self, counter: &mut Counter, store_time: UnixMs, now: Now) {
        let agree = clocks_agree(now.wall, store_time, now.uptime.since(self.sent), self.record.pool.max_clock_skew);
        if let Some(today) = self.today.filter(|_| agree) {
            let oldest_kept = Some(today.date.saturating_sub(KEPT_DAYS.days()));
            counter.close(counter.next.keys().copied().filter(|lane| *lane < oldest_kept).max().flatten());
        }
    }

    /// Drops what is held too: whoever mends or restarts the counter may hand out the same values.
    fn halt(&mut self, frozen: Option<Frozen>, now: Now) -> Step {
        for stock in self.stocks.values_mut() {
            stock.drop_below(u64::MAX);
            stock.unreserved = None;
        }
        let name = &self.name;
        let mend = format!("it never starts over, so stop the sidecars and mend it with `sideflake advance {name}`");
        let (cause, what) = match frozen {
            None => (Cause::Missing, format!("is missing or blank; {mend}")),
            Some(Frozen::Lowered) => (Cause::Frozen, format!("went back, and is frozen; {mend}")),
            Some(Frozen::Exported) => {
                (Cause::Frozen, "was handed to another cluster by `export --freeze`; ask there".into())
            }
        };
        self.fail(cause, Code::CounterFrozen.because(format!("the counter of {name} {what}")), now)
    }

    fn fail(&mut self, cause: Cause, refusal: Refusal, now: Now) -> Step {
        self.backoff.fail(cause, refusal);
        self.inspect = true;
        let longest = (self.record.pool.lease_duration / 20).clamp(Duration::from_millis(200), Duration::from_secs(5));
        Step::Rest(now.uptime + self.backoff.wait(longest, &mut self.rng))
    }

    fn address(&self) -> Address {
        Address::Counter(self.name.clone(), self.blocks.store)
    }

    fn count(&mut self, result: &'static str) {
        self.events.push(Event::Operation { name: "reserve", result });
    }
}

/// A thousandth of what is left, so that pods that come and go cannot waste a small space.
fn largest_block(unreserved: u64) -> u64 {
    (unreserved / 1000).max(1)
}

impl BlockKeeper {
    pub fn poll(&mut self, now: Now) -> Action {
        if let Step::Rest(until) = self.step {
            if now.uptime < until {
                return Action::Rest(Some(until));
            }
            if self.needy_lane(now.wall).is_none() && !self.inspect {
                let wake = self.eve().filter(|eve| *eve > now.wall).or(self.today.map(|day| day.next_start));
                return Action::Rest(wake.map(|wake| now.uptime + wake.since(now.wall).max(Duration::from_secs(1))));
            }
            (self.step, self.inspect) = (Step::Read, false);
        }
        self.sent = now.uptime;
        let address = self.address();
        let call = match &self.step {
            Step::Reserve { expected, counter, .. } | Step::Freeze { expected, counter } => {
                Call::Swap { address, expected: Some(expected.clone()), record: Record::Counter(Some(counter.clone())) }
            }
            Step::Read | Step::Rest(_) => Call::Read(address),
        };
        Action::Call(call, CALL_TIMEOUT)
    }

    pub fn handle(&mut self, mut outcome: Outcome, now: Now) {
        if let Step::Reserve { expected, .. } | Step::Freeze { expected, .. } = &self.step {
            let address = self.address();
            outcome = outcome.map_err(|error| self.backoff.diagnose_swap(address, Some(expected), error));
        }
        self.step = match (std::mem::replace(&mut self.step, Step::Read), outcome) {
            (step, Ok(reply)) => {
                if let Step::Reserve { counter, lane, start, .. } = step {
                    let (stock, end) = (self.stocks.entry(lane).or_default(), counter.next[&lane]);
                    stock.add(Block::within(start, end, counter.shard));
                    stock.confirmed_end = end;
                    stock.drop_below(self.record.floor(&self.name, lane));
                    self.count("ok");
                    self.backoff.succeed();
                }
                let store_time = reply.time;
                self.on_counter(reply.counter(), store_time, now)
            }
            (_, Err(StoreError::Conflict)) => {
                self.count("conflict");
                self.inspect = true;
                // Sidecars that start together must not stay in step.
                Step::Rest(now.uptime + now.uptime.since(self.sent).min(CALL_TIMEOUT).mul_f64(self.rng.random()))
            }
            (_, Err(error)) => {
                self.count("error");
                self.fail((&error).into(), Code::StoreUnavailable.because(error.to_string()), now)
            }
        };
    }
}
