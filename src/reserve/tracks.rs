//! Where in each tick the strips of one generator lie, and until when.
//!
//! A strip is one *track* for a run of ticks. The tracks lie side by side, and each tick moves them all by the same
//! step, modulo a prime, which keeps `id mod n` even. So two tracks never meet, and a track has one strip at a time.

use std::ops::Range;
use std::time::Duration;

use crate::id::grid::{Grid, Tick};

/// No strip ends further ahead of the sidecar's clock.
pub const STRIP_REACH: Duration = Duration::from_secs(10);
/// They also take at most half of a tick.
const MOST_TRACKS: u32 = 64;
/// The golden ratio spreads any series of ticks most evenly.
const STEP_SHARE: f64 = 0.618;

/// In its tick number `at`, a track has `width` sequence numbers from `(phase + at * step) % modulus` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Track {
    pub width: u32,
    pub phase: u32,
    pub step: u32,
    pub modulus: u32,
}

#[derive(Debug)]
pub struct Tracks {
    /// The first track, counted from tick 0.
    first: Track,
    room: usize,
    /// The tick after each track's last strip.
    free_from: Vec<Tick>,
    all_free_from: Tick,
}

impl Tracks {
    pub const WIDTH_PER_MS: u32 = 32;

    pub fn new(grid: &Grid) -> Self {
        let width = Self::WIDTH_PER_MS * grid.tick_ms as u32;
        let is_prime = |number: &u32| (2..=number.isqrt()).all(|factor| !number.is_multiple_of(factor));
        // The last number of a tick is in no track, so a tick that has one left is never all strips.
        let modulus = (2..=grid.sequences - width).rev().find(is_prime).expect("a fast layout has room");
        let step = (f64::from(modulus) * STEP_SHARE) as u32;
        Self {
            first: Track { width, phase: 0, step, modulus },
            room: MOST_TRACKS.min(grid.sequences / 2 / width) as usize,
            free_from: Vec::new(),
            all_free_from: Tick(0),
        }
    }

    /// Takes the track that is free the latest, so that a client's strips follow each other on one track.
    pub fn take(&mut self, ticks: Range<Tick>) -> Option<Track> {
        let free = self.free_from.iter().zip(0..).filter(|(free_from, _)| **free_from <= ticks.start);
        let index = free.max().map_or(self.free_from.len(), |(_, index)| index);
        match self.free_from.get_mut(index) {
            Some(free_from) => *free_from = ticks.end,
            None if index < self.room => self.free_from.push(ticks.end),
            None => return None,
        }
        self.all_free_from = self.all_free_from.max(ticks.end);
        Some(Track { phase: self.start_of(index, self.shift_in(ticks.start)), ..self.first })
    }

    /// How many sequence numbers of `tick` strips may have.
    #[inline]
    pub fn taken_in(&self, tick: Tick) -> u32 {
        if tick < self.all_free_from { self.free_from.len() as u32 * self.first.width } else { 0 }
    }

    /// The first run of `sequences` that no strip has in `tick`. It is empty if there is none.
    #[inline]
    pub fn gap(&self, tick: Tick, mut sequences: Range<u32>) -> Range<u32> {
        if tick >= self.all_free_from {
            return sequences;
        }
        let (Track { width, modulus, .. }, shift, count) = (self.first, self.shift_in(tick), self.free_from.len());
        // Those that have wrapped around come first.
        let lowest = count.min((modulus - shift).div_ceil(width) as usize);
        for index in (lowest..count).chain(0..lowest).filter(|index| tick < self.free_from[*index]) {
            match self.start_of(index, shift) {
                start if start > sequences.start => return sequences.start..sequences.end.min(start),
                start => sequences.start = sequences.start.max(start + width),
            }
        }
        sequences
    }

    fn shift_in(&self, tick: Tick) -> u32 {
        let modulus = i64::from(self.first.modulus);
        (tick.0 % modulus * i64::from(self.first.step) % modulus) as u32
    }

    fn start_of(&self, index: usize, shift: u32) -> u32 {
        let start = shift + index as u32 * self.first.width;
        start.checked_sub(self.first.modulus).unwrap_or(start)
    }
}
