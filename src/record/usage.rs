//! What a counter remembers so that it can step over values which a restore has made it forget.

use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::stored_as::{is_default, label, millis};
use crate::time::UnixMs;

const WEEK: Duration = Duration::from_hours(7 * 24);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// The most values reserved in one window, in this week of use and in the one before. Skips do not count.
    #[serde(skip_serializing_if = "is_default")]
    pub peak: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub earlier_peak: u64,
    pub week_start: Option<UnixMs>,
    /// A window lasts a `lease_duration`, as it was at the last reservation.
    #[serde(rename = "window_ms", with = "millis", skip_serializing_if = "is_default")]
    pub window: Duration,
    pub window_start: Option<UnixMs>,
    #[serde(skip_serializing_if = "is_default")]
    pub window_reserved: u64,
    /// The incarnation of a pulse, and how much of its silence is dealt with.
    #[serde(with = "label")]
    pub answered_pulse: Option<Rc<str>>,
    #[serde(rename = "answered_ms", with = "millis", skip_serializing_if = "is_default")]
    pub answered: Duration,
    /// How far it has skipped since an operator last thawed it.
    #[serde(skip_serializing_if = "is_default")]
    pub skipped: u64,
}

impl Usage {
    pub fn count(&mut self, reserved: u64, time: UnixMs, lease_duration: Duration) {
        self.age(time);
        if self.window_start.is_none_or(|start| time.since(start).max(start.since(time)) >= lease_duration) {
            (self.window_start, self.window_reserved) = (Some(time), 0);
        }
        (self.window, self.window_reserved) = (lease_duration, self.window_reserved.saturating_add(reserved));
        self.peak = self.peak.max(self.window_reserved);
    }

    /// Forgets a peak 7 to 14 days after it.
    pub fn age(&mut self, time: UnixMs) {
        let start = self.week_start.or(self.window_start).unwrap_or(time);
        (self.week_start, self.peak, self.earlier_peak) = match time.since(start) {
            age if age < WEEK => (Some(start), self.peak, self.earlier_peak),
            age if age < 2 * WEEK => (Some(start + WEEK), 0, self.peak),
            _ => (Some(time), 0, 0),
        };
    }

    pub fn recent_peak(&self) -> u64 {
        self.peak.max(self.earlier_peak)
    }

    /// The time in which the peak was reached. A `lease_duration` that has grown since must not thin it out.
    pub fn peak_window(&self, lease_duration: Duration) -> Duration {
        if self.window.is_zero() { lease_duration } else { self.window.min(lease_duration) }
    }

    /// Notes a pulse's sum of silences, and gives the part that was not yet answered.
    pub fn answer(&mut self, pulse: &Rc<str>, silence: Duration) -> Duration {
        let answered = if self.answered_pulse.as_ref() == Some(pulse) { self.answered } else { Duration::ZERO };
        (self.answered_pulse, self.answered) = (Some(Rc::clone(pulse)), answered.max(silence));
        silence.saturating_sub(answered)
    }
}
