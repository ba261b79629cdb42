//! The pulse: a record that some sidecar rewrites each round. A store that was rolled back shows an old beat.

use std::rc::Rc;
use std::time::Duration;

use crate::time::UnixMs;

const SHORTEST_ROUND: Duration = Duration::from_secs(2);

/// All times are store time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pulse {
    pub holder: Option<Rc<str>>,
    pub beat: UnixMs,
    /// How often the holder means to beat. Its own figure counts, so a shorter `lease_duration` raises no doubt.
    pub round: Duration,
    /// The sum of all doubtful silences.
    pub silence: Duration,
    /// When the last one ended.
    pub doubted: Option<UnixMs>,
}

impl Pulse {
    pub fn round_of(lease_duration: Duration) -> Duration {
        (lease_duration / 10).max(SHORTEST_ROUND)
    }

    /// A silence that an outage or a killed last sidecar would explain, and so would a restore.
    pub fn doubtful_silence(&self, time: UnixMs) -> Option<Duration> {
        Some(time.since(self.beat)).filter(|age| self.holder.is_some() && *age > 3 * self.round)
    }

    /// Whether anyone may take it. A beat from the future would hide every silence until then.
    pub fn is_vacant(&self, time: UnixMs) -> bool {
        self.holder.is_none() || time.since(self.beat) >= self.round * 3 / 2 || self.beat.since(time) > 3 * self.round
    }

    /// The pulse once `holder` has beaten at `time`.
    pub fn beaten(&self, holder: &Rc<str>, time: UnixMs, round: Duration) -> Self {
        let doubt = self.doubtful_silence(time);
        Self {
            holder: Some(Rc::clone(holder)),
            beat: time,
            round,
            silence: self.silence + doubt.unwrap_or_default(),
            doubted: self.doubted.filter(|_| doubt.is_none()).or(doubt.map(|_| time)),
        }
    }
}
