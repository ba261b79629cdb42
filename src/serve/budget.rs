//! Accounts for the memory of replies that clients have not read yet.

use tokio::sync::OwnedSemaphorePermit;

use super::limits::SMALL_REPLY_BYTES;
use super::quota::Quota;
use crate::refusal::{Code, Refusal};

/// One buffer's share of the budget, given back on drop.
pub struct Charge {
    budget: Quota,
    bytes: Option<OwnedSemaphorePermit>,
}

impl Charge {
    pub fn new(budget: &Quota) -> Self {
        Self { budget: budget.clone(), bytes: None }
    }

    /// Grows to cover a buffer of `capacity` bytes, or changes nothing.
    pub fn cover(&mut self, capacity: usize) -> Result<(), Refusal> {
        let covered = SMALL_REPLY_BYTES + self.bytes.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        if capacity > covered {
            let mut bytes = self.budget.take(capacity - covered).ok_or_else(|| {
                Code::Overloaded.because("too many large replies are waiting to be read; retry, or ask for fewer IDs")
            })?;
            self.bytes.take().into_iter().for_each(|earlier| bytes.merge(earlier));
            self.bytes = Some(bytes);
        }
        Ok(())
    }

    pub fn clear(&mut self) {
        self.bytes = None;
    }
}
