//! What operators do to a pool, over any store, so that the simulation runs it too.
//!
//! Every command is a series of compare-and-swaps that may be killed at any point, run again, or run twice at once.

mod advance;
mod apply;
mod creation;
mod definition;
mod durability;
mod export;
mod grant;
mod import;
mod incarnation;
mod list;
mod listed_codes;
mod lost_key;
mod marks;
mod objects;
mod rebuild;
mod recover;
mod retire;
mod silence;
mod status;
mod survey;

use std::rc::Rc;

pub use advance::{AdvanceOptions, Advanced, Target};
pub use apply::{ApplyOptions, Report};
pub use creation::Creation;
use futures_util::{StreamExt, TryStreamExt, stream};
pub use list::Line;
pub use rebuild::Resumed;
pub use recover::{RecoverOptions, Recovered, Remains};
pub use silence::PulseReading;
pub use status::{CounterStatus, Status};

use crate::id::key::PoolKey;
use crate::pool::{ChangeError, CounterStore, Pool};
pub use crate::record::Export;
use crate::record::{Address, PoolRecord, Record, Reply, StoreError, Version};
use crate::store::Store;
use crate::time::{Now, UnixMs};

/// How often a command starts again after losing a swap.
const ATTEMPTS: usize = 100;
const CALLS_AT_ONCE: usize = 16;

type Result<T, E = AdminError> = std::result::Result<T, E>;
type StoredPool = Option<(Rc<PoolRecord>, Version)>;

pub struct Admin<'a, S> {
    pub store: &'a S,
    pub clock: &'a dyn Fn() -> Now,
}

#[derive(Debug, thiserror::Error)]
pub enum AdminError {
    #[error(
        "there is no pool record; `sideflake apply` creates a new pool, and `sideflake recover` brings back a lost one"
    )]
    NoPool,
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Unsafe(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<ChangeError> for AdminError {
    fn from(error: ChangeError) -> Self {
        match error {
            ChangeError::Invalid(_) => Self::Invalid(error.to_string()),
            ChangeError::Unsafe(_) => Self::Unsafe(error.to_string()),
        }
    }
}

impl<S: Store> Admin<'_, S> {
    pub async fn find_pool(&self) -> Result<StoredPool, StoreError> {
        Ok(self.read(&Address::Pool).await?.pool())
    }

    /// With the store's time. It refuses an empty target that waits for its export.
    async fn read_pool(&self) -> Result<(StoredPool, UnixMs)> {
        let reply = self.read(&Address::Pool).await?;
        if matches!(reply.found, Some((Record::Request(_), _))) {
            return Err(AdminError::Unsafe(
                "this pool waits for the export that answers its `sideflake import --request`; import that first. To \
                 give the request up, delete the pool record: the ConfigMap sideflake-POOL, or pool.json in a folder"
                    .into(),
            ));
        }
        Ok((reply.clone().pool(), reply.time))
    }

    pub async fn pool(&self) -> Result<Rc<PoolRecord>> {
        Ok(self.read_pool().await?.0.ok_or(AdminError::NoPool)?.0)
    }

    /// A conflict unless the record is still as it was read.
    async fn expect_pool(&self, stored: &StoredPool) -> Result<(), StoreError> {
        let found = self.find_pool().await?.map(|(_, version)| version);
        if found.as_ref() == stored.as_ref().map(|(_, version)| version) { Ok(()) } else { Err(StoreError::Conflict) }
    }

    async fn key(&self, record: &PoolRecord) -> Result<PoolKey> {
        record.check_key(self.read(&Address::Key).await?.key()).map_err(AdminError::Unsafe)
    }

    async fn read_all(&self, addresses: &[Address]) -> Result<Vec<(Address, Reply)>, StoreError> {
        concurrently(addresses, async |address| Ok((address.clone(), self.read(address).await?))).await
    }

    /// Swaps in what `change` makes of a record, unless it is the same, and gives the record as it then stands.
    async fn revise(
        &self,
        address: &Address,
        change: impl Fn(Option<Record>) -> Result<Option<Record>>,
    ) -> Result<Reply> {
        until_settled(async || {
            let reply = self.read(address).await?;
            let (stored, version) = reply.found.clone().unzip();
            match change(stored.clone())? {
                Some(record) if Some(&record) != stored.as_ref() => Ok(self.swap(address, version, record).await?),
                _ => Ok(reply),
            }
        })
        .await
    }
}

/// The pool's Leases, then its counters.
fn objects_of(pool: &Pool) -> Vec<Address> {
    pool.machine_ids.iter().map(Address::Lease).chain(counters_of(pool)).collect()
}

fn counters_of(pool: &Pool) -> impl Iterator<Item = Address> {
    pool.counters().map(|(name, store)| Address::Counter(name.clone(), store))
}

fn counters_in(pool: &Pool, store: CounterStore) -> Vec<Address> {
    pool.counters_in(store).map(|name| Address::Counter(name.clone(), store)).collect()
}

async fn until_settled<T>(attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    for _ in 0..ATTEMPTS {
        match attempt().await {
            Err(AdminError::Store(StoreError::Conflict)) => {}
            settled => return settled,
        }
    }
    Err(StoreError::Unavailable("other writers keep changing the pool; run the command again".into()).into())
}

/// The results come in the order of `items`. The first error ends the rest.
async fn concurrently<I, T, E, F>(items: impl IntoIterator<Item = I>, call: impl FnMut(I) -> F) -> Result<Vec<T>, E>
where
    F: Future<Output = Result<T, E>>,
{
    stream::iter(items).map(call).buffered(CALLS_AT_ONCE).try_collect().await
}
