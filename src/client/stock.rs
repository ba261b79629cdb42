//! The IDs that a generator has at hand: a batch, or else one tick of a strip.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::batch::{Batch, Id, LONGEST_RUN};
use super::error::Error;
use super::shelf::Shelf;
use super::strip::Strip;
use super::wall::{self, MILLISECOND, Micros};

/// Before a strip is asked for again, if none came.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Stock {
    /// At most one of these two has IDs left.
    batch: Option<Batch>,
    composed: Range<u64>,
    good: Range<Micros>,
    /// They are good for as long as the coarse clock shows this.
    good_at: Option<Micros>,
    coarse_lasts: Micros,
    /// No ID that it has or had is higher.
    last: u64,
    strip: Strip,
    strip_asked: Option<Instant>,
    /// While a `TAKE` is under way, the strip rests: its IDs could be higher than those that arrive.
    pub awaits_batch: bool,
    /// How many composed IDs it has handed out, and how many of those it has reported.
    made: u64,
    reported: u64,
    /// When the last batch was begun, what `made` was then, and how much of it was used once it has been dropped.
    begun: Option<Instant>,
    made_before: u64,
    used: u64,
}

impl Stock {
    /// Also puts the rest of its run on the `shelf`, if that stays good while the clock shows `coarse`.
    #[inline]
    pub fn pop<T: Id>(&mut self, shelf: &Shelf, coarse: Micros) -> Option<Result<T, Error>> {
        if self.good_at != Some(coarse) || self.is_spent() {
            let now = wall::now();
            if !(self.good.contains(&now) && !self.is_spent() || self.compose(now)) {
                return None;
            }
            self.good_at = (now + self.coarse_lasts < self.good.end).then_some(coarse);
        }
        let id = match &mut self.batch {
            Some(batch) => batch.pop(),
            None => self.take_composed(1).next().map(|id| Ok(T::from_integer(id))),
        };
        if self.good_at.is_some() {
            let rest = self.batch.as_mut().map(Batch::take_run);
            shelf.put(rest.unwrap_or_else(|| self.take_composed(LONGEST_RUN as usize)), coarse);
        }
        id
    }

    /// Takes back the IDs that were `left` on the shelf.
    #[inline]
    pub fn put_back(&mut self, left: u64) {
        match &mut self.batch {
            Some(batch) => batch.put_back(left),
            None => (self.composed.start, self.made) = (self.composed.start - left, self.made - left),
        }
    }

    /// Adds to `taken` until it has `count`, or there are no more. A call that has waited its turn may use what was
    /// good when it `began`.
    pub fn move_ids<T: Id>(&mut self, taken: &mut Vec<T>, count: usize, began: Micros) -> Result<(), Error> {
        let now = wall::now();
        if self.good.start <= now && began.min(now) < self.good.end {
            self.batch.iter_mut().try_for_each(|batch| batch.move_ids(taken, count))?;
            taken.extend(self.take_composed(count - taken.len()).map(T::from_integer));
        }
        Ok(())
    }

    /// Also adds what the strip has in this tick, if that could be enough. A large batch would lack room above it.
    pub fn fill<T: Id>(&mut self, taken: &mut Vec<T>, count: usize, began: Micros) -> Result<(), Error> {
        self.move_ids(taken, count, began)?;
        let missing = count - taken.len();
        if (1..=self.strip.width).contains(&(missing as u64)) && self.compose(wall::now()) {
            taken.extend(self.take_composed(missing).map(T::from_integer));
        }
        Ok(())
    }

    /// If IDs are still missing after a `fill`, the strip rests, and this gives the `consumption` to send.
    pub fn fill_or_await_batch<T: Id>(
        &mut self,
        taken: &mut Vec<T>,
        count: usize,
        began: Micros,
    ) -> Result<Option<[u64; 2]>, Error> {
        self.fill(taken, count, began)?;
        self.awaits_batch = taken.len() < count;
        Ok(self.awaits_batch.then(|| self.consumption()))
    }

    /// Gives the `consumption` that has ended with it.
    pub fn refill(&mut self, batch: Batch, asked: Micros) -> [u64; 2] {
        let consumption = self.consumption();
        (self.good, self.good_at, self.coarse_lasts) = (asked..asked + batch.lifetime, None, wall::coarse_lasts());
        (self.last, self.awaits_batch) = (self.last.max(batch.highest), batch.asks_ahead);
        (self.batch, self.composed) = (Some(batch), 0..0);
        (self.begun, self.made_before) = (Some(Instant::now()), self.made);
        consumption
    }

    /// `used` and `micros` for `TAKE`.
    fn consumption(&self) -> [u64; 2] {
        let used = self.batch.as_ref().map_or(self.used, Batch::used) + self.made - self.made_before;
        [used, self.begun.map_or(0, |begun| begun.elapsed().as_micros() as u64)]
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
        self.made - std::mem::replace(&mut self.reported, self.made)
    }

    #[inline]
    fn is_spent(&self) -> bool {
        self.batch.as_ref().map_or(self.composed.is_empty(), Batch::is_spent)
    }

    #[inline]
    fn compose(&mut self, now: Micros) -> bool {
        let Some((ids, good)) = self.strip.at(now).filter(|(ids, _)| !self.awaits_batch && self.last + 1 < ids.end)
        else {
            return false;
        };
        if self.batch.is_some() {
            self.drop_batch();
        }
        (self.composed, self.last) = (ids.start.max(self.last + 1)..ids.end, ids.end - 1);
        (self.good, self.good_at) = (good, None);
        true
    }

    #[cold]
    fn drop_batch(&mut self) {
        self.used = self.batch.take().map_or(0, |batch| batch.used());
    }

    #[inline]
    fn take_composed(&mut self, most: usize) -> Range<u64> {
        let taken = self.composed.start..self.composed.end.min(self.composed.start + most as u64);
        (self.composed.start, self.made) = (taken.end, self.made + (taken.end - taken.start));
        taken
    }
}
