//! Brings back a pool that is a copy, or that has lost its record or its key. Running it is the operator's word that
//! the source is gone and its sidecars have stopped.
//!
//! The record goes last, so sidecars stay out until all that it lists is safe, and an interrupted run starts again
//! from the same case.

use std::rc::Rc;

use super::lost_key::give_up_codes;
use super::rebuild::{Rebuild, Resumed};
use super::{Admin, AdminError, Export, Result, StoredPool, counters_of, objects_of, until_settled};
use crate::id::key::PoolKey;
use crate::pool::{Kind, Name, Pool, PoolFile, Share};
use crate::record::{Address, PoolRecord};
use crate::store::Store;
use crate::time::UnixMs;

/// What the operator still has of the pool.
#[derive(Clone, Debug, Default)]
pub struct Remains {
    pub export: Option<Export>,
    pub file: Option<PoolFile>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RecoverOptions {
    pub dry_run: bool,
    /// The key is lost for good, and with it the generators that need it.
    pub new_key: bool,
}

#[derive(Debug, Default)]
pub struct Recovered {
    /// Empty if the pool needed no recovery.
    pub changes: Vec<String>,
    pub warnings: Vec<String>,
    /// When the machine IDs that had to wait are free.
    pub spans_resume: Option<UnixMs>,
    pub resumed: Vec<Resumed>,
    /// The generators that wait for `advance`.
    pub frozen: Vec<(Name, Kind)>,
}

impl<S: Store> Admin<'_, S> {
    /// `new_key` is stored only if the pool's key is gone and no generator needs it any more.
    pub async fn recover(&self, remains: &Remains, new_key: &PoolKey, options: RecoverOptions) -> Result<Recovered> {
        until_settled(async || self.try_recover(remains, new_key, options).await).await
    }

    async fn try_recover(&self, remains: &Remains, new_key: &PoolKey, options: RecoverOptions) -> Result<Recovered> {
        let (stored, store_time) = self.read_pool().await?;
        let is_copy = self.is_copy(&stored).await?;
        let is_stale = is_copy || stored.is_none();
        let export = remains.export.as_ref();
        let previous = stored.as_ref().map(|(record, _)| record).or(export.map(|export| &export.record));
        if previous.is_none() && remains.file.is_none() {
            return Err(AdminError::Invalid(
                "there is no pool record to go by; if this is the right place, give an export, the pool \
                 file as --config, or both"
                    .into(),
            ));
        }
        if stored.is_none() && remains.file.is_none() && export.is_some_and(|export| export.request.is_some()) {
            return Err(AdminError::Unsafe(
                "this export answers a request, and recovering it here would make a second source. If its source is \
                 the pool that was lost, give that cluster's pool file as --config"
                    .into(),
            ));
        }
        let key = self.choose_key(stored.as_ref().map(|(record, _)| &**record), export, new_key).await?;
        let mut report = Recovered::default();
        let mut record = match previous {
            Some(record) if !is_stale && !key.is_new => PoolRecord::clone(record),
            _ => self.plan_record(&stored, previous.map(Rc::as_ref), remains, &key.key, is_stale)?,
        };
        if key.is_new || options.new_key && previous.is_none() {
            let known = previous.filter(|_| !is_stale).map(|record| &record.pool);
            give_up_codes(&mut record, known, options.new_key, &mut report.changes)?;
        } else if previous.is_none() && record.pool.generators.values().any(|each| each.kind.needs_key()) {
            report.warnings.push(
                "nothing shows that the stored key is the one that made the pool's codes; any other makes them collide"
                    .into(),
            );
        }
        record.check_lost_codes(previous.map(Rc::as_ref)).map_err(AdminError::Unsafe)?;
        report.changes.extend(key.change());
        if is_stale {
            report.changes.push(if is_copy { "record: the copy becomes the pool" } else { "record: rebuilt" }.into());
            report.warnings.extend(caveat_of_settings(remains, previous.is_some()));
        } else if remains.file.is_some() && !key.is_new {
            report
                .warnings
                .push("--config is not used, because the pool record is sound; `sideflake apply` changes it".into());
        }

        if let Some(export) = export.filter(|_| !is_stale) {
            report.warnings.extend(self.shortfall(&record.pool, export).await?);
        }

        let is_kept = |address: &Address| !is_stale && previous.is_some_and(|record| record.lists(address));
        let mut addresses = objects_of(&record.pool);
        addresses.retain(|address| !is_kept(address));
        let rebuild =
            Rebuild { stored: &stored, record: &record, export, is_copy, store_time, dry_run: options.dry_run };
        // Without a record, a key that was stored first would pass for the old one in the next run.
        let is_key_last = stored.is_none() && key.is_new;
        if !is_key_last && !options.dry_run {
            self.store_key(&key).await?;
        }
        let left_frozen = self.rebuild(&rebuild, &addresses, &mut report).await?;
        if !options.dry_run {
            if !addresses.is_empty() {
                report.warnings.extend(self.start_marks(&record.pool).await?);
                self.settle_counters(&stored, &record.pool, record.is_handed_over, None).await?;
            }
            self.store_record(&stored, None, &record).await?;
            if is_key_last {
                self.store_key(&key).await?;
            }
        }
        report.frozen = self.frozen(&record.pool, &left_frozen, &report.resumed).await?;
        Ok(report)
    }

