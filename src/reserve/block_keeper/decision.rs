//! What to do about a counter just read or written: nothing, reserve a block, or freeze it.

use std::time::Duration;

use super::keeper::{BlockKeeper, CounterReading, Step};
use crate::pool::CounterStore;
use crate::record::{Counter, Frozen, Lane, Version};
use crate::reserve::stock::largest_block;
use crate::reserve::{Block, Clearance, Doubts, Event, Skipper, clocks_agree};
use crate::time::{Now, UnixMs};

/// How long a `dated` counter keeps a past period open, for slow clocks.
const KEPT_OPEN: Duration = Duration::from_hours(7 * 24);
/// Each lost race doubles the next block, this many times at most.
const MOST_DOUBLINGS: u32 = 3;

impl BlockKeeper {
    /// A counter without its `next` is as bad as a blank one, and so is one that somebody else wrote.
    pub(super) fn is_sound(&self, counter: &Counter, version: &Version) -> bool {
        (self.kind.calendar().is_some() || counter.next.contains_key(&None)) && !version.is_copy(&counter.incarnation)
    }

    pub(super) fn decide(&mut self, reading: CounterReading, clearance: &Clearance, now: Now) -> Step {
        // A snapshot from the middle of an `apply` has the counter, and a record that does not list it yet.
        if self.blocks.store == CounterStore::Pool && !self.record.pool.generators.contains_key(&self.name) {
            return self.halt(None, now);
        }
        let CounterReading { counter, store_time, .. } = &reading;
        self.seen = Some(counter.clone());
        if counter.frozen.is_some() {
            return self.halt(counter.frozen, now);
        }
        self.stocks.retain(|lane, _| !counter.is_closed(*lane));
        for lane in self.lanes_in_use(now.wall) {
            self.stocks.entry(lane).or_default();
        }
        let paced = self.kind.paced((*store_time).min(now.wall));
        self.note_unreserved(counter, paced);
        if !self.went_back(counter, paced) && self.needy_lane(now.wall).is_none() {
            self.backoff.succeed();
            return Step::rest(now.uptime);
        }
        match clearance {
            Clearance::Given(doubts) => self.write(reading, paced, doubts, now),
            Clearance::Awaited => Step::Decide(reading),
            Clearance::Denied(trouble) => {
                self.count("error");
                self.fail(trouble.cause, trouble.refusal.clone(), now)
            }
        }
    }

    fn write(&mut self, reading: CounterReading, paced: u64, doubts: &Doubts, now: Now) -> Step {
        let CounterReading { counter: stored, version: expected, store_time } = reading;
        let mut counter = stored.clone();
        let (record, name, kind) = (&*self.record, &self.name, &self.kind);
        let skip = Skipper { record, name, kind, store_time, own_time: now.wall }.answer(&mut counter, doubts);
        if counter.frozen.is_some() {
            self.events.extend(skip.map(Event::Skipped));
            self.halt(counter.frozen, now);
            return Step::Freeze { expected, counter };
        }
        if self.went_back(&counter, paced) {
            self.halt(Some(Frozen::Lost), now);
            return Step::Freeze { expected, counter: Counter { frozen: Some(Frozen::Lost), ..stored } };
        }
        // The skip may have closed a period.
        self.seen = Some(counter.clone());
        let Some(lane) = self.needy_lane(now.wall) else {
            self.backoff.succeed();
            return Step::rest(now.uptime);
        };
        self.note_unreserved(&counter, paced);
        let (stock, start) = (&self.stocks[&lane], self.kind.past_gap(self.start_of(&counter, lane, paced)));
        let grown = self.usual_block().saturating_mul(1 << self.conflicts.min(MOST_DOUBLINGS));
        let usual = grown.min(largest_block(stock.unreserved.unwrap_or(0)));
        let size = usual.max(self.demand.awaited().saturating_sub(stock.held()));
        let end = self.blocks.space.min(start.saturating_add(size.saturating_mul(counter.shard.stride())));
        counter.raise(lane, end);
        counter.used = true;
        counter.incarnation = expected.own_incarnation();
        counter.usage.count(
            Block::within(start, end, counter.shard).count,
            store_time.min(now.wall),
            self.record.pool.lease_duration,
        );
        self.prune(&mut counter, store_time, now);
        Step::Reserve { expected, counter, lane, start, skip }
    }

    fn start_of(&self, counter: &Counter, lane: Lane, paced: u64) -> u64 {
        self.record.lowest_free(&self.name, &self.kind, counter, lane).max(paced)
    }

    fn went_back(&self, counter: &Counter, paced: u64) -> bool {
        let mut open = self.stocks.iter().filter(|(lane, _)| !counter.is_closed(**lane));
        open.any(|(lane, stock)| self.start_of(counter, *lane, paced) < stock.confirmed_end)
            || self.mark.shortfalls(counter).next().is_some()
    }

    fn note_unreserved(&mut self, counter: &Counter, paced: u64) {
        let left = |lane: &Lane| Block::within(self.start_of(counter, *lane, paced), self.blocks.space, counter.shard);
        let counts: Vec<_> = self.stocks.keys().map(|lane| left(lane).count).collect();
        self.stocks.values_mut().zip(counts).for_each(|(stock, count)| stock.unreserved = Some(count));
    }

    fn clocks_agree(&self, store_time: UnixMs, now: Now) -> bool {
        clocks_agree(now.wall, store_time, now.uptime.since(self.sent.uptime), self.record.pool.max_clock_skew)
    }

    fn prune(&self, counter: &mut Counter, store_time: UnixMs, now: Now) {
        if let Some(calendar) = self.kind.calendar().filter(|_| self.clocks_agree(store_time, now)) {
            let oldest_kept = Some(calendar.period_at(now.wall - KEPT_OPEN).date);
            counter.close(counter.next.keys().copied().filter(|lane| *lane < oldest_kept).max().flatten());
        }
    }
}
