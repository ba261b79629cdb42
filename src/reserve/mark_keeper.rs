//! Holds the external store to a generator's mark, and raises that mark.
//!
//! Within one *history*, which a restart or a failover ends, the store forgets nothing by itself. So the mark is read
//! once for each history, after the store has named it, and every later reply must be at or above what was read.
//!
//! `Gate` stands between the generator's keeper and the store. `Scribe` has a call of its own, so that an outage of the
//! pool's store holds up no ID.

use std::rc::Rc;

use super::{Action, Backoff, CALL_TIMEOUT, Cause, Trouble};
use crate::pool::Name;
use crate::record::{Address, Call, Claims, Mark, Outcome, Record, Reply, StoreError, Version};
use crate::refusal::Code;

/// Whoever wins a race has mostly noted more than the losers wanted to.
const NOTE_ATTEMPTS: u32 = 5;

pub struct MarkKeeper {
    name: Name,
    gate: Gate,
    scribe: Scribe,
}

#[derive(Default)]
struct Gate {
    /// Those under which the mark was read.
    entered: Option<Terms>,
    /// Those for which it must be read before the keeper may call again.
    awaited: Option<Terms>,
    is_swapping: bool,
}

#[derive(Clone, PartialEq)]
struct Terms {
    history: Option<Rc<str>>,
    /// The operator's word that the store loses nothing, so that it may do without a history or a mark.
    is_durable: bool,
}

#[derive(Default)]
struct Scribe {
    /// What this sidecar's own writes have reached. Others note theirs, so an idle sidecar has nothing to note.
    own: Mark,
    noted: Mark,
    /// The swap to make, with the part of it that is own.
    swap: Option<(Call, Mark)>,
    /// For this round.
    attempts_left: u32,
    /// Why no note can succeed until an operator steps in.
    obstacle: Option<StoreError>,
    backoff: Backoff,
}

/// What the generator's keeper gets of a call. In the last two cases it is polled again as if it had not called.
#[expect(clippy::large_enum_variant, reason = "it is only passed on")]
pub enum Screened {
    Outcome(Outcome),
    /// It must hold every later reply to this.
    Mark(Mark),
    Nothing,
}

impl MarkKeeper {
    pub fn new(name: &Name) -> Self {
        Self { name: name.clone(), gate: Gate::default(), scribe: Scribe::default() }
    }

    /// Polls the generator's keeper, unless the mark must be read first. The outcome goes to `screen`.
    pub fn guard(&mut self, poll: impl FnOnce() -> Action) -> Action {
        if self.gate.awaited.is_some() {
            return self.read();
        }
        let action = poll();
        self.gate.is_swapping = matches!(action, Action::Call(Call::Swap { .. }, _));
        action
    }

    pub fn screen(&mut self, outcome: Outcome) -> Screened {
        if let Some(terms) = self.gate.awaited.take() {
            return self.enter(terms, outcome);
        }
        match &outcome {
            Ok(Reply { claims: Some(Claims { seen, codes: Some(codes), .. }), .. }) if !codes.is_empty() => {
                self.scribe.own.seen.merge(seen.clone());
            }
            // Nothing is issued from a counter that is missing or frozen, and that is the better thing to report.
            Ok(Reply { found: Some((Record::Counter(Some(counter)), _)), history, .. }) if counter.frozen.is_none() => {
                let terms = Terms { history: history.clone(), is_durable: counter.is_durable };
                if self.gate.is_swapping {
                    self.scribe.own.merge(Mark::of_counter(counter));
                } else if terms.history.is_none() && !terms.is_durable {
                    return Screened::Outcome(Err(StoreError::Unusable(Mark::NEEDS_HISTORY.into())));
                } else if self.gate.entered.as_ref() != Some(&terms) {
                    // The mark may be newer than this reply, so the keeper must ask again.
                    self.gate.awaited = Some(terms);
                    return Screened::Nothing;
                }
            }
            _ => {}
        }
        let is_durable = self.gate.entered.as_ref().is_some_and(|terms| terms.is_durable);
        match self.scribe.obstacle.as_ref().filter(|_| !is_durable && outcome.is_ok()) {
            Some(obstacle) => self.refuse(obstacle),
            None => Screened::Outcome(outcome),
        }
    }