    /// The newest settings that are known: the file's, over the stored record's, over the export's.
    fn plan_record(
        &self,
        stored: &StoredPool,
        previous: Option<&PoolRecord>,
        remains: &Remains,
        key: &PoolKey,
        is_stale: bool,
    ) -> Result<PoolRecord> {
        let mut file = remains.file.clone().unwrap_or_default();
        if let Some(previous) = previous {
            let given = file.over(&PoolFile::from(&previous.pool)).check().map(|pool| pool.machine_ids);
            if given.is_ok_and(|given| given.intersection(&previous.pool.machine_ids).is_empty()) {
                return Err(AdminError::Unsafe(format!(
                    "the pool file has none of the machine IDs {}, so the {} is of another cluster, whose IDs this \
                     one would repeat; to move a pool, use `sideflake import --request`",
                    previous.pool.machine_ids,
                    if stored.is_some() { "stored record" } else { "export" }
                )));
            }
        }
        let mut previous = previous.cloned();
        if let Some(previous) = previous.as_mut().filter(|_| is_stale) {
            previous.pool = file.retire_redefined(&previous.pool);
        }
        if let (Some(record), Some(export)) = (previous.as_mut().filter(|_| stored.is_some()), &remains.export) {
            record.catch_up_with(&export.record);
            let mut later = export.record.pool.clone();
            later.generators.retain(|name, _| !record.pool.generators.contains_key(name));
            let mut later = PoolFile::from(&later);
            later.0.retain(|key, _| key == "generators");
            file = file.over(&later);
        }
        let mut record = PoolRecord::new(self.resolve(&file, previous.as_ref())?.pool, key, previous.as_ref());
        // A pool file does not show what else its cluster owned. A retired cluster stays retired.
        let listed = previous.map(|previous| Share::of(&previous.pool.machine_ids, None));
        if listed.is_none() {
            record.ownership.owned = Share::of(&record.pool.machine_ids, Some(record.pool.shard));
        }
        if let Some(objection) = record.ownership.objection(&listed.unwrap_or_default().lack(&record.used())) {
            return Err(AdminError::Unsafe(format!(
                "as far as the backup knows, {objection}. Recover with a pool file that keeps to that; \
                 afterwards `sideflake import --take-back` can claim the rest"
            )));
        }
        // Its token may have been spent since.
        (record.incarnation, record.ownership.request) = (None, None);
        record.may_lack_generators |= is_stale && remains.file.is_none();
        Ok(record)
    }

    /// A pool that was created by mistake in place of a lost one looks sound, except beside an export.
    async fn shortfall(&self, pool: &Pool, export: &Export) -> Result<Option<String>> {
        for (name, store) in pool.counters() {
            let address = Address::Counter(name.clone(), store);
            let counters = export.counters.get(name).zip(self.read(&address).await?.counter());
            if counters.is_some_and(|(exported, (stored, _))| exported.next.get(&None) > stored.next.get(&None)) {
                return Ok(Some(format!(
                    "the counter of {name} is below the export's. If this pool was created by mistake in place of a lost \
                     one, stop its sidecars, delete its record and its counters, and run this again"
                )));
            }
        }
        Ok(None)
    }

    /// A dry run has stored nothing, so what the rebuild says of a counter comes first.
    async fn frozen(&self, pool: &Pool, rebuilt: &[Name], resumed: &[Resumed]) -> Result<Vec<(Name, Kind)>> {
        let counters = Vec::from_iter(counters_of(pool));
        let mut frozen = Vec::new();
        for (address, reply) in self.read_all(&counters).await? {
            let Address::Counter(name, _) = address else { continue };
            let kind = pool.generators[&name].kind.clone();
            let counter = reply.counter().filter(|(counter, _)| counter.is_whole(&kind));
            let is_lost = counter.is_none_or(|(counter, _)| counter.awaits_advance());
            if rebuilt.contains(&name) || is_lost && !resumed.iter().any(|resumed| resumed.name == name) {
                frozen.push((name, kind));
            }
        }
        Ok(frozen)
    }
}

fn caveat_of_settings(remains: &Remains, has_record: bool) -> Option<String> {
    let caveat = match (&remains.file, has_record) {
        (None, _) => {
            "without --config, the settings are as old as the backup. If the shard was split since, apply the pool \
             file before any sidecar starts. The counters of generators that the next `apply` adds will count as lost"
        }
        (Some(_), false) => {
            "nothing can check the pool file against the lost record: it must define the shard and every generator \
             as before, and the cluster now owns only the machine IDs and the shard that it lists. If `export --freeze` \
             had frozen the pool, run that again"
        }
        (Some(_), true) => return None,
    };
    Some(caveat.into())
}
