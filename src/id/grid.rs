//! What all leased kinds share: time cut into ticks, and in each tick a sequence for each machine ID.

use std::fmt;
use std::time::Duration;

use crate::time::UnixMs;

/// What to do once a time field is used up.
pub const AFTER_THE_END: &str = "A later epoch or more time_bits gives IDs that meet the ones which this layout has \
    made, in this fleet or an old one, so use those only for a new table or with a prefix";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MachineId(pub u32);

impl fmt::Display for MachineId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Ticks since a grid's epoch; negative before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tick(pub i64);

impl Tick {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// The place of one ID in a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot {
    pub tick: Tick,
    pub machine: MachineId,
    pub sequence: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub epoch: UnixMs,
    pub tick_ms: i64,
    /// How many ticks, machine IDs and sequence numbers there are.
    pub ticks: i64,
    pub machines: u64,
    pub sequences: u32,
}

impl Grid {
    pub fn fits(&self, machine: MachineId) -> bool {
        u64::from(machine.0) < self.machines
    }

    /// Whether it makes enough IDs a millisecond to spare some for clients that may not use them.
    pub fn is_fast(&self) -> bool {
        i64::from(self.sequences) >= 1000 * self.tick_ms
    }

    pub fn tick_length(&self) -> Duration {
        Duration::from_millis(self.tick_ms as u64)
    }

    #[inline]
    pub fn tick_at(&self, time: UnixMs) -> Tick {
        let elapsed = time.0 - self.epoch.0;
        Tick(if self.tick_ms == 1 { elapsed } else { elapsed.div_euclid(self.tick_ms) })
    }

    /// The first millisecond of `tick`.
    pub fn start(&self, tick: Tick) -> UnixMs {
        UnixMs(self.epoch.0.saturating_add(tick.0.saturating_mul(self.tick_ms)))
    }

    /// The last millisecond of `tick`.
    pub fn end(&self, tick: Tick) -> UnixMs {
        UnixMs(self.start(tick.next()).0 - 1)
    }

    /// The lowest slot that `time` can have. All slots lie after a time before the epoch.
    pub fn first_slot(&self, time: UnixMs) -> Option<Slot> {
        let tick = self.tick_at(time).max(Tick(0));
        (tick.0 < self.ticks).then_some(Slot { tick, machine: MachineId(0), sequence: 0 })
    }

    /// When the time field is used up.
    pub fn runs_out(&self) -> UnixMs {
        self.start(Tick(self.ticks))
    }

    pub fn used_ratio(&self, time: UnixMs) -> f64 {
        (self.tick_at(time).0 as f64 / self.ticks as f64).clamp(0.0, 1.0)
    }
}
