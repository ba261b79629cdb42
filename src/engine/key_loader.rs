//! Reads the pool's key once, for all generators that scramble with it.

use rand::SeedableRng;
use rand::rngs::SmallRng;

use crate::id::key::PoolKey;
use crate::record::{Address, Call, Outcome, PoolRecord};
use crate::refusal::Code;
use crate::reserve::{Action, Backoff, CALL_TIMEOUT, Cause, Stall, Trouble};
use crate::time::{Now, Uptime};

pub struct KeyLoader {
    key: Option<PoolKey>,
    due: Uptime,
    backoff: Backoff,
    rng: SmallRng,
}

impl KeyLoader {
    pub fn new(seed: u64) -> Self {
        Self { key: None, due: Uptime::default(), backoff: Backoff::default(), rng: SmallRng::seed_from_u64(seed) }
    }

    pub fn key(&self) -> Result<&PoolKey, Stall> {
        self.key.as_ref().ok_or_else(|| self.backoff.stall("the pool's key"))
    }

    pub fn trouble(&self) -> Option<&Trouble> {
        self.backoff.trouble()
    }

    pub fn poll(&self, now: Now) -> Action {
        match self.key {
            Some(_) => Action::Rest(None),
            None if now.uptime < self.due => Action::Rest(Some(self.due)),
            None => Action::Call(Call::Read(Address::Key), CALL_TIMEOUT),
        }
    }

    pub fn handle(&mut self, outcome: Outcome, record: &PoolRecord, now: Now) {
        let checked = outcome
            .map_err(|error| (Cause::from(&error), error.to_string()))
            .and_then(|reply| record.check_key(reply.key()).map_err(|detail| (Cause::Missing, detail)));
        match checked {
            Ok(key) => {
                self.key = Some(key);
                self.backoff.succeed();
            }
            Err((cause, detail)) => {
                self.backoff.fail(cause, Code::StoreUnavailable.because(detail));
                self.due = now.uptime + self.backoff.wait(CALL_TIMEOUT, &mut self.rng);
            }
        }
    }
}
