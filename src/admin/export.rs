//! Takes what another cluster needs in order to carry on a pool.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::silence::PulseReading;
use super::{Admin, AdminError, objects_of, until_settled};
use crate::id::key::PoolKey;
use crate::pool::Name;
use crate::record::{Address, Counter, Fields, Frozen, LeaseState, PoolRecord, Record, Reply, check_format};
use crate::reserve::{Skip, ways_on};
use crate::store::Store;
use crate::time::UnixMs;

/// It rises only when an older `import` would do harm.
const FORMAT: u32 = 1;
/// An older `import` would take the export of a copy for a current one.
const COPY_FORMAT: u32 = 2;

/// It holds the key, so it is a secret.
#[derive(Clone, Debug)]
pub struct Export {
    pub record: Rc<PoolRecord>,
    pub key: PoolKey,
    pub counters: BTreeMap<Name, Counter>,
    /// The highest ceiling of any Lease, and how many had a live holder.
    pub ceiling: UnixMs,
    pub holders: usize,
    /// By the store's clock.
    pub time: Option<UnixMs>,
    /// It is no newer than the backup that its pool came from, and only `recover` takes it.
    pub is_copy: bool,
    /// What a later version stored in the record and the counters, for such a version to import.
    unknown_fields: BTreeMap<Address, Fields>,
}

impl<S: Store> Admin<'_, S> {
    /// With `freeze`, the source reserves no more blocks. Kinds that are unique by check go on, as both clusters share their Redis.
    pub async fn export(&self, freeze: bool) -> Result<Export, AdminError> {
        if freeze {
            until_settled(async || self.freeze().await).await?;
        }
        self.read_export().await
    }

    /// The record goes first. So an account that may write only counters freezes nothing, and an `apply` that adds a
    /// counter meanwhile loses its swap, and starts again from a frozen pool.
    async fn freeze(&self) -> Result<(), AdminError> {
        let stored = self.find_pool().await?;
        self.check_original(&stored).await?;
        let (stored, version) = stored.ok_or(AdminError::NoPool)?;
        if let Some(reason) = stored.unknown_generators.values().next() {
            return Err(AdminError::Unsafe(format!("nothing was frozen, because {reason}")));
        }
        // Nothing is frozen unless it can be exported.
        self.read_export().await?;
        let mut record = PoolRecord::clone(&stored);
        record.hand_over();
        self.swap(&Address::Pool, Some(version), Record::Pool(Rc::new(record))).await?;
        let pulse = self.read_pulse(stored.pool.restores).await?;
        for (name, generator) in &stored.pool.generators {
            let Some(blocks) = generator.kind.blocks() else { continue };
            self.revise(&Address::Counter(name.clone(), blocks.store), |found| {
                let mut counter =
                    exportable(name, if let Some(Record::Counter(counter)) = found { counter } else { None })?;
                // No sidecar will skip it any more.
                if let Some(pulse) = pulse.as_ref().filter(|_| counter.frozen.is_none()) {
                    skip_for_export(pulse, &stored, name, &mut counter)?;
                }
                Ok(Some(Record::Counter(Some(Counter { frozen: Some(Frozen::Exported), ..counter }))))
            })
            .await?;
        }
        Ok(())
    }

    async fn read_export(&self) -> Result<Export, AdminError> {
        let reply = self.read(&Address::Pool).await?;
        let store_time = reply.time;
        let stored = reply.pool();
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
            unknown_fields: BTreeMap::from([(Address::Pool, version.unknown_fields)]),
        };
        for (address, mut reply) in self.read_all(&objects_of(&record.pool)).await? {
            if let Address::Counter(name, _) = &address {
                if is_copy {
                    reply = self.read_as_stored(&address).await?;
                }
                export.add_counter(name, &address, reply)?;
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
        let pulse = self.read_pulse(record.pool.restores).await?.filter(|_| !is_copy);
        pulse.iter().try_for_each(|pulse| export.allow_for_silence(pulse))?;
        Ok(export)
    }
}

fn exportable(name: &Name, counter: Option<Counter>) -> Result<Counter, AdminError> {
    counter.filter(|counter| !counter.awaits_advance()).ok_or_else(|| {
        AdminError::Unsafe(format!(
            "the counter of {name} is lost or frozen; mend it with `sideflake advance {name}` first"
        ))
    })
}

fn skip_for_export(
    pulse: &PulseReading,
    record: &PoolRecord,
    name: &Name,
    counter: &mut Counter,
) -> Result<(), AdminError> {
    let Some(Skip { values: Err(cause), .. }) = pulse.skip(record, name, counter) else { return Ok(()) };
    let first = if pulse.silent_for().is_some() { "Start the pulse pod, and wait until it is ready. " } else { "" };
    Err(AdminError::Unsafe(format!(
        "the pulse was silent, as after a restore, and {cause}. {first}{}. Then export again",
        ways_on(name)
    )))
}

