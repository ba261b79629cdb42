//! Hands out the slots of one generator's grid: inside the span, never ahead of the clock, and always rising.

use std::time::Duration;

use rand::{Rng, RngExt};

use super::{Span, Stall};
use crate::id::grid::{AFTER_THE_END, Grid, Slot, Tick};
use crate::refusal::{Code, Refusal};
use crate::time::{UnixMs, duration_text};

/// A step back of the clock by up to this much is waited out.
const SMALL_STEP: Duration = Duration::from_millis(500);
/// Timers wake late. A generator that has just had to wait may use ticks that ended this long ago, so none is wasted.
const MAX_LAG: Duration = Duration::from_millis(10);
/// How late a waiting request may come back for its tick.
const WAKE_GRACE: Duration = Duration::from_millis(5);

/// `count` slots of one tick, from `first` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub first: Slot,
    pub count: u32,
}

impl Run {
    pub fn slots(self) -> impl Iterator<Item = Slot> {
        (self.first.sequence..self.first.sequence + self.count).map(move |sequence| Slot { sequence, ..self.first })
    }
}

#[derive(Debug)]
pub struct Ticker {
    grid: Grid,
    /// The ticks before it would give the IDs of a retired generator.
    first_tick: Tick,
    last: Option<Slot>,
    /// How many slots of the last one's tick were taken.
    taken_in_tick: u32,
    busy_until: UnixMs,
}

impl Ticker {
    /// A larger request leaves a sixteenth of the running tick to smaller ones, and collects the rest once it is over.
    pub const SMALL_REQUEST: u32 = 16;

    pub fn new(grid: Grid, first_tick: Tick) -> Self {
        Self { grid, first_tick, last: None, taken_in_tick: 0, busy_until: UnixMs(0) }
    }

    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// Takes between one and `wanted` slots. Only the span keeper calls this, so that it knows the highest tick used.
    #[inline]
    pub(super) fn take(&mut self, span: Span, now: UnixMs, wanted: u32, rng: &mut impl Rng) -> Result<Run, Stall> {
        let mut first = self.locate(span, now).inspect_err(|stall| self.note_wait(stall, now))?;
        let is_running = self.grid.end(first.tick) >= now;
        let spared = if is_running && wanted > Self::SMALL_REQUEST { self.grid.sequences / 16 } else { 0 };
        let limit = self.grid.sequences - spared;
        if first.sequence >= limit {
            let stall = Stall::Tick(self.grid.start(first.tick.next()).since(now));
            self.note_wait(&stall, now);
            return Err(stall);
        }
        if self.last.is_none_or(|last| last.tick != first.tick) {
            if now > self.busy_until {
                first.sequence = self.quiet_start(first.tick, wanted + spared, rng);
            }
            self.taken_in_tick = 0;
        }
        if !is_running {
            self.busy_until = self.busy_until.max(now + Duration::from_millis(1));
        }
        let count = wanted.min(limit - first.sequence);
        self.taken_in_tick += count;
        self.last = Some(Slot { sequence: first.sequence + count - 1, ..first });
        Ok(Run { first, count })
    }

    /// The next slot that may be issued at `now`.
    #[inline]
    pub(super) fn locate(&self, span: Span, now: UnixMs) -> Result<Slot, Stall> {
        let (grid, current) = (&self.grid, self.grid.tick_at(now));
        if current.0 >= grid.ticks {
            return Err(Stall::Refused(Code::Exhausted.because(format!(
                "the time field ran out at {}, so add a generator. {AFTER_THE_END}",
                grid.runs_out()
            ))));
        }
        if !grid.fits(span.machine) {
            let detail = format!("machine ID {} does not fit this layout; restart the pod", span.machine);
            return Err(Stall::Refused(Code::NoLease.because(detail)));
        }
        let first_of = |tick| Slot { tick, machine: span.machine, sequence: 0 };
        let mut slot = first_of(grid.tick_at(span.floor).next().max(self.first_tick));
        let mut reached = span.floor.max(grid.start(self.first_tick));
        if let Some(last) = self.last {
            // Under a new machine ID the rest of a tick could sort below the last ID.
            let has_more = last.machine == span.machine && last.sequence + 1 < grid.sequences;
            slot = slot.max(if has_more {
                Slot { sequence: last.sequence + 1, ..last }
            } else {
                first_of(last.tick.next())
            });
            reached = reached.max(grid.start(last.tick));
        }
        if slot.tick > current {
            return Err(match reached.since(now) {
                behind if behind > SMALL_STEP => Stall::Refused(clock_backward(behind)),
                _ => Stall::Tick(grid.start(slot.tick).since(now)),
            });
        }
        if slot.tick < current && (now > self.busy_until || grid.end(slot.tick) + MAX_LAG < now) {
            slot = first_of(current);
        }
        if grid.end(slot.tick) > span.ceiling {
            let detail = format!("the span of machine ID {} ended at {}", span.machine, span.ceiling);
            return Err(Stall::Arriving(Code::NoLease.because(detail)));
        }
        Ok(slot)
    }

    fn note_wait(&mut self, stall: &Stall, now: UnixMs) {
        if let Stall::Tick(wait) = stall {
            self.busy_until = now + *wait + WAKE_GRACE;
        }
    }

    /// A random start keeps `id mod n` even at low rates. It leaves room for twice the previous tick's traffic.
    fn quiet_start(&self, tick: Tick, needed: u32, rng: &mut impl Rng) -> u32 {
        let previous = if self.last.is_some_and(|last| last.tick.next() == tick) { self.taken_in_tick } else { 0 };
        // Running out of a long tick would mean a long wait.
        let room = if self.grid.tick_length() > MAX_LAG { self.grid.sequences / 2 } else { 0 };
        rng.random_range(0..=self.grid.sequences.saturating_sub(room.max(needed + 2 * previous)))
    }
}

fn clock_backward(behind: Duration) -> Refusal {
    Code::ClockBackward.because(format!(
        "the clock went back and is {} behind IDs that may already exist; retry once it has caught up, and check the node's time sync",
        duration_text(behind)
    ))
}
