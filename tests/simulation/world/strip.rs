//! Asking for a strip, and the IDs that a client can make of one. All of them count as issued.

use std::ops::Range;
use std::time::Duration;

use sideflake::engine::Strip;
use sideflake::time::UnixMs;

use super::process::Program;
use super::{Millis, Process, World};

impl World {
    /// `STRIP`, on a connection that is `age` old.
    pub fn strip(&mut self, process: Process, generator: &str, from: UnixMs, age: Millis) -> Option<Strip> {
        let (index, now) = (self.find(process, generator).ok()?, self.clocks_of(process));
        let Program::Sidecar(sidecar) = process.among(&mut self.hosts) else { panic!("{process} has ended") };
        let strip = sidecar.strip(index, from, Duration::from_millis(age as u64), now, &mut self.ledger);
        self.wake_if_needed(process);
        self.note(|| format!("{process} is asked for a strip of {generator}: {strip:?}"));
        strip.inspect(|_| self.tally.outcome("strip granted"))
    }
}

/// By the arithmetic of docs/take.md.
pub trait Composing {
    fn end(&self) -> UnixMs;
    /// In its tick number `at`.
    fn ids_in(&self, at: u64) -> Range<u64>;
    fn ids_at(&self, time: UnixMs) -> Option<Range<u64>>;
    fn shares(&self, ids: Range<u64>) -> Option<u64>;
    fn shares_with(&self, other: &Self) -> Option<u64>;
}

impl Composing for Strip {
    fn end(&self) -> UnixMs {
        UnixMs(self.start.0 + self.ticks * self.tick_ms)
    }

    fn ids_in(&self, at: u64) -> Range<u64> {
        let [phase, step, modulus, width] =
            [self.track.phase, self.track.step, self.track.modulus, self.track.width].map(u64::from);
        let low = self.first + at * self.stride + (phase + at * step) % modulus;
        low..low + width
    }

    fn ids_at(&self, time: UnixMs) -> Option<Range<u64>> {
        (self.start..self.end()).contains(&time).then(|| self.ids_in(((time.0 - self.start.0) / self.tick_ms) as u64))
    }

    /// `ids` lie in one tick.
    fn shares(&self, ids: Range<u64>) -> Option<u64> {
        let at = Some((ids.end - 1).checked_sub(self.first)? / self.stride).filter(|at| *at < self.ticks as u64)?;
        let own = self.ids_in(at);
        Some(own.start.max(ids.start)).filter(|lowest| *lowest < own.end.min(ids.end))
    }

    fn shares_with(&self, other: &Self) -> Option<u64> {
        let bounds = |strip: &Self| strip.first..strip.first + strip.ticks as u64 * strip.stride;
        let is_near = bounds(self).start < bounds(other).end && bounds(other).start < bounds(self).end;
        (0..other.ticks as u64).take_while(|_| is_near).find_map(|at| self.shares(other.ids_in(at)))
    }
}
