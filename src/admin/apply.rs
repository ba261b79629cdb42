//! Creates or extends a pool.
//!
//! A missing Lease or counter is either new or was deleted, and only a new one may get a starting value. The pool
//! record tells them apart, because it lists an object before any sidecar uses it. So each is created blank, the record
//! is read again, and only then is the starting value swapped in against the blank version. The record goes last.

use std::rc::Rc;
use std::time::Duration;

use super::import::Source;
use super::{Admin, AdminError, in_batches, objects_of, until_settled};
use crate::id::key::PoolKey;
use crate::pool::{Pool, PoolFile, Resolved};
use crate::record::{Address, Counter, Lease, PoolRecord, Record, Reply, StoreError, Version};
use crate::reserve::clocks_agree;
use crate::store::Store;

#[derive(Clone, Copy, Debug, Default)]
pub struct ApplyOptions {
    pub dry_run: bool,
    pub no_create: bool,
}

#[derive(Debug)]
pub struct Report {
    pub pool: Pool,
    pub created: bool,
    pub changes: Vec<String>,
    pub warnings: Vec<String>,
}

type StoredPool = Option<(Rc<PoolRecord>, Version)>;

impl<S: Store> Admin<'_, S> {
    /// `new_key` is stored only if the pool has no key yet.
    pub async fn apply(&self, file: &PoolFile, new_key: &PoolKey, options: ApplyOptions) -> Result<Report, AdminError> {
        until_settled(async || {
            let stored = self.find_pool().await?;
            if stored.is_none() && options.no_create {
                return Err(AdminError::Unsafe(
                    "there is no pool record, and --no-create is set: a new pool could repeat the IDs of the lost one; \
                     check --pool and --namespace, or follow the recovery steps in the manual"
                        .into(),
                ));
            }
            let resolved = file.resolve(stored.as_ref().map(|(record, _)| &record.pool), (self.clock)().wall)?;
            self.install(&stored, resolved, new_key, None, options.dry_run).await
        })
        .await
    }

    /// One attempt. A conflict means that it must start again from a fresh read of the record.
    pub(super) async fn install(
        &self,
        stored: &StoredPool,
        Resolved { pool, changes, mut warnings }: Resolved,
        new_key: &PoolKey,
        source: Option<&Source<'_>>,
        dry_run: bool,
    ) -> Result<Report, AdminError> {
        let (previous, version) = stored.clone().unzip();
        if let Some(record) = previous.as_ref().filter(|_| source.is_none()) {
            record.lineage.check_machine_ids(&pool).map_err(AdminError::Unsafe)?;
        }
        let addresses = objects_of(&pool);
        let replies = self.read_all(&addresses).await?;
        let objects: Vec<_> = addresses.into_iter().zip(replies).collect();
        let is_orphan = |(address, reply): &(Address, Reply)| {
            is_used(reply) && !source.is_some_and(|source| source.explains(address, reply))
        };
        if previous.is_none() && objects.iter().any(is_orphan) {
            self.expect_pool(None).await?;
            return Err(AdminError::Unsafe(
                "the pool record is gone, but Leases or counters of this pool have been used; a new record could \
                 repeat their IDs, so restore it from a backup or follow the recovery steps in the manual"
                    .into(),
            ));
        }
        let is_listed = |address| previous.as_ref().is_some_and(|record| record.lists(address));
        for (address, _) in objects.iter().filter(|(address, reply)| is_unset(reply) && is_listed(address)) {
            if let Address::Counter(name, _) = address {
                warnings.push(format!("the counter of {name} is lost; mend it with `sideflake advance {name}`"));
            }
        }
        let key = self.settle_key(previous.as_deref(), new_key, source.is_some(), dry_run).await?;
        let mut record = PoolRecord::new(pool.clone(), &key, previous.as_deref());
        if !dry_run {
            self.start_objects(&objects, stored, &pool).await?;
            self.refine_shards(&objects, &pool).await?;
            if let Some(source) = source {
                self.inherit(source, &mut record).await?;
            }
            if previous.as_deref() != Some(&record) {
                self.swap(&Address::Pool, version, Record::Pool(Rc::new(record))).await?;
            }
        }
        Ok(Report { pool, created: previous.is_none(), changes, warnings })
    }

    async fn expect_pool(&self, version: Option<&Version>) -> Result<(), StoreError> {
        let found = self.find_pool().await?;
        if found.as_ref().map(|(_, version)| version) == version { Ok(()) } else { Err(StoreError::Conflict) }
    }

    async fn settle_key(
        &self,
        previous: Option<&PoolRecord>,
        new_key: &PoolKey,
        is_imported: bool,
        dry_run: bool,
    ) -> Result<PoolKey, AdminError> {
        let stored = self.read(&Address::Key).await?.key();
        let is_other = stored.as_ref().is_some_and(|key| key != new_key)
            || previous.is_some_and(|record| record.key_fingerprint != new_key.fingerprint());
        if is_imported && is_other {
            return Err(AdminError::Unsafe(
                "key: this pool already has another key than the export, so their codes could collide; \
                 import before the first `apply`, or under a new --pool"
                    .into(),
            ));
        }
        match (stored, previous) {
            (stored, Some(record)) if !is_imported => record.check_key(stored).map_err(AdminError::Unsafe),
            (Some(key), _) => Ok(key),
            (None, _) => {
                if !dry_run {
                    self.swap(&Address::Key, None, Record::Key(new_key.clone())).await?;
                }
                Ok(new_key.clone())
            }
        }
    }

    async fn start_objects(
        &self,
        objects: &[(Address, Reply)],
        stored: &StoredPool,
        pool: &Pool,
    ) -> Result<(), AdminError> {
        let unset: Vec<_> = objects.iter().filter(|(_, reply)| is_unset(reply)).collect();
        if unset.is_empty() {
            return Ok(());
        }
        let blanks = in_batches(&unset, async |(address, reply)| {
            let blank = if matches!(address, Address::Lease(_)) {
                Record::Lease(Lease::default())
            } else {
                Record::Counter(None)
            };
            let reply = match reply.found {
                Some(_) => self.read(address).await?,
                None => self.revise(address, |found| Ok(found.or(Some(blank.clone())))).await?,
            };
            Ok::<_, AdminError>((address, reply, (self.clock)().wall))
        })
        .await?;
        self.expect_pool(stored.as_ref().map(|(_, version)| version)).await?;

        let starts =
            blanks.into_iter().filter(|(_, reply, _)| is_unset(reply)).filter_map(|(address, reply, own_time)| {
                let listing = stored.as_ref().map(|(record, _)| record).filter(|record| record.lists(address));
                let start = match (address, listing) {
                    (Address::Counter(name, _), None) => {
                        Record::Counter(Some(Counter::unused(&pool.generators[name].kind, pool.shard)))
                    }
                    (Address::Lease(_), None) => Record::Lease(Lease::UNUSED),
                    (Address::Lease(_), Some(record))
                        if clocks_agree(own_time, reply.time, Duration::ZERO, record.pool.max_clock_skew) =>
                    {
                        Record::Lease(record.quarantine(reply.time))
                    }
                    _ => return None,
                };
                Some((address, reply.found?.1, start))
            });
        let settled = in_batches(&starts.collect::<Vec<_>>(), async |(address, blank, start)| {
            match self.swap(address, Some(blank.clone()), start.clone()).await {
                Err(StoreError::Conflict) => Ok(false),
                outcome => outcome.map(|_| true),
            }
        })
        .await?;
        if settled.contains(&false) { Err(StoreError::Conflict.into()) } else { Ok(()) }
    }

    /// Each counter gets a finer shard before the record does, so the record never promises more than they keep.
    async fn refine_shards(&self, objects: &[(Address, Reply)], pool: &Pool) -> Result<(), AdminError> {
        for (address, _) in objects {
            let Address::Counter(name, _) = address else { continue };
            // Registered codes have no shard: clusters share them.
            if pool.generators[name].kind.blocks().is_none() {
                continue;
            }
            self.revise(address, |found| match found {
                Some(Record::Counter(Some(counter))) if pool.shard.is_within(counter.shard) => {
                    Ok(Some(Record::Counter(Some(Counter { shard: pool.shard, ..counter }))))
                }
                Some(Record::Counter(Some(Counter { shard, .. }))) if !shard.is_within(pool.shard) => {
                    Err(AdminError::Unsafe(format!(
                        "shard: the counter of {name} already counts in {shard}, so it cannot move to {}; keep that shard",
                        pool.shard
                    )))
                }
                _ => Ok(None),
            })
            .await?;
        }
        Ok(())
    }
}

/// Missing or blank.
fn is_unset(reply: &Reply) -> bool {
    matches!(reply.found, None | Some((Record::Lease(Lease { ceiling: None, .. }) | Record::Counter(None), _)))
}

fn is_used(reply: &Reply) -> bool {
    match &reply.found {
        Some((Record::Lease(lease), _)) => lease.ceiling > Lease::UNUSED.ceiling,
        Some((Record::Counter(Some(counter)), _)) => counter.used,
        _ => false,
    }
}
