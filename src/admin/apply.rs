//! Creates or extends a pool. The record goes last, once all that it lists is ready.

use super::creation::needs_leave;
use super::import::check_same_key;
use super::incarnation::is_copied_counter;
use super::objects::{is_unset, lists, may_be_forgotten};
use super::{Admin, AdminError, Creation, Result, StoredPool, objects_of, until_settled};
use crate::id::key::PoolKey;
use crate::pool::{CounterStore, Pool, PoolFile, Resolved, Restores};
use crate::record::{Address, Export, Lease, PoolRecord, Record, Reply, Version};
use crate::store::Store;

#[derive(Clone, Copy, Debug, Default)]
pub struct ApplyOptions {
    pub dry_run: bool,
    pub creation: Creation,
}

#[derive(Debug)]
pub struct Report {
    pub pool: Pool,
    pub created: bool,
    pub changes: Vec<String>,
    pub warnings: Vec<String>,
}

/// What `apply` or `import` is about to store.
pub(super) struct Plan<'a> {
    pub record: PoolRecord,
    pub changes: Vec<String>,
    pub warnings: Vec<String>,
    pub source: Option<&'a Export>,
    /// The version that an import's token was read at.
    pub request: Option<Version>,
}

impl<S: Store> Admin<'_, S> {
    /// `new_key` is stored only if the pool has no key yet.
    pub async fn apply(&self, file: &PoolFile, new_key: &PoolKey, options: ApplyOptions) -> Result<Report> {
        until_settled(async || {
            let (stored, store_time) = self.read_pool().await?;
            let previous = self.checked(&stored).await?;
            let Resolved { pool, changes, warnings } = self.resolve(file, previous.as_ref())?;
            let needs_leave = needs_leave(&pool, self.store.is_local());
            let mut record = PoolRecord::new(pool, new_key, previous.as_ref());
            record.created = options.creation.date(needs_leave, record.created, store_time)?;
            record.may_lack_generators &= !file.0.contains_key("generators");
            record.check_lost_codes(previous.as_ref()).map_err(AdminError::Unsafe)?;
            record.ownership.check(&record.used()).map_err(AdminError::Unsafe)?;
            let plan = Plan { record, changes, warnings, source: None, request: None };
            if stored.is_none()
                && let Err(refusal) = options.creation.check(needs_leave, store_time)
            {
                // What is left of a lost pool gives a better message.
                self.install(&stored, plan, new_key, true).await?;
                return Err(refusal);
            }
            self.install(&stored, plan, new_key, options.dry_run).await
        })
        .await
    }

    /// Lays `file` over the stored pool, and leaves alone the generators that this version does not understand.
    pub(super) fn resolve(&self, file: &PoolFile, stored: Option<&PoolRecord>) -> Result<Resolved> {
        let now = (self.clock)().wall;
        let Some(PoolRecord { pool, unknown_generators, .. }) = stored else { return Ok(file.resolve(None, now)?) };
        let reason = unknown_generators.values().next();
        if let Some(reason) = reason.filter(|_| pool.generators.is_empty()) {
            return Err(AdminError::Unsafe(reason.clone()));
        }
        let mut file = file.clone();
        if let Some(generators) = file.0.get_mut("generators").and_then(|listed| listed.as_object_mut()) {
            generators.retain(|name, _| !unknown_generators.contains_key(name.as_str()));
        }
        let mut resolved = file.resolve(Some(pool), now)?;
        // Such a generator may have a counter that needs the finer shard, or no room for more machine IDs.
        if let Some(reason) =
            reason.filter(|_| resolved.pool.shard != pool.shard || resolved.pool.machine_ids != pool.machine_ids)
        {
            return Err(AdminError::Unsafe(format!("shard and machine_ids cannot change, because {reason}")));
        }
        resolved.warnings.extend(unknown_generators.values().map(|reason| format!("{reason}. It stays as it is")));
        Ok(resolved)
    }

    /// One attempt. A conflict means that it must start again from a fresh read of the record.
    pub(super) async fn install(
        &self,
        stored: &StoredPool,
        Plan { mut record, changes, mut warnings, source, request }: Plan<'_>,
        new_key: &PoolKey,
        dry_run: bool,
    ) -> Result<Report> {
        let (pool, previous) = (record.pool.clone(), stored.as_ref().map(|(record, _)| &**record));
        let reachable = if source.is_some() { pool.clone() } else { self.within_reach(&pool) };
        let objects = self.read_all(&objects_of(&reachable)).await?;
        let is_orphan = |(address, reply): &(Address, Reply)| match (source, address, &reply.found) {
            // It is the source's own in a shared external store, or an interrupted import has raised it.
            (Some(export), Address::Counter(name, CounterStore::External), _) if export.counters.contains_key(name) => {
                false
            }
            (Some(_), _, Some((Record::Lease(Lease { holder: None, ceiling: Some(_) }), _))) => false,
            _ => is_used(reply),
        };
        if previous.is_none() && objects.iter().any(is_orphan) {
            self.expect_pool(stored).await?;
            return Err(AdminError::Unsafe(
                "the pool record is gone, but Leases or counters of this pool have been used; a new record could \
                 repeat their IDs, so rebuild it with `sideflake recover`"
                    .into(),
            ));
        }
        if let Some(previous) = previous {
            self.check_spares(previous, &pool).await?;
        }
        let pulse = self.pulse_for_new_counters(stored, &pool).await?;
        for (address, reply) in &objects {
            let Address::Counter(name, _) = address else { continue };
            let is_listed = lists(stored, address);
            if is_copied_counter(reply) || is_unset(reply) && is_listed {
                let warning = format!("the counter of {name} is lost; mend it with `sideflake advance {name}`");
                warnings.extend((!pool.generators[name].is_retired).then_some(warning));
            } else if !is_listed && !is_used(reply) && may_be_forgotten(address, stored, source, pulse.as_ref()) {
                warnings.push(format!(
                    "the counter of {name} is lost, because the pool may have been restored from before it was added. \
                     If it is new, run `sideflake advance {name} --to 0`. Otherwise give its IDs with --past-ids"
                ));
            } else if record.is_handed_over && !is_listed && pool.generators[name].kind.blocks().is_some() {
                warnings
                    .push(format!("generators.{name}: it starts frozen, because `export --freeze` stopped this pool"));
            }
        }
        record.key_fingerprint = self.settle_key(previous, new_key, source.is_some(), dry_run).await?.fingerprint();
        if !dry_run {
            self.start_objects(&objects, stored, source, &pool).await?;
            warnings.extend(self.start_marks(&reachable).await?);
            self.raise_leases(stored, &record).await?;
            self.settle_counters(stored, &reachable, record.is_handed_over, source).await?;
            // Nobody has beaten the pulse meanwhile, and that is no reason for a doubt.
            if previous.is_some_and(|it| it.pool.restores != pool.restores) && pool.restores == Restores::Guard {
                self.clear_pulse_holder().await?;
            }
            self.store_record(stored, request, &record).await?;
        }
        Ok(Report { pool, created: previous.is_none(), changes, warnings })
    }

    async fn settle_key(
        &self,
        previous: Option<&PoolRecord>,
        new_key: &PoolKey,
        is_imported: bool,
        dry_run: bool,
    ) -> Result<PoolKey> {
        let stored = self.read(&Address::Key).await?.key();
        if is_imported {
            check_same_key(stored.as_ref().map(PoolKey::fingerprint).as_deref(), new_key)?;
            check_same_key(previous.map(|record| &record.key_fingerprint[..]), new_key)?;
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
}

fn is_used(reply: &Reply) -> bool {
    match &reply.found {
        Some((_, version)) if version.is_foreign => true,
        Some((Record::Lease(lease), _)) => lease.ceiling > Lease::UNUSED.ceiling,
        Some((Record::Counter(Some(counter)), _)) => counter.used || counter.frozen.is_some(),
        _ => false,
    }
}
