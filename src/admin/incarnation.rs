//! The pool record and each counter store their own incarnation, so a copy shows itself by having another. All commands
//! read and write through here, which keeps that true.

use std::rc::Rc;

use super::{Admin, AdminError, Result, StoredPool, concurrently, counters_in};
use crate::pool::CounterStore;
use crate::record::{Address, Call, Counter, Frozen, Lease, Outcome, PoolRecord, Record, Reply, StoreError, Version};
use crate::store::Store;

impl<S: Store> Admin<'_, S> {
    /// A record that is a copy, or that somebody else wrote, may be older than the truth. It reads as one that says so
    /// itself, and so it stays what it is when a command writes it back.
    pub(super) async fn read(&self, address: &Address) -> Outcome {
        let mut reply = self.read_as_stored(address).await?;
        match &mut reply.found {
            Some((Record::Counter(Some(counter)), version)) if version.is_copy(&counter.incarnation) => {
                counter.frozen = Some(Frozen::Lost);
            }
            Some((Record::Lease(lease), version)) if version.is_foreign => *lease = Lease::default(),
            Some((Record::Pool(record), version)) if version.is_foreign => {
                Rc::make_mut(record).incarnation = Some("foreign".into());
            }
            _ => {}
        }
        Ok(reply)
    }

    pub(super) async fn read_as_stored(&self, address: &Address) -> Outcome {
        self.store.call(&Call::Read(address.clone())).await
    }

    /// Only an object that exists has an incarnation, so a new one takes a second write.
    pub(super) async fn swap(&self, address: &Address, expected: Option<Version>, record: Record) -> Outcome {
        let write = async |expected: Option<Version>, record| {
            self.store.call(&Call::Swap { address: address.clone(), expected, record }).await
        };
        let first = with_incarnation(record, expected.as_ref());
        let reply = write(expected, first.clone()).await?;
        let second = with_incarnation(first.clone(), reply.version().as_ref());
        if second == first { Ok(reply) } else { write(reply.version(), second).await }
    }

    /// Writes only if that changes something. On an empty target, it replaces the `request`.
    pub(super) async fn store_record(
        &self,
        stored: &StoredPool,
        request: Option<Version>,
        record: &PoolRecord,
    ) -> Result<()> {
        let (previous, version) = stored.clone().unzip();
        let version = version.or(request);
        let record = with_incarnation(Record::Pool(Rc::new(record.clone())), version.as_ref());
        if previous.map(Record::Pool).as_ref() != Some(&record) {
            self.swap(&Address::Pool, version, record).await?;
        }
        Ok(())
    }

    /// A new record has no incarnation yet, and 0.1.0's commands erase it. Then only the counters can tell.
    pub(super) async fn is_copy(&self, stored: &StoredPool) -> Result<bool, StoreError> {
        let Some((record, version)) = stored else { return Ok(false) };
        if record.incarnation.is_some() && !record.is_pending() {
            return Ok(record.is_copy(version));
        }
        let counters = counters_in(&record.pool, CounterStore::Pool);
        Ok(self.read_all(&counters).await?.iter().any(|(_, reply)| is_copied_counter(reply)))
    }

    /// The record to build on. It refuses a copy, and adds a freeze that only the counters show.
    pub(super) async fn checked(&self, stored: &StoredPool) -> Result<Option<PoolRecord>> {
        self.check_original(stored).await?;
        let Some(mut record) = stored.as_ref().map(|(record, _)| PoolRecord::clone(record)) else { return Ok(None) };
        let pool = self.within_reach(&record.pool);
        // The external store is asked only if the pool's own store has no counter that could tell.
        let has_own = pool.counters_in(CounterStore::Pool).next().is_some();
        let home = if has_own { CounterStore::Pool } else { CounterStore::External };
        let counters = if record.may_show_old_freeze(home) { counters_in(&pool, home) } else { Vec::new() };
        let replies = concurrently(&counters, |address| self.read_as_stored(address)).await?;
        if replies.into_iter().filter_map(Reply::counter).any(|(it, _)| it.frozen == Some(Frozen::Exported)) {
            record.note_old_freeze();
        }
        Ok(Some(record))
    }

    pub(super) async fn own_record(&self) -> Result<(PoolRecord, Version)> {
        let (stored, _) = self.read_pool().await?;
        self.checked(&stored).await?.zip(stored.map(|(_, version)| version)).ok_or(AdminError::NoPool)
    }

    pub(super) async fn check_original(&self, stored: &StoredPool) -> Result<()> {
        if !self.is_copy(stored).await? {
            return Ok(());
        }
        Err(AdminError::Unsafe(
            "this pool is a copy, or somebody else has written its record, as after a restore from a backup. Its source \
             may have issued more or may still run. Once the source is gone and its sidecars have stopped, run `sideflake recover`"
                .into(),
        ))
    }
}

pub(super) fn is_copied_counter(reply: &Reply) -> bool {
    matches!(&reply.found, Some((Record::Counter(Some(counter)), version)) if version.is_copy(&counter.incarnation))
}

/// `record` as it is to be stored over `version`. A pool record that is a copy stays one.
fn with_incarnation(record: Record, version: Option<&Version>) -> Record {
    let own = version.and_then(Version::own_incarnation);
    match record {
        Record::Counter(Some(counter)) => Record::Counter(Some(Counter { incarnation: own, ..counter })),
        Record::Pool(record) if record.incarnation.is_none() || record.is_pending() => {
            let incarnation = own.or_else(|| Some(PoolRecord::PENDING.into()));
            Record::Pool(Rc::new(PoolRecord { incarnation, ..PoolRecord::clone(&record) }))
        }
        record => record,
    }
}
