//! The stored form of every record: text fields, as a ConfigMap holds them. Stored pools depend on every name here.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::rc::Rc;
use std::str::FromStr;
use std::time::Duration;

use super::{Address, Counter, Frozen, Lane, Lease, Lineage, PoolRecord, Record};
use crate::id::key::PoolKey;
use crate::id::number::COUNTER_SPACE;
use crate::pool::{PoolFile, Shard};
use crate::time::UnixMs;

/// The format version that this build writes, and the newest that it reads.
pub const FORMAT: u32 = 1;

pub type Fields = BTreeMap<String, String>;

impl Record {
    pub fn to_fields(&self) -> Fields {
        let mut fields = Fields::new();
        let mut set = |key: &str, value: &dyn Display| drop(fields.insert(key.into(), value.to_string()));
        set("format", &FORMAT);
        match self {
            Self::Pool(record) => {
                set("pool", &format_args!("{:#}", serde_json::Value::Object(PoolFile::from(&record.pool).0)));
                set("longest_lease_ms", &record.longest_lease.as_millis());
                set("largest_skew_ms", &record.largest_skew.as_millis());
                set("key_fingerprint", &record.key_fingerprint);
                let Lineage { machine_ids, shards, moves } = &record.lineage;
                if !machine_ids.is_empty() {
                    set("machine_ids_elsewhere", machine_ids);
                }
                if !shards.is_empty() {
                    set("shards_elsewhere", &shards.iter().map(Shard::to_string).collect::<Vec<_>>().join(","));
                }
                if record.is_handed_over {
                    set("frozen", &Frozen::Exported.as_str());
                }
                if *moves > 0 {
                    set("moves", moves);
                }
                for ((generator, lane), floor) in &record.floors {
                    set(&lane_key(&format!("floor.{generator}"), *lane), floor);
                }
            }
            Self::Key(key) => set("key", &hex::encode(key.0)),
            Self::Lease(lease) => {
                lease.holder.iter().for_each(|holder| set("holder", holder));
                lease.ceiling.iter().for_each(|ceiling| set("ceiling", &ceiling.0));
            }
            Self::Counter(None) => {}
            Self::Counter(Some(counter)) => {
                set("shard", &counter.shard);
                set("used", &counter.used);
                counter.next.iter().for_each(|(lane, next)| set(&lane_key("next", *lane), next));
                counter.closed.iter().for_each(|day| set("closed", day));
                counter.frozen.iter().for_each(|why| set("frozen", &why.as_str()));
            }
        }
        fields
    }

    /// The error never holds a field's value, which may be the key.
    pub fn from_fields(address: &Address, fields: &Fields) -> Result<Self, String> {
        if let Some(format) = optional::<u32>(fields, "format")?.filter(|format| *format > FORMAT) {
            return Err(format!(
                "it has format {format}, which is newer than this sideflake's {FORMAT}; upgrade sideflake"
            ));
        }
        Ok(match address {
            Address::Pool => Self::Pool(Rc::new(pool_record(fields)?)),
            Address::Key => {
                let key = fields.get("key").and_then(|key| PoolKey::parse(key.as_bytes()));
                Self::Key(key.ok_or("its `key` must be 32 bytes, or 64 hex digits")?)
            }
            Address::Lease(_) => Self::Lease(Lease {
                holder: fields.get("holder").filter(|holder| !holder.is_empty()).map(|holder| holder.as_str().into()),
                ceiling: optional(fields, "ceiling")?.map(UnixMs),
            }),
            Address::Counter(..) => Self::Counter(counter(fields)?),
        })
    }
}

fn pool_record(fields: &Fields) -> Result<PoolRecord, String> {
    let file = PoolFile(serde_json::from_str(&required::<String>(fields, "pool")?).map_err(|_| damaged("pool"))?);
    let pool =
        file.check().map_err(|problems| format!("this sideflake cannot use its settings; upgrade it:{problems}"))?;
    let mut floors = BTreeMap::new();
    for key in fields.keys() {
        if let Some((generator, lane)) = key.strip_prefix("floor.").map(split_lane).transpose()? {
            floors.insert((generator.parse()?, lane), value(fields, key)?);
        }
    }
    Ok(PoolRecord {
        pool,
        longest_lease: Duration::from_millis(required(fields, "longest_lease_ms")?),
        largest_skew: Duration::from_millis(required(fields, "largest_skew_ms")?),
        key_fingerprint: required(fields, "key_fingerprint")?,
        floors,
        lineage: lineage(fields)?,
        is_handed_over: fields.contains_key("frozen"),
    })
}

fn lineage(fields: &Fields) -> Result<Lineage, String> {
    let shards = fields.get("shards_elsewhere").into_iter().flat_map(|shards| shards.split(','));
    Ok(Lineage {
        machine_ids: optional(fields, "machine_ids_elsewhere")?.unwrap_or_default(),
        shards: shards.map(str::parse).collect::<Result<_, _>>().map_err(|_| damaged("shards_elsewhere"))?,
        moves: optional::<u32>(fields, "moves")?.unwrap_or(0).into(),
    })
}

fn counter(fields: &Fields) -> Result<Option<Counter>, String> {
    let Some(shard) = optional(fields, "shard")? else { return Ok(None) };
    let mut next = BTreeMap::new();
    for key in fields.keys().filter(|key| key.split('.').next() == Some("next")) {
        next.insert(split_lane(key)?.1, value(fields, key)?);
    }
    let frozen = fields.get("frozen").map(|why| if why == "exported" { Frozen::Exported } else { Frozen::Lowered });
    Ok(Some(Counter { next, shard, closed: optional(fields, "closed")?, frozen, used: required(fields, "used")? }))
}

fn lane_key(stem: &str, lane: Lane) -> String {
    lane.map_or_else(|| stem.to_owned(), |day| format!("{stem}.{day}"))
}

fn split_lane(key: &str) -> Result<(&str, Lane), String> {
    match key.split_once('.') {
        Some((stem, day)) => Ok((stem, Some(day.parse().map_err(|_| damaged(key))?))),
        None => Ok((key, None)),
    }
}

fn value(fields: &Fields, key: &str) -> Result<u64, String> {
    Some(required(fields, key)?).filter(|value| *value <= COUNTER_SPACE).ok_or_else(|| damaged(key))
}

fn required<T: FromStr>(fields: &Fields, key: &str) -> Result<T, String> {
    optional(fields, key)?.ok_or_else(|| damaged(key))
}

fn optional<T: FromStr>(fields: &Fields, key: &str) -> Result<Option<T>, String> {
    fields.get(key).map(|text| text.parse().map_err(|_| damaged(key))).transpose()
}

fn damaged(key: &str) -> String {
    format!("its field {key:?} is missing or damaged; follow the recovery steps in the manual for a lost record")
}
