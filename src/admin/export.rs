//! Reads all that is needed in order to carry a pool on, and freezes its counters.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::silence::PulseReading;
use super::{Admin, AdminError, Result, StoredPool, objects_of, until_settled};
use crate::pool::Name;
use crate::record::{Address, Counter, Export, Frozen, LeaseState, PoolRecord, Record, Request};
use crate::reserve::{Skip, ways_on};
use crate::store::Store;
use crate::time::UnixMs;

impl<S: Store> Admin<'_, S> {
    /// A backup. With `freeze`, the pool reserves no more blocks, but it keeps its shards.
    pub async fn export(&self, freeze: bool) -> Result<Export> {
        if freeze {
            until_settled(async || self.hand_over(None, true).await).await?;
        }
        self.read_export(None).await
    }

    /// Changes a counter, unless the record has changed. It writes even an equal one, so that an overtaken thaw fails.
    pub(super) async fn rewrite_counters(
        &self,
        stored: &StoredPool,
        record: &PoolRecord,
        change: impl Fn(&Name, Option<Counter>) -> Result<Option<Counter>>,
    ) -> Result<()> {
        for (name, generator) in &record.pool.generators {
            // Kinds that are unique by check go on, as clusters share their claims.
            let Some(blocks) = generator.kind.blocks() else { continue };
            let address = Address::Counter(name.clone(), blocks.store);
            until_settled(async || {
                let (counter, version) = self.read(&address).await?.counter().unzip();
                let expected = self.expect_pool(stored).await;
                if expected.is_ok()
                    && let Some(counter) = change(name, counter)?
                {
                    self.swap(&address, version, Record::Counter(Some(counter))).await?;
                }
                Ok(expected)
            })
            .await??;
        }
        Ok(())
    }

    pub(super) async fn freeze_counters(&self, stored: &StoredPool, record: &PoolRecord) -> Result<()> {
        let pulse = self.read_pulse(record.pool.restores).await?;
        self.rewrite_counters(stored, record, |name, counter| {
            let mut counter = exportable(name, counter)?;
            // No sidecar will skip it any more.
            pulse.iter().try_for_each(|pulse| skip_for_export(pulse, record, name, &mut counter))?;
            Ok(Some(Counter { frozen: Some(Frozen::Exported), ..counter }))
        })
        .await
    }

    pub(super) async fn read_export(&self, request: Option<&Request>) -> Result<Export> {
        let (stored, store_time) = self.read_pool().await?;
        let is_copy = self.is_copy(&stored).await?;
        let (record, version) = stored.ok_or(AdminError::NoPool)?;
        let mut export = Export {
            key: self.key(&record).await?,
            record: Rc::clone(&record),
            counters: BTreeMap::new(),
            ceiling: UnixMs(0),
            holders: 0,
            time: Some(store_time),
            is_copy,
            request: request.cloned(),
            unknown_fields: BTreeMap::from([(Address::Pool, version.unknown_fields)]),
        };
        for (address, reply) in self.read_all(&objects_of(&record.pool)).await? {
            if let Address::Counter(name, _) = &address {
                let (counter, version) =
                    if is_copy { self.read_as_stored(&address).await? } else { reply }.counter().unzip();
                let mut counter =
                    exportable(name, counter.filter(|it| it.is_whole(&record.pool.generators[name].kind)))?;
                // An `apply` may have refined this counter and not yet the others.
                if counter.shard.is_within(record.pool.shard) {
                    counter.shard = record.pool.shard;
                }
                export.counters.insert(name.clone(), counter);
                export.unknown_fields.extend(version.map(|version| (address.clone(), version.unknown_fields)));
            } else {
                let time = reply.time.max(store_time);
                let lease = reply.lease().map(|(lease, _)| lease).unwrap_or_default();
                let ceiling = lease.ceiling.or(record.quarantine(time).ceiling);
                export.ceiling = export.ceiling.max(ceiling.unwrap_or_default());
                export.holders += usize::from(lease.state_at(store_time) == LeaseState::Held);
            }
        }
        // Last, so that it knows of every restore that came before the other readings.
        // A copy is only for `recover`, which skips by itself.
        if let Some(pulse) = self.read_pulse(record.pool.restores).await?.filter(|_| !is_copy) {
            allow_for_silence(&mut export, &pulse)?;
        }
        Ok(export)
    }
}

fn exportable(name: &Name, counter: Option<Counter>) -> Result<Counter> {
    counter.filter(|counter| !counter.awaits_advance()).ok_or_else(|| {
        AdminError::Unsafe(format!(
            "the counter of {name} is lost or frozen; mend it with `sideflake advance {name}` first"
        ))
    })
}

/// Goes past all that a restore may have made the store forget, as the source's own sidecars would.
fn allow_for_silence(export: &mut Export, pulse: &PulseReading) -> Result<()> {
    // One wrong date from the store can leave a doubt far in the future, which would bar the target's machine IDs.
    let doubted = pulse.doubts().last.map(|time| time.min(pulse.latest_time()));
    let quarantine = doubted.and_then(|time| export.record.quarantine(time).ceiling);
    export.ceiling = export.ceiling.max(quarantine.unwrap_or_default());
    Rc::make_mut(&mut export.record).may_lack_generators |= export.request.is_some() && pulse.may_hide_generators();
    export.counters.iter_mut().try_for_each(|(name, counter)| skip_for_export(pulse, &export.record, name, counter))
}

fn skip_for_export(pulse: &PulseReading, record: &PoolRecord, name: &Name, counter: &mut Counter) -> Result<()> {
    // A frozen counter skips too, since a restore may have undone a thaw.
    let mut skipped = counter.clone();
    let Some(Skip { values: Err(cause), .. }) = pulse.skip(record, name, &mut skipped) else {
        *counter = skipped;
        return Ok(());
    };
    // Its values have gone to the cluster that has its shard.
    if counter.frozen.is_some() && !record.ownership.owned.has_shards() {
        return Ok(());
    }
    let first = if pulse.silent_for().is_some() { "Start the pulse pod, and wait until it is ready. " } else { "" };
    Err(AdminError::Unsafe(format!(
        "the pulse was silent, as after a restore, and {cause}. {first}{}. Then export again",
        ways_on(name)
    )))
}
