//! What a keeper remembers of its failures: the reason to give, and how long to wait.

use std::time::Duration;

use rand::RngExt;
use rand::rngs::SmallRng;

use super::stall::Stall;
use crate::record::{Address, StoreError, Version};
use crate::refusal::{Code, Refusal};

const FIRST_WAIT: Duration = Duration::from_millis(100);

/// Failures of one cause make one log line, however their details differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Unavailable,
    Forbidden,
    Unusable,
    Missing,
    Copy,
    Frozen,
    Clocks,
    Full,
    Silent,
}

impl From<&StoreError> for Cause {
    fn from(error: &StoreError) -> Self {
        match error {
            StoreError::Forbidden(_) => Self::Forbidden,
            StoreError::Unusable(_) => Self::Unusable,
            StoreError::Conflict | StoreError::Unavailable(_) => Self::Unavailable,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Trouble {
    pub cause: Cause,
    pub refusal: Refusal,
}

#[derive(Debug, Default)]
pub struct Backoff {
    trouble: Option<Trouble>,
    failures: u32,
    /// The last swap that met a conflict.
    contested: Option<(Address, Option<Version>)>,
}

impl Backoff {
    pub fn trouble(&self) -> Option<&Trouble> {
        self.trouble.as_ref()
    }

    /// For a request that needs `what`: it may wait for that, unless there is trouble.
    pub fn stall(&self, what: &str) -> Stall {
        match &self.trouble {
            Some(trouble) => Stall::Refused(trouble.refusal.clone()),
            None => Stall::Arriving(Code::StoreUnavailable.because(format!("{what} has not arrived; retry shortly"))),
        }
    }

    /// A lost race changes the version. A second conflict on the same one is an outage: retrying at once would spin.
    pub fn diagnose_swap(&mut self, address: Address, expected: Option<&Version>, error: StoreError) -> StoreError {
        let swap = (address, expected.cloned());
        if error == StoreError::Conflict && self.contested.replace(swap.clone()) == Some(swap) {
            return StoreError::Unavailable(
                "the store reports a conflict on a record that has not changed; check for a proxy or admission webhook \
                 that rejects writes"
                    .into(),
            );
        }
        error
    }

    pub fn fail(&mut self, cause: Cause, refusal: Refusal) {
        self.trouble = Some(Trouble { cause, refusal });
        self.failures = self.failures.saturating_add(1);
    }

    pub fn succeed(&mut self) {
        *self = Self::default();
    }

    /// Doubles with each failure, up to `longest`, with jitter.
    pub fn wait(&self, longest: Duration, rng: &mut SmallRng) -> Duration {
        let doubled = FIRST_WAIT * (1 << self.failures.saturating_sub(1).min(16));
        doubled.min(longest).mul_f64(rng.random_range(0.5..1.0))
    }
}
