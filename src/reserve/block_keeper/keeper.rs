//! The block keeper as requests see it.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::SmallRng;

use crate::id::dated::{self, Period};
use crate::pool::{BlockKind, Blocks, Name};
use crate::record::{Counter, Lane, Mark, PoolRecord, Version};
use crate::refusal::Code;
use crate::reserve::demand::Demand;
use crate::reserve::skip::prefetch_lead;
use crate::reserve::stock::{Stock, largest_block};
use crate::reserve::{Backoff, Block, Event, Skip, Stall, Trouble};
use crate::time::{Now, UnixMs, Uptime};

/// Blocks begin to grow once this many were reserved in one `lease_duration`.
const CROWD: u64 = 16;
const MOST_BLOCKS_IN_A_CROWD: u64 = 8;

pub struct BlockKeeper {
    pub(super) name: Name,
    pub(super) kind: BlockKind,
    pub(super) blocks: Blocks,
    pub(super) record: Rc<PoolRecord>,
    pub(super) rng: SmallRng,
    pub(super) stocks: BTreeMap<Lane, Stock>,
    idle_block: u64,
    pub(super) demand: Demand,
    pub(super) period: Option<Period>,
    /// The counter as last seen.
    pub(super) seen: Option<Counter>,
    /// For a counter in the external store: what it must have reached.
    pub(super) mark: Mark,
    /// Whether to read the counter even though no block is needed.
    pub(super) inspect: bool,
    pub(super) step: Step,
    pub(super) sent: Now,
    pub(super) last_read: Option<Uptime>,
    /// Races lost since the last block.
    pub(super) conflicts: u32,
    pub(super) backoff: Backoff,
    pub events: Vec<Event>,
}

pub(super) enum Step {
    /// Nothing is in flight, and nothing may be sent before `until`; or before `if_awaited`, once a request waits.
    Rest {
        until: Uptime,
        if_awaited: Uptime,
    },
    Read,
    Decide(CounterReading),
    Reserve {
        expected: Version,
        counter: Counter,
        lane: Lane,
        start: u64,
        skip: Option<Skip>,
    },
    Freeze {
        expected: Version,
        counter: Counter,
    },
}

impl Step {
    pub fn rest(until: Uptime) -> Self {
        Self::Rest { until, if_awaited: until }
    }
}

