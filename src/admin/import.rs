//! Creates or raises a pool from another cluster's export.
//!
//! Every value that the source has reserved is below the exported `next`, and every value that it will reserve is in
//! the exported shard. So a target that starts at `next`, in another shard, cannot meet it. The clusters that came
//! before the source are known only by its lineage, so their machine IDs and shards stay out of bounds.

use super::{Admin, AdminError, Export, Report, objects_of, until_settled};
use crate::pool::{CounterStore, Pool, PoolFile};
use crate::record::{Address, Frozen, Lease, Lineage, PoolRecord, Record, Reply};
use crate::store::Store;

/// An export on its way into one pool.
pub(super) struct Source<'a> {
    export: &'a Export,
    is_retired: bool,
    /// The target's, once it has imported this.
    lineage: Lineage,
    /// The target has imported this export before, or a later one.
    is_replayed: bool,
}

impl<S: Store> Admin<'_, S> {
    /// `own` gives the target's machine IDs and shard, unless it has them already. `source_retired` is the operator's
    /// word that no sidecar will run at the source again, which frees its machine IDs.
    pub async fn import(&self, export: &Export, own: &PoolFile, source_retired: bool) -> Result<Report, AdminError> {
        until_settled(async || {
            let stored = self.find_pool().await?;
            let previous = stored.as_ref().map(|(record, _)| &**record);
            let mut inherited = PoolFile::from(&export.record.pool);
            inherited.0.retain(|key, _| previous.is_none() || key == "generators");
            let resolved = own.over(&inherited).resolve(previous.map(|record| &record.pool), (self.clock)().wall)?;
            let source = Source::new(export, source_retired, previous);
            source.check_apart(&resolved.pool)?;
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

    /// Raises the target's counters and Leases to the source's, before the record lists them.
    pub(super) async fn inherit(&self, source: &Source<'_>, record: &mut PoolRecord) -> Result<(), AdminError> {
        let export = source.export;
        record.lineage = source.lineage.clone();
        // A quarantine here must also outlast what the source reserved.
        record.longest_lease = record.longest_lease.max(export.record.longest_lease);
        record.largest_skew = record.largest_skew.max(export.record.largest_skew);
        for address in objects_of(&record.pool) {
            match &address {
                Address::Lease(machine) if export.record.pool.machine_ids.contains(*machine) => {
                    self.revise(&address, |found| match found {
                        Some(Record::Lease(Lease { holder: None, ceiling: Some(ceiling) })) => {
                            Ok(Some(Record::Lease(Lease::unheld(ceiling.max(export.ceiling)))))
                        }
                        _ => Ok(None),
                    })
                    .await?;
                }
                Address::Counter(name, store) => {
                    let Some(exported) = export.counters.get(name) else { continue };
                    exported.next.iter().for_each(|(lane, next)| record.raise_floor(name, *lane, *next));
                    self.revise(&address, |found| {
                        let Some(Record::Counter(Some(mut counter))) = found else { return Ok(None) };
                        // It is coming back, or it is the source's own counter in a shared Redis.
                        let is_handed_over =
                            !source.is_replayed || (*store == CounterStore::Redis && counter.next == exported.next);
                        counter.frozen.take_if(|why| *why == Frozen::Exported && is_handed_over);
                        counter.close(exported.closed);
                        exported.next.iter().for_each(|(lane, next)| counter.raise(*lane, *next));

                        Ok(Some(Record::Counter(Some(counter))))
                    })
                    .await?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl<'a> Source<'a> {
    fn new(export: &'a Export, is_retired: bool, target: Option<&PoolRecord>) -> Self {
        let PoolRecord { pool, lineage: theirs, .. } = &*export.record;
        let ours = target.map(|record| record.lineage.clone()).unwrap_or_default();
        // On a move back, the source's lineage names the target itself.
        let own = target.map(|record| &record.pool);
        let machine_ids = (ours.machine_ids.iter().chain(theirs.machine_ids.iter()).chain(pool.machine_ids.iter()))
            .filter(|machine| !(is_retired && pool.machine_ids.contains(*machine)))
            .filter(|machine| !own.is_some_and(|own| own.machine_ids.contains(*machine)));
        let is_counting = export.counting().next().is_some();
        let shards = (ours.shards.iter().chain(&theirs.shards).chain([&pool.shard]).copied())
            .filter(|shard| is_counting || *shard != pool.shard)
            .filter(|shard| !own.is_some_and(|own| own.shard.is_within(*shard)));
        let lineage = Lineage {
            machine_ids: machine_ids.collect(),
            shards: shards.collect(),
            moves: ours.moves.max(theirs.moves + 1),
        };
        Self { export, is_retired, lineage, is_replayed: theirs.moves < ours.moves }
    }

    /// Whether an object that looks used is the source's own in a shared Redis, or was raised by an interrupted import.
    pub fn explains(&self, address: &Address, reply: &Reply) -> bool {
        match (address, &reply.found) {
            (Address::Counter(name, CounterStore::Redis), _) => self.export.counters.contains_key(name),
            (_, Some((Record::Lease(lease), _))) => *lease == Lease::unheld(self.export.ceiling),
            _ => false,
        }
    }

    fn check_apart(&self, target: &Pool) -> Result<(), AdminError> {
        let source = &self.export.record.pool;
        let mut problems = source.unsafe_generator_changes(target);
        let shared = target.machine_ids.intersection(&source.machine_ids);
        problems.0.extend(match (shared.is_empty(), self.is_retired, self.export.holders) {
            (true, ..) | (_, true, 0) => self.lineage.check_machine_ids(target).err(),
            (_, false, _) => Some(format!(
                "machine_ids: the source still uses {shared}; give others in --config, or stop it for good and pass --source-retired"
            )),
            (_, true, held) => Some(format!("machine_ids: {held} were held at the export; stop the source's sidecars and export again")),
        });
        let counting = self.export.counting().find(|(_, counter)| counter.shard.overlaps(target.shard));
        let earlier = self.lineage.shards.iter().find(|shard| shard.overlaps(target.shard));
        problems.0.extend(match (counting, earlier) {
            (Some((name, counter)), _) => Some(format!(
                "shard: the source still counts {name} in {}, which overlaps {}; export with --freeze, or apply 0/2 \
                 there, export again and give 1/2 in --config",
                counter.shard, target.shard
            )),
            (None, Some(shard)) => Some(format!(
                "shard: an earlier cluster counts in {shard}, which overlaps {}; import that cluster's `export --freeze` \
                 at the source first, or split the source's own shard",
                target.shard
            )),
            (None, None) => None,
        });
        if problems.0.is_empty() {
            return Ok(());
        }
        Err(AdminError::Unsafe(format!("this import could repeat the source's IDs:{problems}")))
    }
}
