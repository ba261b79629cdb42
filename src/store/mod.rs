//! Where records live: Kubernetes or a local directory as the pool's own store, and Redis as the external one. Each
//! is behind the same interface.

mod causes;
mod key_file;
mod kubernetes;
mod local;
pub mod manifest;
mod redis;
mod stamp;

use std::time::Duration;

pub use self::redis::{Redis, Replicas};
pub use key_file::KeyFile;
pub use kubernetes::{Credentials, Kubernetes};
pub use local::Local;

use crate::pool::CounterStore;
use crate::record::{Address, Call, Outcome, StoreError, Version};
use crate::reserve::CALL_TIMEOUT;
use crate::time::{UnixMs, duration_text};

/// Calls must be linearizable, and a write must be durable before its reply.
pub trait Store {
    fn call(&self, call: &Call) -> impl Future<Output = Outcome>;

    /// Whether the pool is kept in a folder.
    fn is_local(&self) -> bool {
        false
    }

    fn has_external(&self) -> bool {
        true
    }

    /// The operator's word that the external store keeps every acknowledged write, whatever its settings say.
    fn is_stated_durable(&self) -> bool;

    /// What the external store's settings say of that.
    fn audit(&self) -> impl Future<Output = Result<Audit, StoreError>> {
        async { Ok(Audit::default()) }
    }

    /// When the object at `version` was created, if the store knows.
    fn created(&self, _version: &Version) -> Option<UnixMs> {
        None
    }
}

#[derive(Default)]
pub struct Audit {
    /// How it can lose a write.
    pub objection: Option<String>,
    pub warnings: Vec<String>,
}

/// Holds the pool record, the key and the Leases.
pub enum PoolStore {
    Kubernetes(Box<Kubernetes>),
    Local(Local),
}

/// All the stores of one pool.
pub struct Stores {
    pub pool: PoolStore,
    pub redis: Option<Redis>,
    /// If there is one, the key is read from it and never from `pool`.
    pub key_file: Option<KeyFile>,
}

impl Stores {
    fn redis(&self) -> Result<&Redis, StoreError> {
        let missing = "a generator of this pool needs Redis, and its URL (SIDEFLAKE_REDIS_URL or --redis-url) is missing or empty";
        self.redis.as_ref().ok_or_else(|| StoreError::Unusable(missing.into()))
    }

    /// The kind of store that holds `address`, as a metric label.
    pub fn name_of(&self, address: &Address) -> &'static str {
        match (address, &self.pool) {
            (Address::Counter(_, CounterStore::External), _) => "redis",
            (_, PoolStore::Kubernetes(_)) => "kubernetes",
            (_, PoolStore::Local(_)) => "local",
        }
    }

    fn pause_left(&self) -> Duration {
        match &self.pool {
            PoolStore::Kubernetes(store) => store.pause_left(),
            PoolStore::Local(_) => Duration::ZERO,
        }
    }

    pub async fn call_within(&self, call: &Call, timeout: Duration) -> Outcome {
        if let (Call::Read(Address::Key), Some(file)) = (call, &self.key_file) {
            return file.read();
        }
        let routed = async {
            match (call.address(), &self.pool) {
                (Address::Counter(name, CounterStore::External), _) => self.redis()?.call(name, call).await,
                // Boxed, or each claim would carry the room for this call.
                (_, PoolStore::Kubernetes(store)) => Box::pin(store.call(call)).await,
                (_, PoolStore::Local(store)) => store.call(call).await,
            }
        };
        tokio::time::timeout(timeout, routed).await.unwrap_or_else(|_| {
            let store = self.name_of(call.address());
            let detail = format!(
                "the {store} store did not answer within {}; check that it is up and reachable",
                duration_text(timeout)
            );
            Err(StoreError::Unavailable(detail))
        })
    }
}

/// For commands, which retry a few times. A repeated swap is safe: if the first one committed, the second conflicts.
impl Store for Stores {
    async fn call(&self, call: &Call) -> Outcome {
        for wait in [100, 400, 1600] {
            match self.call_within(call, CALL_TIMEOUT).await {
                Err(StoreError::Unavailable(_)) => {
                    tokio::time::sleep(Duration::from_millis(wait).max(self.pause_left())).await
                }
                outcome => return outcome,
            }
        }
        self.call_within(call, CALL_TIMEOUT).await
    }

    fn is_local(&self) -> bool {
        matches!(self.pool, PoolStore::Local(_))
    }

    fn has_external(&self) -> bool {
        self.redis.is_some()
    }

    fn is_stated_durable(&self) -> bool {
        self.redis.as_ref().is_some_and(|redis| redis.is_stated_durable)
    }

    async fn audit(&self) -> Result<Audit, StoreError> {
        self.redis()?.audit().await
    }

    fn created(&self, version: &Version) -> Option<UnixMs> {
        manifest::created(version)
    }
}
