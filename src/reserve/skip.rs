//! Steps a counter over values that a restore may have made it forget. Sidecars, `export` and `recover` all skip here.
//!
//! A skip grows in proportion to the silence, so that a second restore of one snapshot lands above all that followed
//! the first. It is never cut short: a counter that cannot afford it is frozen.

use std::collections::BTreeSet;
use std::time::Duration;

use super::clearance::Doubts;
use super::stock::{Block, largest_block};
use crate::pool::{BlockKind, Name};
use crate::record::{Counter, Frozen, Lane, PoolRecord, Pulse};
use crate::time::UnixMs;

/// A skip covers a counter that ran at this many times its peak.
const MARGIN: u128 = 10;

/// A counter's answer to a doubt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skip {
    pub silence: Duration,
    /// How many values it skipped, for `dated` in one period; or why it was frozen in place of that.
    pub values: Result<u64, String>,
}

/// One counter's skip, as seen at one time.
pub struct Skipper<'a> {
    pub record: &'a PoolRecord,
    pub name: &'a Name,
    pub kind: &'a BlockKind,
    pub store_time: UnixMs,
    pub own_time: UnixMs,
}

impl Skipper<'_> {
    /// Skips for the silences that `counter` has not answered yet, or freezes it.
    pub fn answer(&self, counter: &mut Counter, doubts: &Doubts) -> Option<Skip> {
        let silence = Some(counter.usage.answer(doubts.pulse.as_ref()?, doubts.silence)).filter(|it| !it.is_zero())?;
        let end = doubts.last?.min(self.store_time.max(self.own_time));
        // The peak is the one from before the silence. Of several silences, only the last has a known start.
        if silence <= doubts.last_silence {
            counter.usage.age(end - silence);
        }
        counter.usage.week_start = counter.usage.week_start.map(|start| end.min(start + silence));
        Some(Skip { silence, values: self.skip(counter, silence, end, |_| 0) })
    }

    /// For a silence that ended at `end`. It skips `at_least(left)` values, however low the peak.
    pub fn skip(
        &self,
        counter: &mut Counter,
        silence: Duration,
        end: UnixMs,
        at_least: impl Fn(u64) -> u64,
    ) -> Result<u64, String> {
        let (Self { record, kind, .. }, space) = (self, self.kind.blocks.space);
        let (mut skipped, present) = (counter.clone(), end.max(self.store_time.min(self.own_time)));
        let periods = self.periods_in_use(&mut skipped, end, present);
        let paced = kind.paced(present);
        let window = counter.usage.peak_window(record.pool.lease_duration);
        let (mut most, earlier) = (0, skipped.usage.skipped);
        for lane in skipped.next.keys().copied().chain(periods).collect::<BTreeSet<_>>() {
            let start = record.lowest_free(self.name, kind, counter, lane).max(paced).min(space);
            let left = Block::within(start, space, counter.shard).count;
            let peak = counter.usage.recent_peak().max(kind.idle_block().min(largest_block(left)));
            let silence =
                if counter.next.contains_key(&lane) { silence } else { silence.min(self.open_for(lane, end)) };
            let values = (MARGIN * u128::from(peak)).saturating_mul(silence.as_millis());
            let values = values.div_ceil(window.as_millis()).max(at_least(left).into());
            let values = values.min(left.into()) as u64;
            let distance = (values * counter.shard.stride()).min(space - start);
            let target = kind.count().map_or(start + distance, |count| count.beyond(start, distance));
            // Earlier skips count too, or a silence each night would spend the space in small steps.
            let slip = kind.slip(self.name, start.saturating_sub(earlier), target);
            if let Some(cause) = slip.or_else(|| kind.outgrown_digits(start, target)) {
                counter.frozen = Some(Frozen::Doubted);
                return Err(format!("a skip to {target} {cause}"));
            }
            skipped.raise(lane, target);
            (most, skipped.usage.skipped) = (most.max(values), skipped.usage.skipped.max(earlier + distance));
        }
        *counter = skipped;
        Ok(most)
    }

    /// The periods that a sidecar may have fetched by `end`. Those that are over are closed, which needs no guess.
    fn periods_in_use(&self, counter: &mut Counter, end: UnixMs, present: UnixMs) -> Vec<Lane> {
        let Some(calendar) = self.kind.calendar() else { return Vec::new() };
        let first = present - self.record.largest_skew;
        let over = calendar.period_at(first).date.yesterday().ok();
        if over > counter.closed {
            counter.usage.skipped = 0;
        }
        counter.close(over);
        calendar.periods(first, end + self.lead()).map(Some).collect()
    }

    /// For how long before `end` a lane could be reserved. All sidecars fetch a new period at once, which takes as much
    /// as the shortest doubt covers.
    fn open_for(&self, lane: Lane, end: UnixMs) -> Duration {
        let Some((calendar, day)) = self.kind.calendar().zip(lane) else { return Duration::MAX };
        match end.since(calendar.start_of(day) - self.lead()) {
            Duration::ZERO => Duration::ZERO,
            open => open + 3 * Pulse::round_of(self.record.pool.lease_duration),
        }
    }

    fn lead(&self) -> Duration {
        prefetch_lead(self.record.longest_lease) + self.record.largest_skew
    }
}

/// How early the next period's first block is fetched: enough to ride out an outage that ends at midnight.
pub(super) fn prefetch_lead(lease_duration: Duration) -> Duration {
    (2 * lease_duration).max(Duration::from_secs(60))
}

/// For a counter that is frozen because of a doubt.
pub fn ways_on(name: &Name) -> String {
    format!(
        "If etcd was not restored, run `sideflake advance {name} --to 0`. If it was, stop the sidecars, and run \
         `sideflake advance {name} --past-ids FILE` with the IDs that were issued"
    )
}
