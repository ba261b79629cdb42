//! Takes what another cluster needs in order to carry on a pool.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{Admin, AdminError, objects_of};
use crate::id::key::PoolKey;
use crate::pool::Name;
use crate::record::{Address, Counter, FORMAT, Fields, Frozen, LeaseState, PoolRecord, Record};
use crate::store::Store;
use crate::time::UnixMs;

/// It holds the key, so it is a secret.
#[derive(Clone, Debug)]
pub struct Export {
    pub record: Rc<PoolRecord>,
    pub key: PoolKey,
    pub counters: BTreeMap<Name, Counter>,
    /// The highest ceiling of any Lease, and how many had a live holder.
    pub ceiling: UnixMs,
    pub holders: usize,
}

impl<S: Store> Admin<'_, S> {
    /// With `freeze`, the source reserves no more blocks. Kinds that are unique by check go on, as both clusters share their Redis.
    pub async fn export(&self, freeze: bool) -> Result<Export, AdminError> {
        let status = self.status().await?;
        let (key, record) = (self.key(&status.record).await?, status.record);
        let mut counters = BTreeMap::new();
        // Nothing is frozen until all counters are known to be sound.
        for (name, counter) in status.counters {
            counters.insert(name.clone(), exportable(&name, counter?)?);
        }
        for (name, counter) in &mut counters {
            if let Some(blocks) = record.pool.generators[name].kind.blocks().filter(|_| freeze) {
                let frozen = |found| {
                    let stored = if let Some(Record::Counter(counter)) = found { counter } else { None };
                    Ok(Some(Record::Counter(Some(Counter {
                        frozen: Some(Frozen::Exported),
                        ..exportable(name, stored)?
                    }))))
                };
                let reply = self.revise(&Address::Counter(name.clone(), blocks.store), frozen).await?;
                *counter = exportable(name, reply.counter().map(|(counter, _)| counter))?;
            }
            if counter.shard.is_within(record.pool.shard) {
                counter.shard = record.pool.shard;
            }
        }
        let unknown = record.quarantine(status.store_time).ceiling;
        let leases = status.leases.iter().map(|(_, lease)| lease.clone().unwrap_or_default());
        let ceiling = leases.clone().filter_map(|lease| lease.ceiling.or(unknown)).max().unwrap_or_default();
        let holders = leases.filter(|lease| lease.state_at(status.store_time) == LeaseState::Held).count();
        Ok(Export { record, key, counters, ceiling, holders })
    }
}

fn exportable(name: &Name, counter: Option<Counter>) -> Result<Counter, AdminError> {
    counter.filter(|counter| counter.frozen != Some(Frozen::Lowered)).ok_or_else(|| {
        AdminError::Unsafe(format!(
            "the counter of {name} is lost or went back; mend it with `sideflake advance {name}` first"
        ))
    })
}

#[derive(Serialize, Deserialize)]
struct Document {
    sideflake_export: u32,
    record: Fields,
    key: Fields,
    counters: BTreeMap<String, Fields>,
    ceiling_ms: i64,
    holders: usize,
}

impl Export {
    /// The counters that the source still reserves blocks from.
    pub(super) fn counting(&self) -> impl Iterator<Item = (&Name, &Counter)> {
        let generators = &self.record.pool.generators;
        self.counters
            .iter()
            .filter(|(name, counter)| counter.frozen.is_none() && generators[*name].kind.blocks().is_some())
    }

    pub fn to_json(&self) -> String {
        let counter_fields =
            |(name, counter): (&Name, &Counter)| (name.to_string(), Record::Counter(Some(counter.clone())).to_fields());
        let document = Document {
            sideflake_export: FORMAT,
            record: Record::Pool(Rc::clone(&self.record)).to_fields(),
            key: Record::Key(self.key.clone()).to_fields(),
            counters: self.counters.iter().map(counter_fields).collect(),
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
        if document.sideflake_export > FORMAT {
            return Err(format!(
                "it has format {}, which is newer than this sideflake's {FORMAT}; upgrade sideflake",
                document.sideflake_export
            ));
        }
        let parts = (
            Record::from_fields(&Address::Pool, &document.record)?,
            Record::from_fields(&Address::Key, &document.key)?,
        );
        let (Record::Pool(record), Record::Key(key)) = parts else {
            unreachable!("an address decides its record's type")
        };
        let mut counters = BTreeMap::new();
        for address in objects_of(&record.pool) {
            let Address::Counter(name, _) = &address else { continue };
            let found =
                document.counters.get(name.as_str()).map(|fields| Record::from_fields(&address, fields)).transpose()?;
            match found {
                Some(Record::Counter(Some(counter))) if counter.is_whole(&record.pool.generators[name].kind) => {
                    counters.insert(name.clone(), counter)
                }
                _ => return Err(format!("it lacks the counter of {name}")),
            };
        }
        let key = record.check_key(Some(key))?;
        Ok(Self { record, key, counters, ceiling: UnixMs(document.ceiling_ms), holders: document.holders })
    }
}
