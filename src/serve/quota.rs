//! A limited amount of something that connections share. Nobody waits for it.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

#[derive(Clone)]
pub struct Quota {
    permits: Arc<Semaphore>,
    size: usize,
}

impl Quota {
    pub fn new(size: usize) -> Self {
        Self { permits: Arc::new(Semaphore::new(size)), size }
    }

    pub fn used(&self) -> usize {
        self.size - self.permits.available_permits()
    }

    /// Given back on drop.
    pub fn take(&self, amount: usize) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.permits).try_acquire_many_owned(amount.try_into().ok()?).ok()
    }

    /// For a limit that may for now be below the size.
    pub fn take_one_within(&self, limit: usize) -> Option<OwnedSemaphorePermit> {
        if self.used() < limit { self.take(1) } else { None }
    }
}
