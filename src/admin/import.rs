//! Creates or raises a pool from another cluster's export.

use super::apply::Report;
use super::source::Source;
use super::{Admin, AdminError, Export, until_settled};
use crate::pool::{CounterStore, PoolFile};
use crate::record::Address;
use crate::store::Store;

impl<S: Store> Admin<'_, S> {
    /// `own` gives the target's machine IDs and shard, unless it has them already. `source_retired` is the operator's
    /// word that no sidecar will run at the source again, which frees its machine IDs.
    pub async fn import(&self, export: &Export, own: &PoolFile, source_retired: bool) -> Result<Report, AdminError> {
        until_settled(async || {
            let stored = self.find_pool().await?;
            let previous = stored.as_ref().map(|(record, _)| &**record);
            // Nothing here could raise the counter of such a generator.
            let unknown_here = previous.into_iter().flat_map(|record| &record.unknown_generators);
            let exported = unknown_here.filter(|(name, _)| export.record.pool.generators.contains_key(*name));
            if let Some((_, reason)) = export.record.unknown_generators.iter().chain(exported).next() {
                return Err(AdminError::Unsafe(reason.clone()));
            }
            let mut inherited = PoolFile::from(&export.record.pool);
            inherited.0.retain(|key, _| previous.is_none() || key == "generators");
            let mut resolved = self.resolve(&own.over(&inherited), previous)?;
            let source = Source::new(export, source_retired, previous, self.is_handed_over(previous).await?)?;
            source.check_apart(&resolved.pool)?;
            if source.leaves_frozen() {
                resolved.warnings.push(
                    "this pool stays frozen, because the export comes from no cluster that imported its `export --freeze`".into(),
                );
            }
            self.check_codes_shared(export).await?;
            self.install(&stored, resolved, &export.key, Some(&source), false).await
        })
        .await
    }

    async fn check_codes_shared(&self, export: &Export) -> Result<(), AdminError> {
        for (name, generator) in &export.record.pool.generators {
            let address = Address::Counter(name.clone(), CounterStore::Redis);
            if generator.kind.checked_shape().is_some() && self.read(&address).await?.counter().is_none() {
                return Err(AdminError::Unsafe(format!(
                    "the codes that {name} has claimed are not in this Redis; use the source's Redis, pool name and namespace"
                )));
            }
        }
        Ok(())
    }
}
