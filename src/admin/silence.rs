//! The pulse, as commands see it. After a silence the store may have forgotten reservations, and only a counter's next
//! reservation steps over them. Whoever reads a counter before then must allow for that.

use std::time::Duration;

use super::{Admin, AdminError, Result};
use crate::pool::{CounterStore, Kind, Name, Pool, Restores};
use crate::record::{Address, Counter, PoolRecord, Pulse, Record, StoreError, Version};
use crate::reserve::{Doubts, Skip, Skipper};
use crate::store::Store;
use crate::time::{UnixMs, duration_text};

/// How long after a doubt the pool file may still be catching up with what the snapshot lacks.
const CATCHING_UP: Duration = Duration::from_hours(7 * 24);

#[derive(Clone, Debug)]
pub struct PulseReading {
    pub pulse: Pulse,
    pub(super) version: Version,
    pub time: UnixMs,
    own_time: UnixMs,
    is_guarding: bool,
}

impl<S: Store> Admin<'_, S> {
    pub(super) async fn read_pulse(&self, restores: Restores) -> Result<Option<PulseReading>, StoreError> {
        let is_guarding = restores == Restores::Guard;
        let reply = match self.read(&Address::Pulse).await {
            Err(StoreError::Forbidden(_)) if !is_guarding => return Ok(None),
            reply => reply?,
        };
        let (time, own_time) = (reply.time, (self.clock)().wall);
        Ok(reply.pulse().map(|(pulse, version)| PulseReading { pulse, version, time, own_time, is_guarding }))
    }

    /// After a restore, sidecars take the spare machine IDs for unused.
    pub(super) async fn check_spares(&self, previous: &PoolRecord, pool: &Pool) -> Result<()> {
        let turned = previous.pool.machine_ids.turned_spare_in(&pool.machine_ids);
        let pulse = if turned.is_empty() { None } else { self.read_pulse(previous.pool.restores).await? };
        if !pulse.is_some_and(|it| it.doubts().covers_spans(previous, it.time.min(it.own_time))) {
            return Ok(());
        }
        Err(AdminError::Unsafe(format!(
            "machine_ids: the store may have been restored, and lower machine IDs would make {turned} spare, which may \
             have holders that it has forgotten. Add higher ones, or let the pulse pod run for {} first",
            duration_text(previous.longest_lease + previous.largest_skew)
        )))
    }

    /// For when the operator has accounted for its silence.
    pub(super) async fn clear_pulse_holder(&self) -> Result<()> {
        let cleared = |found| match found {
            Some(Record::Pulse(pulse)) => Ok(Some(Record::Pulse(Pulse { holder: None, ..pulse }))),
            _ => Ok(None),
        };
        self.revise(&Address::Pulse, cleared).await.map(drop)
    }
}

impl PulseReading {
    /// How long its holder has been silent, if that is long enough to raise a doubt.
    pub fn silent_for(&self) -> Option<Duration> {
        (self.is_guarding && self.pulse.is_silent(self.time)).then(|| self.time.since(self.pulse.beat))
    }

    /// As they would be if a sidecar raised a doubt for a silence that lasts.
    pub(super) fn doubts(&self) -> Doubts {
        let mut pulse = self.pulse.clone();
        self.silent_for().inspect(|_| pulse.raise_doubt(self.time));
        if self.is_guarding { Doubts::of(&(pulse, self.version.clone())) } else { Doubts::default() }
    }

    pub(super) fn latest_time(&self) -> UnixMs {
        self.time.max(self.own_time)
    }

    /// Whether the store may have forgotten a generator that was added after its snapshot.
    pub(super) fn may_hide_generators(&self) -> bool {
        self.doubts().last.is_some_and(|last| self.time.min(self.own_time).since(last) <= CATCHING_UP)
    }

    /// The silence that `counter` has yet to skip for. The external store is not restored with the pool's store.
    pub fn unanswered(&self, kind: &Kind, counter: &Counter) -> Duration {
        let doubts = self.doubts();
        let pulse = doubts.pulse.filter(|_| kind.counter_store() == Some(CounterStore::Pool));
        pulse.map(|pulse| counter.usage.clone().answer(&pulse, doubts.silence)).unwrap_or_default()
    }

    /// Skips or freezes `counter` as a sidecar would. A silence that lasts stays unanswered, since its holder may yet
    /// vouch for it, and the next doubt would then seem to be dealt with.
    pub(super) fn skip(&self, record: &PoolRecord, name: &Name, counter: &mut Counter) -> Option<Skip> {
        let Kind::Block(kind) = &record.pool.generators[name].kind else { return None };
        (kind.blocks.store == CounterStore::Pool).then_some(())?;
        let skipper = Skipper { record, name, kind, store_time: self.time, own_time: self.own_time };
        let skip = skipper.answer(counter, &self.doubts())?;
        counter.usage.answered = counter.usage.answered.min(self.pulse.silence);
        Some(skip)
    }

    /// For a counter that is new, or whose value an operator has given.
    pub(super) fn forgive(&self, counter: &mut Counter) {
        counter.usage.answer(&self.version.incarnation, self.pulse.silence);
        counter.usage.skipped = 0;
    }
}
