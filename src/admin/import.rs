//! Creates or raises a pool from another cluster's export.

use std::time::Duration;

use super::apply::{Origin, Report};
use super::source::Source;
use super::{Admin, AdminError, Export, until_settled};
use crate::pool::{CounterStore, PoolFile};
use crate::record::Address;
use crate::store::Store;

const FRESH_FOR: Duration = Duration::from_hours(24);

impl<S: Store> Admin<'_, S> {
    /// `own` gives the target's machine IDs and shard, unless it has them already. `source_retired` is the operator's
    /// word that no sidecar will run at the source again, which frees its machine IDs.
    pub async fn import(&self, export: &Export, own: &PoolFile, source_retired: bool) -> Result<Report, AdminError> {
        if export.is_copy {
            return Err(AdminError::Unsafe(
                "this export was made from a copy of a pool, so its counters may be behind; run `sideflake recover` \
                 on the copy and export again, or give this export to `sideflake recover`"
                    .into(),
            ));
        }
        until_settled(async || {
            let stored = self.find_pool().await?;
            self.check_original(&stored).await?;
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
            self.install(&stored, resolved, &export.key, Origin::Export(&source), false).await
        })
        .await
    }

    /// An import that is run again after its target was wiped would start over, so an export creates a pool only while
    /// it is fresh. 0.1.0's exports have no time.
    pub async fn check_may_create(&self, export: &Export) -> Result<(), AdminError> {
        let reply = self.read(&Address::Pool).await?;
        match export.time.filter(|time| reply.found.is_none() && reply.time.since(*time) > FRESH_FOR) {
            None => Ok(()),
            Some(time) => Err(AdminError::Unsafe(format!(
                "this export is from {time}, over a day ago, and a pool that was made from it before may have issued \
                 IDs since. If none was, add --create. To bring back a lost pool, run `sideflake recover`"
            ))),
        }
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
