//! What one sidecar knows of a Redis generator's mark, and what it still has to note there.
//!
//! A *history* is Redis's `master_replid`. Within one, Redis forgets nothing by itself. So the mark is read once for
//! each history, after Redis has named it, and every later answer from Redis must be at or above what was read.

use crate::record::{Counter, Frozen, Mark, Outcome, StoreError, Version};

/// No Redis has this history.
const UNCHECKED: &str = "unchecked";

#[derive(Default)]
pub struct MarkKeeper {
    history: Option<String>,
    /// As read for that history.
    read: Mark,
    /// What this sidecar's own writes have reached. Others note theirs, so an idle sidecar has nothing to note.
    own: Mark,
    noted: Mark,
    is_left_out: bool,
}

/// The mark in the pool's store, or why the generator has to do without.
pub type MarkReading = Result<(Mark, Version), String>;

impl MarkKeeper {
    /// A pool of 0.1.0 has no marks until its next `apply`, and an older Role does not name them. Neither is an error.
    pub fn reading_of(outcome: Outcome) -> Result<MarkReading, StoreError> {
        match outcome {
            Ok(reply) => Ok(reply.mark().ok_or_else(|| "there is none; run `sideflake apply`".into())),
            Err(StoreError::Forbidden(reason)) => Ok(Err(reason)),
            Err(error) => Err(error),
        }
    }

    /// The only history in which Redis may be used.
    pub fn history(&self) -> &str {
        self.history.as_deref().unwrap_or(UNCHECKED)
    }

    /// `mark` was read after Redis had named `history`.
    pub fn enter(&mut self, history: String, mark: Option<Mark>) {
        self.history = Some(history);
        self.read.merge(mark.unwrap_or_default());
    }

    pub fn read(&self) -> &Mark {
        &self.read
    }

    /// What must replace a counter that has gone back.
    pub fn freeze_if_short(&self, counter: &Counter) -> Option<Counter> {
        let is_short = counter.frozen.is_none() && self.read.shortfalls(counter).next().is_some();
        is_short.then(|| Counter { frozen: Some(Frozen::Lost), ..counter.clone() })
    }

    /// Redis has confirmed a write of this sidecar.
    pub fn raise(&mut self, reached: Mark) {
        self.own.merge(reached);
    }

    pub fn unnoted(&self) -> Option<Mark> {
        (self.own != self.noted).then(|| self.own.clone())
    }

    /// The stored mark covers `noted`, or there is none to write to.
    pub fn settle(&mut self, noted: Mark) {
        self.noted = noted;
    }

    /// Whether this is the first time, which is the one to report.
    pub fn leave_out(&mut self) -> bool {
        !std::mem::replace(&mut self.is_left_out, true)
    }
}
