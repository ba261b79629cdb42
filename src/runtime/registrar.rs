//! The kinds that register each code in Redis: `random` and `hash`.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::generator::{Registrations, ServedGenerator};
use super::sidecar::Sidecar;
use crate::clock;
use crate::engine::TryLimit;
use crate::id::code::Shape;
use crate::record::StoreError;
use crate::refusal::{Code, Refusal};
use crate::reserve::{CALL_TIMEOUT, MAX_WAIT, Stall};
use crate::store::{RegisterError, Registration};

/// The candidates of one content. Stored codes depend on this never shrinking.
const HASH_ATTEMPTS: u8 = 32;
const RANDOM_ROUNDS: u32 = 4;
const MAX_CANDIDATES: usize = 30_000;
const RETRY: Duration = Duration::from_millis(500);

impl Registrations {
    pub fn check(&self) -> Result<(), Stall> {
        match (self.trouble.borrow().clone(), &*self.seen.borrow()) {
            (Some(trouble), _) => Err(Stall::Refused(trouble)),
            (None, None) => Err(Stall::Arriving(slow_redis())),
            (None, Some(_)) => Ok(()),
        }
    }

    pub fn used_ratio(&self, shape: &Shape) -> f64 {
        self.seen.borrow().as_ref().map_or(0, |seen| seen.total) as f64 / shape.codes() as f64
    }

    pub fn is_frozen(&self) -> bool {
        self.trouble.borrow().as_ref().is_some_and(|trouble| trouble.code == Code::CounterFrozen)
    }
}

/// One generator's use of Redis.
pub(super) struct Registrar<'a> {
    pub sidecar: &'a Sidecar,
    pub generator: &'a ServedGenerator,
}

impl Registrar<'_> {
    /// Looks at the registered codes at each renewal, and more often while there is trouble.
    pub async fn watch(&self) {
        loop {
            if self.register(Registration::default()).await.is_ok() {
                self.generator.registrations.look.notified().await;
            }
            // Also after a request has failed, or calls and log lines could follow the traffic.
            if self.generator.registrations.check().is_err() {
                sleep(RETRY).await;
            }
        }
    }

    /// With a `content` digest, its one code. Otherwise `count` random codes.
    pub async fn codes(&self, shape: &Shape, count: u32, content: Option<&[u8; 32]>) -> Result<Vec<String>, Refusal> {
        if let Err(Stall::Refused(trouble)) = self.generator.registrations.check() {
            return Err(trouble);
        }
        let registered = async {
            match content {
                Some(digest) => self.hashed(shape, digest).await,
                None => self.random(shape, count).await,
            }
        };
        let codes = timeout(MAX_WAIT, registered).await.map_err(|_| {
            self.generator.registrations.look.notify_one();
            slow_redis()
        })??;
        if codes.is_empty() {
            return Err(Code::Exhausted.because(format!(
                "too few free codes were found, with {:.1}% of them claimed; ask for fewer, or add a generator with longer codes",
                100.0 * self.generator.registrations.used_ratio(shape)
            )));
        }
        Ok(codes)
    }

    async fn hashed(&self, shape: &Shape, digest: &[u8; 32]) -> Result<Vec<String>, Refusal> {
        let candidates = (0..HASH_ATTEMPTS).map(|attempt| shape.hashed(digest, attempt));
        let (denied, allowed): (Vec<_>, Vec<_>) = candidates.partition(|code| self.denies(code));
        self.register(Registration { wanted: 1, allowed: &allowed, owner: digest, denied: &denied }).await
    }

    async fn random(&self, shape: &Shape, count: u32) -> Result<Vec<String>, Refusal> {
        let _turn = if count > 100 { Some(self.generator.turn.lock().await) } else { None };
        for round in 0..RANDOM_ROUNDS {
            // Enough that `count` of them are likely to be free, and more in each round.
            let free = (1.0 - self.generator.registrations.used_ratio(shape)).max(1.0 / 64.0);
            let wanted = ((f64::from(count) * 1.1 + 2.0) / free) as usize * 3usize.pow(round);
            let allowed = self.draw(shape, wanted.min(MAX_CANDIDATES))?;
            let codes = self
                .register(Registration { wanted: count as usize, allowed: &allowed, ..Registration::default() })
                .await?;
            if !codes.is_empty() {
                return Ok(codes);
            }
        }
        Ok(Vec::new())
    }

    fn denies(&self, code: &str) -> bool {
        self.sidecar.engine.borrow().denies(self.generator.index, code)
    }

    fn draw(&self, shape: &Shape, count: usize) -> Result<Vec<String>, Refusal> {
        let (mut tries, mut rng, mut codes) =
            (TryLimit::for_count(count as u32), rand::rng(), Vec::with_capacity(count));
        while codes.len() < count {
            tries.spend(1)?;
            codes.extend(Some(shape.random(&mut rng)).filter(|code| !self.denies(code)));
        }
        Ok(codes)
    }

    async fn register(&self, registration: Registration<'_>) -> Result<Vec<String>, Refusal> {
        let (name, started) = (&self.generator.name, clock::uptime());
        let seen = self.generator.registrations.seen.borrow().clone().unwrap_or_default();
        let call = async {
            self.sidecar.stores.redis().map_err(RegisterError::Store)?.register(name, &seen, registration).await
        };
        let result = timeout(CALL_TIMEOUT, call)
            .await
            .unwrap_or_else(|_| Err(RegisterError::Store(StoreError::Unavailable(slow_redis().detail))));
        self.sidecar.time_store_call("redis", started);
        let refusal = match result {
            Ok((seen, codes)) => {
                self.generator.registrations.seen.borrow_mut().get_or_insert_default().merge(seen);
                if self.generator.registrations.trouble.take().is_some() {
                    info!(generator = %name, "recovered");
                }
                return Ok(codes);
            }
            Err(RegisterError::Store(error)) => Code::StoreUnavailable.because(error.to_string()),
            Err(RegisterError::Frozen) => Code::CounterFrozen.because(format!(
                "Redis has lost codes that {name} claimed; restore them with `sideflake advance {name} --past-ids FILE`"
            )),
        };
        if self
            .generator
            .registrations
            .trouble
            .replace(Some(refusal.clone()))
            .is_none_or(|earlier| earlier.code != refusal.code)
        {
            warn!(generator = %name, code = refusal.code.as_str(), "{}", refusal.detail);
            self.generator.registrations.look.notify_one();
        }
        Err(refusal)
    }
}

fn slow_redis() -> Refusal {
    Code::StoreUnavailable.because("Redis has not answered in time; retry shortly")
}
