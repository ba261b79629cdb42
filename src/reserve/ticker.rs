//! Hands out the slots of one generator's grid: inside the span, never ahead of the clock, and always rising.
//! Strips lie ahead of that cursor, which steps over them.

use std::ops::Range;
use std::time::Duration;

use rand::{Rng, RngExt};

use super::{Span, Stall, Track, Tracks};
use crate::id::grid::{AFTER_THE_END, Grid, MachineId, Slot, Tick};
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

/// The slots of one strip.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StripSlots {
    pub machine: MachineId,
    pub ticks: Range<Tick>,
    pub track: Track,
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
    /// From the first strip on.
    tracks: Option<Tracks>,
}

impl Ticker {
    /// A larger request leaves a sixteenth of the running tick to smaller ones, and collects the rest once it is over.
    pub const SMALL_REQUEST: u32 = 16;

    pub fn new(grid: Grid, first_tick: Tick) -> Self {
        Self { grid, first_tick, last: None, taken_in_tick: 0, busy_until: UnixMs(0), tracks: None }
    }

    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// Takes between one and `wanted` slots, all above `after`. Only the span keeper takes slots, so that it knows the
    /// highest tick used.
    #[inline]
    pub(super) fn take(
        &mut self,
        span: Span,
        now: UnixMs,
        wanted: u32,
        after: Option<Slot>,
        rng: &mut impl Rng,
    ) -> Result<Run, Stall> {
        let first = self.locate(span, now, after).inspect_err(|stall| self.note_wait(stall, now))?;
        let is_running = self.grid.end(first.tick) >= now;
        let spared = if is_running && wanted > Self::SMALL_REQUEST { self.grid.sequences / 16 } else { 0 };
        let is_new = self.last.is_none_or(|last| last.tick != first.tick);
        let start =
            if is_new && now > self.busy_until { self.quiet_start(first.tick, wanted + spared, rng) } else { 0 };
        let mut free = first.sequence.max(start)..self.grid.sequences - spared;
        if let Some(tracks) = &self.tracks {
            free = tracks.gap(first.tick, free);
        }
        if free.is_empty() {
            let stall = Stall::Tick(self.grid.start(first.tick.next()).since(now));
            self.note_wait(&stall, now);
            return Err(stall);
        }
        if !is_running {
            self.busy_until = self.busy_until.max(now + Duration::from_millis(1));
        }
        let count = wanted.min(free.end - free.start);
        self.taken_in_tick = count + if is_new { 0 } else { self.taken_in_tick };
        self.last = Some(Slot { sequence: free.start + count - 1, ..first });
        Ok(Run { first: Slot { sequence: free.start, ..first }, count })
    }

    /// Takes a strip of the whole ticks in `times` that are in the span, and above the last one used.
    pub(super) fn take_strip(&mut self, span: Span, times: Range<UnixMs>) -> Option<StripSlots> {
        let grid = &self.grid;
        let unused = self.last.map_or(Tick(0), |last| last.tick.next());
        let start = grid.tick_at(times.start).max(self.first_tick_in(span)).max(unused);
        // Without the layout's last tick, a client's sums stay below 2^63.
        let end = grid.tick_at(times.end.min(span.ceiling)).min(Tick(grid.ticks - 2));
        if start >= end || !grid.fits(span.machine) {
            return None;
        }
        let track = self.tracks.get_or_insert_with(|| Tracks::new(grid)).take(start..end)?;
        Some(StripSlots { machine: span.machine, ticks: start..end, track })
    }

    /// The next slot that may be issued at `now`, unless a strip has it.
    #[inline]
    pub(super) fn locate(&self, span: Span, now: UnixMs, after: Option<Slot>) -> Result<Slot, Stall> {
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
        let mut slot = first_of(self.first_tick_in(span));
        let mut reached = span.floor.max(grid.start(self.first_tick));
        for last in [self.last, after].into_iter().flatten() {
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

    #[inline]
    fn first_tick_in(&self, span: Span) -> Tick {
        self.grid.tick_at(span.floor).next().max(self.first_tick)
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
        let in_strips = self.tracks.as_ref().map_or(0, |tracks| tracks.taken_in(tick));
        rng.random_range(0..=self.grid.sequences.saturating_sub(room.max(needed + 2 * previous) + in_strips))
    }
}

fn clock_backward(behind: Duration) -> Refusal {
    Code::ClockBackward.because(format!(
        "the clock went back and is {} behind IDs that may already exist; retry once it has caught up, and check the node's time sync",
        duration_text(behind)
    ))
}