pub(super) struct CounterReading {
    pub counter: Counter,
    pub version: Version,
    pub store_time: UnixMs,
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
            idle_block: kind.idle_block(),
            demand: Demand::default(),
            period: None,
            seen: None,
            mark: Mark::default(),
            inspect: true,
            step: Step::rest(Uptime::default()),
            sent: Now::default(),
            last_read: None,
            conflicts: 0,
            backoff: Backoff::default(),
            events: Vec::new(),
        }
    }

    /// Takes in a newly read pool record. The counter is read each round too, so that a frozen or lowered one is soon
    /// noticed.
    pub fn configure(&mut self, kind: &BlockKind, record: &Rc<PoolRecord>, now: Now) {
        if !Rc::ptr_eq(&self.record, record) {
            (self.kind, self.blocks, self.idle_block) = (kind.clone(), kind.blocks, kind.idle_block());
            for (lane, stock) in &mut self.stocks {
                stock.drop_below(record.minimum(&self.name, *lane));
            }
            self.record = Rc::clone(record);
        }
        self.inspect |= self.last_read.is_none_or(|read| now.uptime.since(read) >= record.pool.lease_duration / 40);
    }

    /// Every later reading must show at least this.
    pub fn hold_to(&mut self, mark: Mark) {
        self.mark.merge(mark);
    }

    /// Takes all `count` values or none.
    #[inline]
    pub fn take(&mut self, count: u64, now: Now, mut emit: impl FnMut(Lane, Block)) -> Result<(), Stall> {
        let lane = self.check(count, now)?;
        self.demand.record(count, now.uptime, self.record.pool.lease_duration);
        self.stocks.entry(lane).or_default().take(count, |block| emit(lane, block));
        Ok(())
    }

    /// Gives up the values that it holds below `value`. Not for `dated`.
    pub fn drop_below(&mut self, value: u64) {
        self.stocks.values_mut().for_each(|stock| stock.drop_below(value));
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
                "the clock is in the period from {day}, which is closed or out of range; fix the node's time sync"
            )),
            (_, Some(left)) if left < count => Code::Exhausted.because(format!(
                "only {left} values are left{}; add a generator with a larger space",
                if lane.is_some() { " in this period" } else { "" }
            )),
            _ => return Err(self.backoff.stall("the next block")),
        };
        Err(Stall::Refused(refusal))
    }

    /// A request begins to wait for `count` values, so the next block must cover them.
    pub fn begin_wait(&mut self, count: u64) {
        self.demand.waiting += count;
    }

    pub fn end_wait(&mut self, count: u64, is_served: bool) {
        if !is_served {
            self.demand.missed = self.demand.awaited();
        }
        self.demand.waiting -= count;
    }

    /// Whether `poll` would start a reservation.
    #[inline]
    pub fn is_due(&mut self, now: Now) -> bool {
        self.rests_until().is_some_and(|until| until <= now.uptime) && self.needy_lane(now.wall).is_some()
    }

    /// Whether its next call would be for no request's sake: an inspection, or the first block of an unused generator.
    pub fn can_wait(&mut self, now: Now) -> bool {
        self.rests_until().is_some() && (self.demand.is_none() || self.needy_lane(now.wall).is_none())
    }

    #[inline]
    pub(super) fn rests_until(&self) -> Option<Uptime> {
        let Step::Rest { until, if_awaited } = self.step else { return None };
        Some(if self.demand.awaited() > 0 { if_awaited } else { until })
    }

    #[inline]
    pub fn buffered(&mut self, now: UnixMs) -> u64 {
        let lane = self.lane_at(now);
        self.stocks.get(&lane).map_or(0, Stock::held)
    }

    pub fn trouble(&self) -> Option<&Trouble> {
        self.backoff.trouble()
    }

    /// Whether the clock shows a period that can never be used.
    pub fn is_closed(&mut self, now: UnixMs) -> bool {
        let lane = self.lane_at(now);
        !self.is_open(lane)
    }

    pub fn used_ratio(&mut self, now: UnixMs) -> f64 {
        self.seen_next(now).max(self.kind.paced(now)) as f64 / self.blocks.space as f64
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
        let known = self.period.filter(|period| (period.start..period.next_start).contains(&now));
        Some(self.period.insert(known.unwrap_or_else(|| calendar.period_at(now))).date)
    }

    fn is_open(&self, lane: Lane) -> bool {
        lane.is_none_or(|day| dated::YEARS.contains(&day.year()))
            && !self.seen.as_ref().is_some_and(|seen| seen.is_closed(lane))
    }

    /// When the next period's first block is fetched.
    pub(super) fn eve(&self) -> Option<UnixMs> {
        Some(self.period?.next_start - prefetch_lead(self.record.pool.lease_duration))
    }

    #[inline]
    pub(super) fn lanes_in_use(&mut self, now: UnixMs) -> impl Iterator<Item = Lane> + use<> {
        let current = self.lane_at(now);
        let next = self.period.filter(|_| self.eve().is_some_and(|eve| eve <= now)).map(|period| period.next_date);
        [current].into_iter().chain(next.map(Some))
    }

    /// The lane that is running low. Stock stays above a `lease_duration` of demand, which is what rides out an outage.
    #[inline]
    pub(super) fn needy_lane(&mut self, now: UnixMs) -> Option<Lane> {
        let mut lanes = self.lanes_in_use(now);
        let low_water = self.demand.per_lease_duration(self.blocks.min_size).max(self.smallest_block().div_ceil(2));
        let is_low = |lane: &Lane| match self.stocks.get(lane).and_then(|stock| Some((stock.held(), stock.unreserved?)))
        {
            Some((held, left)) => left > 0 && held < low_water.min(largest_block(left)).max(self.demand.awaited()),
            None => true,
        };
        lanes.find(|lane| is_low(lane) && self.is_open(*lane))
    }

    /// Only one sidecar at a time can reserve. Where many have, each holds more, so that its stock lasts until its turn
    /// if all become busy at once. A small space cannot afford that.
    #[inline]
    fn smallest_block(&self) -> u64 {
        let Blocks { min_size, space, .. } = self.blocks;
        let peak = self.seen.as_ref().map_or(0, |counter| counter.usage.recent_peak());
        let in_a_crowd = (peak / CROWD).min(MOST_BLOCKS_IN_A_CROWD * min_size).min(space / 1_000_000);
        self.idle_block.max(in_a_crowd)
    }

    pub(super) fn usual_block(&self) -> u64 {
        self.demand.per_lease_duration(self.blocks.min_size).max(self.smallest_block())
    }
}