    fn enter(&mut self, terms: Terms, outcome: Outcome) -> Screened {
        let mark = match self.usable(outcome) {
            Ok((mark, _)) => mark,
            Err(error) if terms.is_durable && error.is_lasting() => Mark::default(),
            Err(error) => return self.refuse(&error),
        };
        self.gate.entered = Some(terms);
        Screened::Mark(mark)
    }

    fn refuse(&self, error: &StoreError) -> Screened {
        let detail = format!("{} waits for its high-water mark: {error}", self.name);
        Screened::Outcome(Err(if error.is_lasting() { StoreError::Unusable } else { StoreError::Unavailable }(detail)))
    }

    /// What has risen is noted once a round, and at exit, when the call in flight is given up.
    pub fn begin_round(&mut self, is_exit: bool) {
        self.scribe.swap.take_if(|_| is_exit);
        self.scribe.attempts_left = if self.scribe.own == self.scribe.noted { 0 } else { NOTE_ATTEMPTS };
    }

    pub fn is_noting(&self) -> bool {
        self.scribe.attempts_left > 0
    }

    /// Why the last note failed.
    pub fn trouble(&self) -> Option<&Trouble> {
        self.scribe.backoff.trouble()
    }

    pub fn poll(&mut self) -> Action {
        match &self.scribe.swap {
            Some((swap, _)) => Action::Call(swap.clone(), CALL_TIMEOUT),
            None if self.is_noting() => self.read(),
            None => Action::Rest(None),
        }
    }

    pub fn handle(&mut self, outcome: Outcome) {
        let error = match (self.scribe.swap.take(), self.usable(outcome)) {
            (Some((_, own)), Ok(_)) => return self.settle(own),
            (None, Ok((stored, version))) => return self.raise(stored, version),
            (_, Err(error)) => error,
        };
        if error == StoreError::Conflict {
            self.scribe.attempts_left = self.scribe.attempts_left.saturating_sub(1);
            return;
        }
        self.scribe.attempts_left = 0;
        if error.is_lasting() && self.gate.entered.as_ref().is_some_and(|terms| terms.is_durable) {
            return;
        }
        let detail = format!("could not note the high-water mark: {error}");
        self.scribe.backoff.fail(Cause::from(&error), Code::StoreUnavailable.because(detail));
        self.scribe.obstacle = Some(error).filter(StoreError::is_lasting).or(self.scribe.obstacle.take());
    }

    /// One that somebody else wrote may be an old one, and a write over it would hide that.
    fn usable(&self, outcome: Outcome) -> Result<(Mark, Version), StoreError> {
        let name = &self.name;
        outcome?.mark().filter(|(_, version)| !version.is_foreign).ok_or_else(|| {
            StoreError::Unusable(format!(
                "it is missing, or somebody else wrote it. If Redis has lost writes, mend {name} with `sideflake \
                 advance`. Then run `sideflake apply`"
            ))
        })
    }

    fn raise(&mut self, stored: Mark, version: Version) {
        let (mut raised, own) = (stored.clone(), self.scribe.own.clone());
        raised.merge(own.clone());
        if raised == stored {
            return self.settle(own);
        }
        let (address, record) = (Address::Mark(self.name.clone()), Record::Mark(raised));
        self.scribe.swap = Some((Call::Swap { address, expected: Some(version), record }, own));
    }

    fn settle(&mut self, noted: Mark) {
        (self.scribe.noted, self.scribe.attempts_left, self.scribe.obstacle) = (noted, 0, None);
        self.scribe.backoff.succeed();
    }

    fn read(&self) -> Action {
        Action::Call(Call::Read(Address::Mark(self.name.clone())), CALL_TIMEOUT)
    }
}
