//! An export: the records of a pool in one document. With a grant it is for one target, and without it is a backup.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::stored_as::is_default;
use super::{Address, Counter, Fields, PoolRecord, Record, Request, check_format};
use crate::id::key::PoolKey;
use crate::pool::{Name, Share};
use crate::time::UnixMs;

/// It rises only where an older `import` would do harm. That would take the export of a copy for a current one, and a
/// grant whatever its token.
const FORMAT: u32 = 1;
const COPY_FORMAT: u32 = 2;
const GRANT_FORMAT: u32 = 3;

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
    /// It is no newer than the backup that its pool came from.
    pub is_copy: bool,
    /// What `record` gave to its token is the target's to take.
    pub request: Option<Request>,
    /// What a later version stored in the record and the counters, for such a version to import.
    pub unknown_fields: BTreeMap<Address, Fields>,
}

#[derive(Serialize, Deserialize)]
struct Document {
    sideflake_export: u32,
    record: Fields,
    key: Fields,
    counters: BTreeMap<String, Fields>,
    ceiling_ms: UnixMs,
    holders: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    time_ms: Option<UnixMs>,
    #[serde(default, skip_serializing_if = "is_default")]
    copy: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    request: Option<Request>,
}

fn format_of(is_copy: bool, request: Option<&Request>) -> u32 {
    match request {
        Some(_) => GRANT_FORMAT,
        None if is_copy => COPY_FORMAT,
        None => FORMAT,
    }
}

fn counters_of(record: &PoolRecord) -> impl Iterator<Item = (&Name, Address)> {
    record.pool.counters().map(|(name, store)| (name, Address::Counter(name.clone(), store)))
}

impl Export {
    pub fn granted(&self) -> Share {
        let grant = self.request.as_ref().and_then(|request| self.record.ownership.grants.get(&request.token));
        grant.map(|grant| grant.share.clone()).unwrap_or_default()
    }

    /// Whether the source may have counted in the granted shards under names that it has forgotten.
    pub fn may_lack_generators(&self) -> bool {
        self.record.may_lack_generators && self.granted().has_shards()
    }

    pub fn to_json(&self) -> String {
        let fields = |address: &Address, record: Record| {
            let mut fields = self.unknown_fields.get(address).cloned().unwrap_or_default();
            fields.extend(record.to_fields());
            fields
        };
        let counters = counters_of(&self.record).filter_map(|(name, address)| {
            Some((name.to_string(), fields(&address, Record::Counter(Some(self.counters.get(name)?.clone())))))
        });
        let document = Document {
            sideflake_export: format_of(self.is_copy, self.request.as_ref()),
            time_ms: self.time,
            copy: self.is_copy,
            record: fields(&Address::Pool, Record::Pool(Rc::clone(&self.record))),
            key: Record::Key(self.key.clone()).to_fields(),
            counters: counters.collect(),
            ceiling_ms: self.ceiling,
            holders: self.holders,
            request: self.request.clone(),
        };
        serde_json::to_string_pretty(&document).expect("text and numbers always serialise")
    }

    /// The error never quotes the text.
    pub fn from_json(text: &str) -> Result<Self, String> {
        let document: Document = serde_json::from_str(text).map_err(|error| {
            format!("it is not a whole `sideflake export` (line {}, column {})", error.line(), error.column())
        })?;
        check_format(document.sideflake_export, format_of(document.copy, document.request.as_ref()))?;
        let mut unknown_fields = BTreeMap::new();
        let mut read = |address: &Address, fields| {
            let record = Record::from_fields(address, fields)?;
            unknown_fields.insert(address.clone(), record.unknown_among(fields));
            Ok::<_, String>(record)
        };
        let parts = (read(&Address::Pool, &document.record)?, read(&Address::Key, &document.key)?);
        let (Record::Pool(record), Record::Key(key)) = parts else { return Err("it holds no pool".into()) };
        let mut counters = BTreeMap::new();
        for (name, address) in counters_of(&record) {
            match document.counters.get(name.as_str()).map(|fields| read(&address, fields)).transpose()? {
                Some(Record::Counter(Some(counter))) if counter.is_whole(&record.pool.generators[name].kind) => {
                    counters.insert(name.clone(), counter)
                }
                _ => return Err(format!("it lacks the counter of {name}")),
            };
        }
        let Document { ceiling_ms: ceiling, holders, time_ms: time, copy: is_copy, request, .. } = document;
        let key = record.check_key(Some(key))?;
        Ok(Self { record, key, counters, ceiling, holders, time, is_copy, request, unknown_fields })
    }
}
