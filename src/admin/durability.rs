//! `apply` and `import` refuse an external store that can lose a write which it has acknowledged.

use super::{Admin, AdminError, ApplyOptions, Export, Report, Result};
use crate::id::key::PoolKey;
use crate::pool::{CounterStore, Pool, PoolFile};
use crate::record::{Address, Mark};
use crate::store::Store;

impl<S: Store> Admin<'_, S> {
    pub async fn check_and_apply(&self, file: &PoolFile, new_key: &PoolKey, options: ApplyOptions) -> Result<Report> {
        let stored = self.find_pool().await?;
        let planned = self.resolve(file, stored.as_ref().map(|(record, _)| &**record))?;
        let warnings = self.check_durability([&self.within_reach(&planned.pool)]).await?;
        let mut report = self.apply(file, new_key, options).await?;
        report.warnings.extend(warnings);
        Ok(report)
    }

    pub async fn check_and_import(&self, export: &Export, own: &PoolFile, source_retired: bool) -> Result<Report> {
        let warnings = self.check_durability([&export.record.pool].into_iter().chain(&own.check().ok())).await?;
        let mut report = self.import(export, own, source_retired).await?;
        report.warnings.extend(warnings);
        Ok(report)
    }

    /// Gives warnings. Pools that keep nothing there need none.
    async fn check_durability(&self, pools: impl IntoIterator<Item = &Pool>) -> Result<Vec<String>> {
        let mut external = pools.into_iter().flat_map(|pool| pool.counters_in(CounterStore::External));
        let Some(name) = external.next() else { return Ok(Vec::new()) };
        let audit = match self.store.audit().await {
            Err(error) if !self.store.has_external() => {
                Err(AdminError::Invalid(format!("generators.{name}: {error}")))?
            }
            audit => audit?,
        };
        if let Some(objection) = audit.objection {
            return Err(AdminError::Unsafe(objection));
        }
        let history = self.read(&Address::Counter(name.clone(), CounterStore::External)).await?.history;
        if history.is_none() && !self.store.is_stated_durable() {
            return Err(AdminError::Unsafe(Mark::NEEDS_HISTORY.into()));
        }
        Ok(audit.warnings)
    }
}
