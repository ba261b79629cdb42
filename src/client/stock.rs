//! The IDs that a generator has at hand: a batch, and a strip whose ticks each serve as a small batch.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::batch::{Batch, Id};
use super::error::Error;
use super::strip::Strip;
use super::wall::{self, Coarse, MILLISECOND, Micros};

/// Before a strip is asked for again, if none came.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Stock {
    batch: Batch,
    good: Range<Micros>,
    /// The batch is good for as long as the coarse clock shows this.
    good_at: Option<Coarse>,
    is_composed: bool,
    /// No ID of the batch or before it is higher.
    last: u64,
    strip: Strip,
    /// While a `TAKE` is under way, the strip rests: its IDs could be higher than those that arrive.
    pub awaits_batch: bool,
    /// When the last batch from the sidecar was begun, and what was handed out since of batches that have been replaced.
    begun: Option<Instant>,
    used: u64,
    /// The composed IDs among those that are not yet reported.
    made: u64,
    strip_asked: Option<Instant>,
}

impl Stock {
    #[inline]
    pub fn pop<T: Id>(&mut self, coarse: Coarse) -> Option<Result<T, Error>> {
        if self.good_at == Some(coarse)
            && let Some(id) = self.batch.pop()
        {
            return Some(id);
        }
        self.prepare(coarse).then(|| self.batch.pop())?
    }

    /// Adds to `taken` until it has `count`, or there are no more. A call that has waited its turn may use what was
    /// good when it `began`.
    pub fn move_ids<T: Id>(&mut self, taken: &mut Vec<T>, count: usize, began: Micros) -> Result<(), Error> {
        let now = wall::now();
        if self.good.start <= now && began.min(now) < self.good.end {
            self.batch.move_ids(taken, count)?;
        }
        if taken.len() < count && self.compose(now) {
            self.batch.move_ids(taken, count)?;
        }
        Ok(())
    }

    /// Gives the `consumption` that has ended with it.
    pub fn refill(&mut self, batch: Batch, asked: Micros) -> [u64; 2] {
        let (consumption, good) = (self.consumption(), asked..asked + batch.lifetime);
        (self.last, self.awaits_batch) = (self.last.max(batch.highest), batch.asks_ahead);
        self.replace(batch, good, false);
        (self.begun, self.used) = (Some(Instant::now()), 0);
        consumption
    }

    /// `used` and `micros` for `TAKE`.
    pub fn consumption(&self) -> [u64; 2] {
        [self.used + self.batch.used(), self.begun.map_or(0, |begun| begun.elapsed().as_micros() as u64)]
    }

    pub fn after(&self) -> Option<u64> {
        (!self.strip.times.is_empty()).then_some(self.last)
    }

    pub fn has_strip(&self) -> bool {
        wall::now() < self.strip.times.end
    }

    pub fn adopt(&mut self, strip: Strip) {
        (self.strip, self.strip_asked) = (strip, None);
    }

    /// `made` and `from_ms` for `STRIP`, unless one has gone without a strip just now.
    pub fn ask_for_strip(&mut self) -> Option<[u64; 2]> {
        self.strip_asked.is_none_or(|asked| asked.elapsed() >= PATIENCE).then(|| {
            self.strip_asked = Some(Instant::now());
            [self.report(), if self.has_strip() { self.strip.times.end / MILLISECOND } else { 0 }]
        })
    }

    /// How many IDs it has composed since the last report.
    pub fn report(&mut self) -> u64 {
        if self.is_composed {
            self.count_used();
        }
        std::mem::take(&mut self.made)
    }

    /// Whether the batch now has an ID that is good.
    fn prepare(&mut self, coarse: Coarse) -> bool {
        let now = wall::now();
        let is_ready = self.good.contains(&now) && !self.batch.is_spent() || self.compose(now);
        self.good_at = (is_ready && now + Coarse::lasts() < self.good.end).then_some(coarse);
        is_ready
    }

    #[inline]
    fn compose(&mut self, now: Micros) -> bool {
        let Some((ids, good)) = self.strip.at(now).filter(|_| !self.awaits_batch) else { return false };
        let ids = ids.start.max(self.last + 1)..ids.end;
        if ids.is_empty() {
            return false;
        }
        self.last = ids.end - 1;
        self.replace(Batch::of_run(ids), good, true);
        true
    }

    #[inline]
    fn replace(&mut self, batch: Batch, good: Range<Micros>, is_composed: bool) {
        self.count_used();
        (self.batch, self.good, self.good_at, self.is_composed) = (batch, good, None, is_composed);
    }

    #[inline]
    fn count_used(&mut self) {
        let used = self.batch.forget_used();
        self.used += used;
        self.made += if self.is_composed { used } else { 0 };
    }
}
