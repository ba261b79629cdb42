//! The pulse: a record that one sidecar rewrites every beat. A store that was rolled back shows an old beat.

use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::stored_as::{label, millis};
use crate::time::UnixMs;

/// All times are store time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pulse {
    #[serde(with = "label")]
    pub holder: Option<Rc<str>>,
    pub held_by_pulse_pod: bool,
    pub beat: UnixMs,
    /// How many there have been. Unlike their times, this goes back only in a rollback.
    pub beats: u64,
    /// The holder's own figure counts, so a shorter `lease_duration` raises no doubt.
    #[serde(rename = "round_ms", with = "millis")]
    pub round: Duration,
    /// The sum of all doubtful silences, the length of the last, and when that ended.
    #[serde(rename = "silence_ms", with = "millis")]
    pub silence: Duration,
    #[serde(rename = "last_silence_ms", with = "millis")]
    pub last_silence: Duration,
    pub doubted: Option<UnixMs>,
}

impl Pulse {
    pub fn round_of(lease_duration: Duration) -> Duration {
        (lease_duration / 10).max(Duration::from_secs(2))
    }

    /// From one beat to the next.
    pub fn interval(&self) -> Duration {
        (self.round / 10).max(Duration::from_secs(1))
    }

    /// Whether a restore would explain its age. So would an outage, but only its holder can tell.
    pub fn is_silent(&self, time: UnixMs) -> bool {
        self.holder.is_some() && time.since(self.beat) > 3 * self.round
    }

    pub fn raise_doubt(&mut self, time: UnixMs) {
        self.last_silence = time.since(self.beat).max(3 * self.round);
        (self.silence, self.doubted) = (self.silence + self.last_silence, Some(time));
    }
}
