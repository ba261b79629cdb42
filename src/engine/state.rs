//! What the engine holds.

use std::collections::{BTreeMap, BTreeSet};

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::agenda::{Agenda, GeneratorIndex, Task};
use super::clock_watch::{ClockWatch, Jump};
use super::follower::{Follower, Ticket};
use super::issuer::Issuer;
use super::key_loader::KeyLoader;
use super::notice::Notice;
use crate::pool::Name;
use crate::reserve::{CALL_TIMEOUT, Cause, PulseKeeper, SpanKeeper};
use crate::time::{Now, Uptime};

/// What sets one process apart from all others.
pub struct Setup {
    pub pool: Name,
    /// Where the pool is kept, in words for messages.
    pub store: String,
    /// Its name in Leases. No other process may ever use the same.
    pub holder: String,
    /// The generators to keep ready. Others are fetched on first use. `None` is all of them, and the pulse pod
    /// names none.
    pub wanted: Option<BTreeSet<Name>>,
    /// A local store has none.
    pub has_pulse: bool,
    /// The random part of its ObjectIds.
    pub process: u16,
    /// For jitter and the order of search. No ID's uniqueness rests on it.
    pub seed: u64,
}

impl Setup {
    pub(super) fn is_pulse_pod(&self) -> bool {
        self.wanted.as_ref().is_some_and(BTreeSet::is_empty)
    }
}

pub struct Engine {
    pub(super) setup: Setup,
    pub(super) rng: SmallRng,
    pub(super) agenda: Agenda,
    pub(super) follower: Follower,
    /// The last reading that a request for an unknown generator asked for, and when.
    pub(super) lookup: Option<(Ticket, Uptime)>,
    pub(super) pulse: Option<PulseKeeper>,
    /// The tasks that wait for the pulse, or for the reading of the record that must follow a doubt.
    pub(super) uncleared: BTreeSet<Task>,
    /// The counters that wait for others to end their calls.
    pub(super) queued: Vec<GeneratorIndex>,
    /// The cause of each trouble that the driver has been told of.
    pub(super) reported: BTreeMap<Task, Cause>,
    pub(super) keys: KeyLoader,
    pub(super) clock: ClockWatch,
    /// The reading that will show whether the store's clock has made the last forward jump too.
    pub(super) clock_ticket: Ticket,
    pub(super) spans: Option<SpanKeeper>,
    /// The reading that the span keeper waits for.
    pub(super) span_ticket: Option<Ticket>,
    pub(super) issuers: Vec<Issuer>,
    pub(super) indexes: BTreeMap<Name, GeneratorIndex>,
    pub(super) is_releasing: bool,
    pub(super) notices: Vec<Notice>,
}

impl Engine {
    pub fn new(setup: Setup) -> Self {
        let (mut rng, mut agenda) = (SmallRng::seed_from_u64(setup.seed), Agenda::default());
        agenda.wake(Task::Record);
        let place = format!("pool {} in {}", setup.pool, setup.store);
        Self {
            pulse: None,
            lookup: None,
            uncleared: BTreeSet::new(),
            queued: Vec::new(),
            reported: BTreeMap::new(),
            setup,
            agenda,
            follower: Follower::new(place, rng.random()),
            keys: KeyLoader::new(rng.random()),
            rng,
            clock: ClockWatch::default(),
            clock_ticket: Ticket::default(),
            spans: None,
            span_ticket: None,
            issuers: Vec::new(),
            indexes: BTreeMap::new(),
            is_releasing: false,
            notices: Vec::new(),
        }
    }

    /// After a forward jump, the store's clock is asked at once. The span may have ended too, as in a resumed VM.
    #[inline]
    pub(super) fn observe_clock(&mut self, now: Now) {
        let skew = self.follower.record().map(|record| record.pool.max_clock_skew);
        let Some(jump) = self.clock.observe(now, skew) else { return };
        self.notices.push(Notice::ClockJumped(jump));
        if jump == Jump::Forward && !self.is_releasing {
            self.clock_ticket = self.follower.ask(CALL_TIMEOUT);
            self.agenda.wake(Task::Record);
            if let Some(spans) = &mut self.spans {
                spans.begin_round();
                self.agenda.wake(Task::Lease);
            }
        }
    }
}