#[derive(Serialize, Deserialize)]
struct Document {
    sideflake_export: u32,
    record: Fields,
    key: Fields,
    counters: BTreeMap<String, Fields>,
    ceiling_ms: i64,
    holders: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    time_ms: Option<i64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    copy: bool,
}

impl Export {
    /// The counters that the source still reserves blocks from.
    pub(super) fn counting(&self) -> impl Iterator<Item = (&Name, &Counter)> {
        let generators = &self.record.pool.generators;
        self.counters
            .iter()
            .filter(|(name, counter)| counter.frozen.is_none() && generators[*name].kind.blocks().is_some())
    }

    /// Whether the source may count in its shard, with the generators that it has or with later ones. In an export by
    /// 0.1.0 only the counters show a freeze.
    pub(super) fn keeps_shard(&self) -> bool {
        let is_frozen = self.record.is_handed_over || self.counters.values().any(|counter| counter.frozen.is_some());
        !is_frozen || self.counting().next().is_some()
    }

    fn add_counter(&mut self, name: &Name, address: &Address, reply: Reply) -> Result<(), AdminError> {
        let pool = &self.record.pool;
        let (counter, version) = reply.counter().unzip();
        let mut counter = exportable(name, counter.filter(|counter| counter.is_whole(&pool.generators[name].kind)))?;
        // An `apply` may have refined this counter and not yet the others.
        if counter.shard.is_within(pool.shard) {
            counter.shard = pool.shard;
        }
        self.counters.insert(name.clone(), counter);
        self.unknown_fields.extend(version.map(|version| (address.clone(), version.unknown_fields)));
        Ok(())
    }

    /// Goes past all that a restore may have made the store forget, as the source's own sidecars would.
    fn allow_for_silence(&mut self, pulse: &PulseReading) -> Result<(), AdminError> {
        // One wrong date from the store can leave a doubt far in the future, which would bar the target's machine IDs.
        let doubted = pulse.doubts().last.map(|time| time.min(pulse.latest_time()));
        self.ceiling =
            self.ceiling.max(doubted.and_then(|time| self.record.quarantine(time).ceiling).unwrap_or_default());
        for (name, counter) in self.counters.iter_mut().filter(|(_, counter)| counter.frozen.is_none()) {
            skip_for_export(pulse, &self.record, name, counter)?;
        }
        Ok(())
    }

    pub fn to_json(&self) -> String {
        let fields = |address: &Address, record: Record| {
            let mut fields = self.unknown_fields.get(address).cloned().unwrap_or_default();
            fields.extend(record.to_fields());
            fields
        };
        let counters = objects_of(&self.record.pool).into_iter().filter_map(|address| {
            let Address::Counter(name, _) = &address else { return None };
            Some((name.to_string(), fields(&address, Record::Counter(Some(self.counters.get(name)?.clone())))))
        });
        let document = Document {
            sideflake_export: if self.is_copy { COPY_FORMAT } else { FORMAT },
            time_ms: self.time.map(|time| time.0),
            copy: self.is_copy,
            record: fields(&Address::Pool, Record::Pool(Rc::clone(&self.record))),
            key: Record::Key(self.key.clone()).to_fields(),
            counters: counters.collect(),
            ceiling_ms: self.ceiling.0,
            holders: self.holders,
        };
        serde_json::to_string_pretty(&document).expect("text and numbers always serialise")
    }

    /// The error never quotes the text.
    pub fn from_json(text: &str) -> Result<Self, String> {
        let document: Document = serde_json::from_str(text).map_err(|error| {
            format!("it is not a whole `sideflake export` (line {}, column {})", error.line(), error.column())
        })?;
        check_format(document.sideflake_export, if document.copy { COPY_FORMAT } else { FORMAT })?;
        let mut unknown_fields = BTreeMap::new();
        let mut read = |address: &Address, fields| {
            let record = Record::from_fields(address, fields)?;
            unknown_fields.insert(address.clone(), record.unknown_among(fields));
            Ok::<_, String>(record)
        };
        let parts = (read(&Address::Pool, &document.record)?, read(&Address::Key, &document.key)?);
        let (Record::Pool(record), Record::Key(key)) = parts else {
            unreachable!("an address decides its record's type")
        };
        let mut counters = BTreeMap::new();
        for address in objects_of(&record.pool) {
            let Address::Counter(name, _) = &address else { continue };
            match document.counters.get(name.as_str()).map(|fields| read(&address, fields)).transpose()? {
                Some(Record::Counter(Some(counter))) if counter.is_whole(&record.pool.generators[name].kind) => {
                    counters.insert(name.clone(), counter)
                }
                _ => return Err(format!("it lacks the counter of {name}")),
            };
        }
        let (key, ceiling) = (record.check_key(Some(key))?, UnixMs(document.ceiling_ms));
        let (time, is_copy) = (document.time_ms.map(UnixMs), document.copy);
        Ok(Self { record, key, counters, ceiling, holders: document.holders, time, is_copy, unknown_fields })
    }
}
