//! One run of integer IDs that threads take without the lock, which would cost more than all the rest of a call.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use super::batch::LONGEST_RUN;
use super::wall::Micros;

const RUN: u64 = 2 * LONGEST_RUN;
const LEFT: u64 = RUN - 1;

/// Only the holder of the stock's lock may `clear` it, and then `put`.
#[derive(Default)]
pub struct Shelf {
    /// How many runs there have been, times `RUN`, plus the IDs left of the last. It is never the same for two IDs, so
    /// a taker that has read the other fields of another run fails to swap it.
    state: AtomicU64,
    end: AtomicU64,
    /// The run is good for as long as the coarse clock shows this.
    good_at: AtomicU64,
}

impl Shelf {
    #[inline]
    pub fn take(&self, coarse: Micros) -> Option<u64> {
        let mut end = 0;
        let state = self.state.fetch_update(AcqRel, Acquire, |state| {
            end = self.end.load(Acquire);
            (state & LEFT > 0 && self.good_at.load(Acquire) == coarse).then(|| state - 1)
        });
        Some(end - (state.ok()? & LEFT))
    }

    /// How many IDs were left.
    #[inline]
    pub fn clear(&self) -> u64 {
        if self.state.load(Acquire) & LEFT == 0 { 0 } else { self.state.fetch_and(!LEFT, AcqRel) & LEFT }
    }

    #[inline]
    pub fn put(&self, run: Range<u64>, good_at: Micros) {
        self.end.store(run.end, Release);
        self.good_at.store(good_at, Release);
        self.state.store(self.state.load(Acquire).wrapping_add(RUN + (run.end - run.start)), Release);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;
    use std::thread;

    use super::*;

    #[test]
    fn a_run_is_good_at_one_time_and_what_is_left_comes_back() {
        let shelf = Shelf::default();
        shelf.put(5..5 + LONGEST_RUN, 7);
        assert_eq!([7, 8, 6, 7].map(|time| shelf.take(time)), [Some(5), None, None, Some(6)]);
        assert_eq!((shelf.clear(), shelf.take(7), shelf.clear()), (LONGEST_RUN - 2, None, 0));
    }

    #[test]
    fn a_taker_that_was_paused_cannot_mistake_the_next_run_for_its_own() {
        let shelf = Shelf::default();
        shelf.put(0..2, 0);
        let read_before_the_pause = shelf.state.load(Acquire);
        shelf.clear();
        shelf.put(2..4, 0);
        assert_ne!(shelf.state.load(Acquire), read_before_the_pause);
    }

    #[test]
    fn each_id_goes_to_one_taker_or_comes_back() {
        const IDS: u64 = 1_000_000;
        let (shelf, is_over) = (Shelf::default(), AtomicBool::new(false));
        let take = || {
            let tries = std::iter::from_fn(|| (!is_over.load(Acquire)).then(|| shelf.take(0)));
            tries.flatten().collect::<Vec<_>>()
        };
        let mut ids = thread::scope(|scope| {
            let takers = [(); 3].map(|()| scope.spawn(take));
            let mut ids = Vec::new();
            for end in (2..=IDS).step_by(2) {
                shelf.put(end - 2..end, 0);
                ids.extend(shelf.take(0));
                ids.extend(end - shelf.clear()..end);
            }
            is_over.store(true, Release);
            ids.extend(takers.into_iter().flat_map(|taker| taker.join().unwrap()));
            ids
        });
        ids.sort_unstable();
        assert!(ids.into_iter().eq(0..IDS));
    }
}
