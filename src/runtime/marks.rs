//! Holds every use of Redis against the generator's high-water mark, and notes the marks in the pool's own store.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use tracing::warn;

use super::sidecar::Sidecar;
use crate::clock;
use crate::pool::Name;
use crate::record::{Address, Call, Mark, Outcome, Record, Reply, Seen, StoreError, Version};
use crate::reserve::{MarkKeeper, MarkReading};
use crate::store::{Answer, CodeOrder, Registered, Registration};

/// Shorter than the time-out of the call to Redis that it is part of, so that the error names the right store.
const MARK_TIMEOUT: Duration = Duration::from_secs(3);
const NOTES_AT_ONCE: usize = 8;
/// Whoever wins a race has mostly noted more than the losers wanted to.
const NOTE_ATTEMPTS: usize = 5;

impl Sidecar {
    /// A block keeper's call to Redis. A counter that is below its mark comes back frozen.
    pub(super) async fn call_counter(&self, name: &Name, call: &Call) -> Outcome {
        let reply = loop {
            match (self.call_in_history(name, call).await?, call) {
                (Some(reply), _) => break reply,
                (None, Call::Read(_)) => {}
                // It rests on a reading from the history before.
                (None, Call::Swap { .. }) => return Err(StoreError::Conflict),
            }
        };
        let Some((Record::Counter(Some(counter)), version)) = &reply.found else { return Ok(reply) };
        if matches!(call, Call::Swap { .. }) {
            self.with_mark(name, |keeper| keeper.raise(Mark::of_counter(counter)));
        } else if let Some(frozen) = self.with_mark(name, |keeper| keeper.freeze_if_short(counter)) {
            let (address, expected) = (call.address().clone(), Some(version.clone()));
            let freeze = Call::Swap { address, expected, record: Record::Counter(Some(frozen)) };
            return self.call_in_history(name, &freeze).await?.ok_or(StoreError::Conflict);
        }
        Ok(reply)
    }

    pub(super) async fn register(
        &self,
        name: &Name,
        seen: &Seen,
        code_length: usize,
        orders: &[CodeOrder<'_>],
    ) -> Result<Registered, StoreError> {
        loop {
            let (history, marked) = self.with_mark(name, |it| (it.history().to_owned(), it.read().seen.clone()));
            let registration = Registration { known: [seen, &marked], code_length, orders };
            let answer = self.stores.redis()?.register(&history, name, &registration).await?;
            let Some(registered) = self.accept(name, answer).await? else { continue };
            if let Registered::Codes(seen @ Seen { newest: Some(_), .. }, _) = &registered {
                self.with_mark(name, |keeper| keeper.raise(Mark { seen: seen.clone(), ..Mark::default() }));
            }
            return Ok(registered);
        }
    }

    /// Notes the marks that have risen. One that fails stays due.
    pub(super) async fn note_marks(&self) {
        let unnoted = |(name, keeper): (&Name, &MarkKeeper)| Some((name.clone(), keeper.unnoted()?));
        let due: Vec<_> = self.marks.borrow().iter().filter_map(unnoted).collect();
        let note = async |(name, own): (Name, Mark)| match self.note_mark(&name, &own).await {
            Ok(()) => self.with_mark(&name, |keeper| keeper.settle(own)),
            Err(error) => warn!(generator = %name, "could not note the high-water mark: {error}"),
        };
        stream::iter(due).for_each_concurrent(NOTES_AT_ONCE, note).await;
    }

    async fn note_mark(&self, name: &Name, own: &Mark) -> Result<(), StoreError> {
        for _ in 0..NOTE_ATTEMPTS {
            let Some((stored, version)) = self.read_mark(name).await? else { return Ok(()) };
            let mut raised = stored.clone();
            raised.merge(own.clone());
            if raised == stored {
                return Ok(());
            }
            let (address, record) = (Address::Mark(name.clone()), Record::Mark(raised));
            match self.call_mark(name, &Call::Swap { address, expected: Some(version), record }).await {
                Err(StoreError::Conflict) => {}
                outcome => return outcome.map(drop),
            }
        }
        Err(StoreError::Conflict)
    }

    async fn call_in_history(&self, name: &Name, call: &Call) -> Result<Option<Reply>, StoreError> {
        let history = self.with_mark(name, |keeper| keeper.history().to_owned());
        self.accept(name, self.stores.redis()?.call_in(&history, name, call).await?).await
    }

    /// `None` if Redis did nothing because its history is new. The mark has then been read, so the next call can work.
    async fn accept<T>(&self, name: &Name, answer: Answer<T>) -> Result<Option<T>, StoreError> {
        match answer {
            Answer::Given(value) => Ok(Some(value)),
            Answer::NewHistory(history) => {
                let mark = self.read_mark(name).await.map_err(|error| {
                    StoreError::Unavailable(format!("{name} waits until its high-water mark can be read: {error}"))
                })?;
                self.with_mark(name, |keeper| keeper.enter(history, mark.map(|(mark, _)| mark)));
                Ok(None)
            }
        }
    }

    async fn read_mark(&self, name: &Name) -> Result<Option<(Mark, Version)>, StoreError> {
        self.call_mark(name, &Call::Read(Address::Mark(name.clone()))).await.map(Result::ok)
    }

    async fn call_mark(&self, name: &Name, call: &Call) -> Result<MarkReading, StoreError> {
        let started = clock::uptime();
        let outcome = self.stores.call_within(call, MARK_TIMEOUT).await;
        self.time_store_call(self.stores.name_of(call.address()), started);
        let reading = MarkKeeper::reading_of(outcome)?;
        if let Err(reason) = &reading
            && self.with_mark(name, MarkKeeper::leave_out)
        {
            warn!(generator = %name, "without its high-water mark, only running sidecars can notice lost writes: {reason}");
        }
        Ok(reading)
    }

    fn with_mark<T>(&self, name: &Name, action: impl FnOnce(&mut MarkKeeper) -> T) -> T {
        action(self.marks.borrow_mut().entry(name.clone()).or_default())
    }
}
