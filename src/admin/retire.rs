//! Takes a generator out of service. Only the pool record changes: the generator's counter stays, and is exported, frozen
//! and recovered like any other, so that a later definition goes on above it.

use std::rc::Rc;

use super::definition::stored_generator;
use super::{Admin, AdminError, Result, until_settled};
use crate::pool::{CounterStore, Name, Pool};
use crate::record::{Address, PoolRecord, Record};
use crate::store::Store;

impl<S: Store> Admin<'_, S> {
    /// Whether it was in service.
    pub async fn retire(&self, name: &Name, dry_run: bool) -> Result<bool> {
        until_settled(async || {
            let (stored, _) = self.read_pool().await?;
            self.check_original(&stored).await?;
            let (stored, version) = stored.ok_or(AdminError::NoPool)?;
            let (generator, mut record) = (stored_generator(&stored, name)?, PoolRecord::clone(&stored));
            if generator.is_retired || dry_run {
                return Ok(!generator.is_retired);
            }
            record.pool.generators.insert(name.clone(), generator.retired());
            // Whoever mends the counter later may list only the IDs of its successor. Elsewhere, the mark does this.
            if generator.kind.counter_store() == Some(CounterStore::Pool)
                && let Some((counter, _)) =
                    self.read(&Address::Counter(name.clone(), CounterStore::Pool)).await?.counter()
            {
                counter.next.into_iter().for_each(|(lane, next)| record.raise_minimum(name, lane, next));
            }
            self.swap(&Address::Pool, Some(version), Record::Pool(Rc::new(record))).await?;
            Ok(true)
        })
        .await
    }

    /// The part of `pool` whose objects `apply` looks after. Retired generators alone need no external store.
    pub(super) fn within_reach(&self, pool: &Pool) -> Pool {
        let mut pool = pool.clone();
        pool.generators.retain(|_, generator| {
            self.store.has_external()
                || !generator.is_retired
                || generator.kind.counter_store() != Some(CounterStore::External)
        });
        pool
    }
}
