//! Creates or extends a pool. The record goes last, once all that it lists is ready.

use std::rc::Rc;

use jiff::civil::Date;

use super::creation::needs_leave;
use super::incarnation::is_copied_counter;
use super::objects::{is_unset, may_be_forgotten};
use super::source::Source;
use super::{Admin, AdminError, Creation, StoredPool, concurrently, objects_of, until_settled};
use crate::id::key::PoolKey;
use crate::pool::{CounterStore, Pool, PoolFile, Resolved, Restores};
use crate::record::{Address, Frozen, Lease, PoolRecord, Record, Reply};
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

/// Where the settings that are installed come from.
#[derive(Clone, Copy)]
pub(super) enum Origin<'a> {
    /// With the date of the leave to create.
    File(&'a PoolFile, Option<Date>),
    Export(&'a Source<'a>),
}

impl<S: Store> Admin<'_, S> {
    /// `new_key` is stored only if the pool has no key yet.
    pub async fn apply(&self, file: &PoolFile, new_key: &PoolKey, options: ApplyOptions) -> Result<Report, AdminError> {
        until_settled(async || {
            let reply = self.read(&Address::Pool).await?;
            let (store_time, stored) = (reply.time, reply.pool());
            self.check_original(&stored).await?;
            let resolved = self.resolve(file, stored.as_ref().map(|(record, _)| &**record))?;
            let needs_leave = needs_leave(&resolved.pool, self.store.is_local());
            let created = stored.as_ref().and_then(|(record, _)| record.created);
            let origin = Origin::File(file, options.creation.date(needs_leave, created, store_time)?);
            if stored.is_none()
                && let Err(refusal) = options.creation.check(needs_leave, store_time)
            {
                // What is left of a lost pool gives a better message.
                self.install(&stored, resolved, new_key, origin, true).await?;
                return Err(refusal);
            }
            self.install(&stored, resolved, new_key, origin, options.dry_run).await
        })
        .await
    }

    /// Lays `file` over the stored pool, and leaves alone the generators that this version does not understand.
    pub(super) fn resolve(&self, file: &PoolFile, stored: Option<&PoolRecord>) -> Result<Resolved, AdminError> {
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
        Resolved { pool, changes, mut warnings }: Resolved,
        new_key: &PoolKey,
        origin: Origin<'_>,
        dry_run: bool,
    ) -> Result<Report, AdminError> {
        let source = if let Origin::Export(source) = origin { Some(source) } else { None };
        let previous = stored.as_ref().map(|(record, _)| Rc::clone(record));
        previous.iter().try_for_each(|record| record.check_code_lengths(&pool)).map_err(AdminError::Unsafe)?;
        if let Some(record) = previous.as_ref().filter(|_| source.is_none()) {
            record.lineage.check_machine_ids(&pool).map_err(AdminError::Unsafe)?;
            record.lineage.check_shard(&pool).map_err(AdminError::Unsafe)?;
        }
        let reachable = if source.is_some() { pool.clone() } else { self.within_reach(&pool) };
        let objects = self.read_all(&objects_of(&reachable)).await?;
        let is_orphan = |(address, reply): &(Address, Reply)| {
            is_used(reply) && !source.is_some_and(|source| source.explains(address, reply))
        };
        if previous.is_none() && objects.iter().any(is_orphan) {
            self.expect_pool(stored).await?;
            return Err(AdminError::Unsafe(
                "the pool record is gone, but Leases or counters of this pool have been used; a new record could \
                 repeat their IDs, so rebuild it with `sideflake recover`"
                    .into(),
            ));
        }
        let is_listed = |address| previous.as_ref().is_some_and(|record| record.lists(address));
        let pulse = self.pulse_for_new_counters(&objects, &pool).await?;
        for (address, reply) in &objects {
            let Address::Counter(name, _) = address else { continue };
            if is_copied_counter(reply) || is_unset(reply) && is_listed(address) {
                let warning = format!("the counter of {name} is lost; mend it with `sideflake advance {name}`");
                warnings.extend((!pool.generators[name].is_retired).then_some(warning));
            } else if is_unset(reply) && may_be_forgotten(address, stored, pulse.as_ref()) {
                warnings.push(format!(
                    "the counter of {name} is lost, because the pool may have been restored from before it was added. \
                     If it is new, run `sideflake advance {name} --to 0`. Otherwise give its IDs with --past-ids"
                ));
            }
        }
        let key = self.settle_key(previous.as_deref(), new_key, source.is_some(), dry_run).await?;
        let mut record = PoolRecord::new(pool.clone(), &key, previous.as_deref());
        if let Origin::File(file, created) = origin {
            record.may_lack_generators &= !file.0.contains_key("generators");
            record.created = created;
        }
        source.inspect(|source| source.raise_record(&mut record));
        let is_frozen = match source {
            Some(source) => source.leaves_frozen(),
            None => self.is_handed_over(previous.as_deref()).await?,
        };
        for (address, _) in objects.iter().filter(|(address, _)| is_frozen && !is_listed(address)) {
            if let Address::Counter(name, _) = address
                && pool.generators[name].kind.blocks().is_some()
            {
                warnings.push(format!(
                    "generators.{name}: it starts frozen, because `export --freeze` handed this pool's shard to another cluster"
                ));
            }
        }
        if !dry_run {
            self.start_objects(&objects, stored, &pool).await?;
            warnings.extend(self.start_marks(&reachable).await?);
            self.raise_leases(stored, &record).await?;
            self.settle_counters(stored, &reachable, is_frozen, source).await?;
            // Nobody has beaten the pulse meanwhile, and that is no reason for a doubt.
            if previous.as_ref().is_some_and(|it| it.pool.restores != pool.restores) && pool.restores == Restores::Guard
            {
                self.clear_pulse_holder().await?;
            }
            self.store_record(stored, &record).await?;
        }
        Ok(Report { pool, created: previous.is_none(), changes, warnings })
    }

    /// A pool that 0.1.0 froze shows it only in its counters. A cluster that was imported may share a Redis with its
    /// source, and then a freeze there is the source's.
    pub(super) async fn is_handed_over(&self, record: Option<&PoolRecord>) -> Result<bool, AdminError> {
        let Some(record) = record.filter(|record| !record.is_handed_over) else { return Ok(record.is_some()) };
        let mut counters = objects_of(&self.within_reach(&record.pool));
        counters.retain(|address| {
            matches!(address, Address::Counter(_, store) if *store == CounterStore::Pool || record.lineage.moves == 0)
        });
        let replies = concurrently(&counters, |address| self.read_as_stored(address)).await?;
        let mut counters = replies.into_iter().filter_map(Reply::counter);
        Ok(counters.any(|(counter, _)| counter.frozen == Some(Frozen::Exported)))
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
}

fn is_used(reply: &Reply) -> bool {
    match &reply.found {
        Some((_, version)) if version.is_foreign => true,
        Some((Record::Lease(lease), _)) => lease.ceiling > Lease::UNUSED.ceiling,
        Some((Record::Counter(Some(counter)), _)) => counter.used,
        _ => false,
    }
}
