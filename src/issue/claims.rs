//! The kinds that claim each code in Redis: `random` and `hash`.

use std::cell::RefCell;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::Sidecar;
use super::generator::{Generator, Patience};
use crate::clock;
use crate::id::code::Shape;
use crate::record::StoreError;
use crate::refusal::{Code, Refusal};
use crate::reserve::{CALL_TIMEOUT, MAX_WAIT, Stall};
use crate::store::{RegisterError, Registration, Seen};

/// The candidates of one content. Stored codes depend on this never shrinking.
const HASH_ATTEMPTS: u8 = 32;
const RANDOM_ROUNDS: u32 = 4;
const MAX_CANDIDATES: usize = 30_000;
const RETRY: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Claims {
    /// Empty until Redis has answered. It outlasts trouble, so that a restored backup is still known to be short.
    seen: RefCell<Option<Seen>>,
    /// While there is trouble, requests are refused at once and only the generator's task calls Redis.
    trouble: RefCell<Option<Refusal>>,
    /// The candidates of a large request take much memory, so those go one at a time.
    large_turn: tokio::sync::Mutex<()>,
}

impl Claims {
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
pub(super) struct Claimer<'a> {
    pub sidecar: &'a Sidecar,
    pub generator: &'a Generator,
    pub claims: &'a Claims,
}

impl Claimer<'_> {
    /// Looks at the claims at each renewal, and more often while there is trouble.
    pub async fn watch(&self) {
        loop {
            if self.claim(Registration::default()).await.is_ok() {
                self.generator.wake.notified().await;
            }
            // Also after a request has failed, or calls and log lines could follow the traffic.
            if self.claims.check().is_err() {
                sleep(RETRY).await;
            }
        }
    }

    /// With a `content` digest, its one code. Otherwise `count` random codes.
    pub async fn codes(&self, shape: &Shape, count: u32, content: Option<&[u8; 32]>) -> Result<Vec<String>, Refusal> {
        if let Err(Stall::Refused(trouble)) = self.claims.check() {
            return Err(trouble);
        }
        let claimed = async {
            match content {
                Some(digest) => self.hashed(shape, digest).await,
                None => self.random(shape, count).await,
            }
        };
        let codes = timeout(MAX_WAIT, claimed).await.map_err(|_| {
            self.generator.wake.notify_one();
            slow_redis()
        })??;
        if codes.is_empty() {
            return Err(Code::Exhausted.because(format!(
                "too few free codes were found, with {:.1}% of them claimed; ask for fewer, or add a generator with longer codes",
                100.0 * self.claims.used_ratio(shape)
            )));
        }
        Ok(codes)
    }

    async fn hashed(&self, shape: &Shape, digest: &[u8; 32]) -> Result<Vec<String>, Refusal> {
        let candidates = (0..HASH_ATTEMPTS).map(|attempt| shape.hashed(digest, attempt));
        let (denied, allowed): (Vec<_>, Vec<_>) = candidates.partition(|code| self.generator.denies(code));
        self.claim(Registration { wanted: 1, allowed: &allowed, owner: digest, denied: &denied }).await
    }

    async fn random(&self, shape: &Shape, count: u32) -> Result<Vec<String>, Refusal> {
        let _turn = if count > 100 { Some(self.claims.large_turn.lock().await) } else { None };
        for round in 0..RANDOM_ROUNDS {
            // Enough that `count` of them are likely to be free, and more in each round.
            let free = (1.0 - self.claims.used_ratio(shape)).max(1.0 / 64.0);
            let wanted = ((f64::from(count) * 1.1 + 2.0) / free) as usize * 3usize.pow(round);
            let allowed = self.draw(shape, wanted.min(MAX_CANDIDATES))?;
            let codes = self
                .claim(Registration { wanted: count as usize, allowed: &allowed, ..Registration::default() })
                .await?;
            if !codes.is_empty() {
                return Ok(codes);
            }
        }
        Ok(Vec::new())
    }

    fn draw(&self, shape: &Shape, count: usize) -> Result<Vec<String>, Refusal> {
        let (patience, mut rng, mut codes) =
            (Patience::for_count(count as u32), rand::rng(), Vec::with_capacity(count));
        while codes.len() < count {
            patience.spend(1)?;
            codes.extend(Some(shape.random(&mut rng)).filter(|code| !self.generator.denies(code)));
        }
        Ok(codes)
    }

    async fn claim(&self, claim: Registration<'_>) -> Result<Vec<String>, Refusal> {
        let (name, started) = (&self.generator.name, clock::uptime());
        let seen = self.claims.seen.borrow().clone().unwrap_or_default();
        let call =
            async { self.sidecar.stores.redis().map_err(RegisterError::Store)?.register(name, &seen, claim).await };
        let result = timeout(CALL_TIMEOUT, call)
            .await
            .unwrap_or_else(|_| Err(RegisterError::Store(StoreError::Unavailable(slow_redis().detail))));
        self.sidecar.time_store_call("redis", started);
        let refusal = match result {
            Ok((seen, codes)) => {
                self.claims.seen.borrow_mut().get_or_insert_default().merge(seen);
                if self.claims.trouble.take().is_some() {
                    info!(generator = %name, "recovered");
                }
                return Ok(codes);
            }
            Err(RegisterError::Store(error)) => Code::StoreUnavailable.because(error.to_string()),
            Err(RegisterError::Frozen) => Code::CounterFrozen.because(format!(
                "Redis has lost codes that {name} claimed; restore them with `sideflake advance {name} --past-ids FILE`"
            )),
        };
        if self.claims.trouble.replace(Some(refusal.clone())).is_none_or(|earlier| earlier.code != refusal.code) {
            warn!(generator = %name, code = refusal.code.as_str(), "{}", refusal.detail);
            self.generator.wake.notify_one();
        }
        Err(refusal)
    }
}

fn slow_redis() -> Refusal {
    Code::StoreUnavailable.because("Redis has not answered in time; retry shortly")
}
