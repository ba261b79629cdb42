//! Readies a pool's Leases and counters before its record lists them.
//!
//! A missing Lease or counter is either new or was deleted, and only a new one may get a starting value. The pool
//! record tells them apart, because it lists an object before any sidecar uses it. So each is created blank, the record
//! is read again, and only then is the starting value swapped in against the blank version.

use std::time::Duration;

use super::silence::PulseReading;
use super::{Admin, AdminError, Result, StoredPool, concurrently, counters_in, until_settled};
use crate::pool::{CounterStore, Pool};
use crate::record::{Address, Counter, Export, Frozen, Lease, PoolRecord, Record, Reply, StoreError};
use crate::reserve::clocks_agree;
use crate::store::Store;
use crate::time::UnixMs;

impl<S: Store> Admin<'_, S> {
    pub(super) async fn start_objects(
        &self,
        objects: &[(Address, Reply)],
        stored: &StoredPool,
        source: Option<&Export>,
        pool: &Pool,
    ) -> Result<()> {
        let blanks = self.make_blanks(objects).await?;
        if blanks.is_empty() {
            return Ok(());
        }
        let pulse = self.pulse_for_new_counters(stored, pool).await?;
        self.expect_pool(stored).await?;

        let starts =
            blanks.into_iter().filter(|(_, reply, _)| is_unset(reply)).filter_map(|(address, reply, own_time)| {
                let listing = stored.as_ref().map(|(record, _)| record).filter(|record| record.lists(address));
                let start = match (address, listing) {
                    (Address::Counter(name, _), None) if !may_be_forgotten(address, stored, source, pulse.as_ref()) => {
                        let mut counter = Counter::unused(&pool.generators[name].kind, pool.shard);
                        pulse.iter().for_each(|pulse| pulse.forgive(&mut counter));
                        Record::Counter(Some(counter))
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
        let settled =
            concurrently(starts, async |(address, blank, start)| match self.swap(address, Some(blank), start).await {
                Err(StoreError::Conflict) => Ok(false),
                outcome => outcome.map(|_| true),
            })
            .await?;
        if settled.contains(&false) { Err(StoreError::Conflict.into()) } else { Ok(()) }
    }

    pub(super) async fn pulse_for_new_counters(
        &self,
        stored: &StoredPool,
        pool: &Pool,
    ) -> Result<Option<PulseReading>, StoreError> {
        let has_new = !counters_in(pool, CounterStore::Pool).iter().all(|address| lists(stored, address));
        if has_new { self.read_pulse(pool.restores).await } else { Ok(None) }
    }

    /// Creates those that are missing. Gives all that were unset as they now stand, each with the own time of that reply.
    pub(super) async fn make_blanks<'a>(
        &self,
        objects: &'a [(Address, Reply)],
    ) -> Result<Vec<(&'a Address, Reply, UnixMs)>> {
        concurrently(objects.iter().filter(|(_, reply)| is_unset(reply)), async |(address, reply)| {
            let blank = if matches!(address, Address::Lease(_)) {
                Record::Lease(Lease::default())
            } else {
                Record::Counter(None)
            };
            let reply = match reply.found {
                Some(_) => self.read(address).await?,
                None => self.revise(address, |found| Ok(found.or(Some(blank.clone())))).await?,
            };
            Ok((address, reply, (self.clock)().wall))
        })
        .await
    }

    /// Lifts the Leases of freed machine IDs above all that retired clusters used.
    pub(super) async fn raise_leases(&self, stored: &StoredPool, record: &PoolRecord) -> Result<()> {
        let due = record.ownership.freed.iter().filter(|(machine, freed)| {
            let is_done = |previous: &PoolRecord| {
                previous.pool.machine_ids.contains(**machine) && previous.ownership.freed.get(machine) == Some(freed)
            };
            record.pool.machine_ids.contains(**machine) && !stored.as_ref().is_some_and(|(it, _)| is_done(it))
        });
        let due: Vec<_> = due.map(|(machine, freed)| (Address::Lease(*machine), *freed)).collect();
        concurrently(&due, |&(ref address, freed)| {
            self.revise(address, move |found| match found {
                Some(Record::Lease(Lease { ceiling: Some(ceiling), .. })) if ceiling >= freed => Ok(None),
                Some(Record::Lease(Lease { ceiling: Some(_), .. })) => Ok(Some(Record::Lease(Lease::unheld(freed)))),
                // It was deleted. Its quarantine comes from the record, which knows the freed ceiling.
                _ => Ok(None),
            })
        })
        .await?;
        Ok(())
    }

    /// Each counter gets its shard, its freeze and the source's values before the record does, so the record never
    /// promises more than they keep.
    pub(super) async fn settle_counters(
        &self,
        stored: &StoredPool,
        pool: &Pool,
        is_frozen: bool,
        source: Option<&Export>,
    ) -> Result<()> {
        let (shard, pulse) = (pool.shard, self.pulse_for_new_counters(stored, pool).await?);
        for (name, generator) in &pool.generators {
            // Claimed codes have no shard and no freeze: clusters share them.
            let Some(blocks) = generator.kind.blocks() else { continue };
            let address = Address::Counter(name.clone(), blocks.store);
            until_settled(async || {
                let Some((found, version)) = self.read(&address).await?.counter() else { return Ok(Ok(())) };
                let mut counter = found.clone();
                if shard.is_within(counter.shard) {
                    counter.shard = shard;
                } else if !counter.shard.is_within(shard) {
                    return Err(AdminError::Unsafe(format!(
                        "shard: the counter of {name} already counts in {}, so it cannot move to {shard}; keep that shard",
                        counter.shard
                    )));
                }
                // A new counter that has been used is another cluster's, in an external store that both share.
                let is_new = !counter.used && !counter.awaits_advance();
                if is_new && !lists(stored, &address) {
                    // A snapshot may be from the middle of the `apply` that added it.
                    let is_lost = may_be_forgotten(&address, stored, source, pulse.as_ref());
                    counter.frozen = if is_lost { Some(Frozen::Lost) } else { is_frozen.then_some(Frozen::Exported) };
                }
                if let Some(export) = source {
                    // This cluster's own freeze has ended, or it is the source's, in an external store that both share.
                    counter.frozen.take_if(|why| *why == Frozen::Exported && !is_frozen);
                    counter.close(export.counters.get(name).and_then(|exported| exported.closed));
                    export.reached(name).for_each(|(lane, value)| counter.raise(lane, value));
                }
                // The freeze that was read must not be one that came after this command's reading of the record.
                if counter.frozen != found.frozen
                    && let Err(error) = self.expect_pool(stored).await
                {
                    return Ok(Err(error));
                }
                if counter != found || counter.incarnation.is_none() && version.own_incarnation().is_some() {
                    self.swap(&address, Some(version), Record::Counter(Some(counter))).await?;
                }
                Ok(Ok(()))
            })
            .await??;
        }
        Ok(())
    }
}

/// Whether a counter that the record does not list may have been in use before a restore.
pub(super) fn may_be_forgotten(
    address: &Address,
    stored: &StoredPool,
    source: Option<&Export>,
    pulse: Option<&PulseReading>,
) -> bool {
    let Address::Counter(name, store) = address else { return false };
    stored.as_ref().is_some_and(|(record, _)| record.may_lack_generators)
        || source.is_some_and(|export| export.may_lack_generators() && !export.counters.contains_key(name))
        || *store == CounterStore::Pool && pulse.is_some_and(|it| it.may_hide_generators())
}

pub(super) fn lists(stored: &StoredPool, address: &Address) -> bool {
    stored.as_ref().is_some_and(|(record, _)| record.lists(address))
}

/// Missing or blank.
pub(super) fn is_unset(reply: &Reply) -> bool {
    matches!(reply.found, None | Some((Record::Lease(Lease { ceiling: None, .. }) | Record::Counter(None), _)))
}
