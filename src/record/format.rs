//! From a record to its fields and back, and which formats this version reads.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::fields::{self, Fields};
use super::upgrade::is_of_lineage;
use super::{Address, Counter, Mark, PoolRecord, Record, Version};
use crate::id::key::PoolKey;

/// What this build writes, and the newest that it reads. It rises only when an older writer would do harm, since an
/// older sidecar then refuses the record.
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    format: Option<u32>,
}

impl Record {
    /// The fields that replace the state `expected`.
    pub fn to_fields_over(&self, expected: Option<&Version>) -> Fields {
        let mut fields = expected.map(|version| version.unknown_fields.clone()).unwrap_or_default();
        fields.extend(self.to_fields());
        fields
    }

    /// Those of the fields that it was read from which a later version added.
    pub fn unknown_among(&self, fields: &Fields) -> Fields {
        let (known, mut unknown) = (self.to_fields(), fields.clone());
        unknown.retain(|name, _| !(known.contains_key(name) || matches!(self, Self::Pool(_)) && is_of_lineage(name)));
        unknown
    }

    pub fn to_fields(&self) -> Fields {
        let mut fields = match self {
            Self::Pool(record) => record.to_fields(),
            Self::Request(nonce) => Fields::from([("request".into(), nonce.clone())]),
            Self::Key(key) => Fields::from([("key".into(), hex::encode(key.0))]),
            Self::Lease(lease) => fields::write(lease),
            Self::Pulse(pulse) => fields::write(pulse),
            Self::Counter(counter) => fields::write(counter),
            Self::Mark(mark) => fields::write(mark),
        };
        fields.extend(fields::write(&Header { format: Some(FORMAT) }));
        fields
    }

    /// The error never holds a field's value, which may be the key.
    pub fn from_fields(address: &Address, fields: &Fields) -> Result<Self, String> {
        check_format(fields::read::<Header>(fields)?.format.unwrap_or(FORMAT), FORMAT)?;
        Ok(match address {
            Address::Pool => match fields.get("request").filter(|_| !fields.contains_key("key_fingerprint")) {
                Some(nonce) => Self::Request(nonce.clone()),
                None => Self::Pool(Rc::new(PoolRecord::from_fields(fields)?)),
            },
            Address::Key => {
                let key = fields.get("key").and_then(|key| PoolKey::parse(key.as_bytes()));
                Self::Key(key.ok_or("its `key` must be 32 bytes, or 64 hex digits")?)
            }
            Address::Lease(_) => Self::Lease(fields::read(fields)?),
            Address::Pulse => Self::Pulse(fields::read(fields)?),
            Address::Counter(..) if !fields.contains_key("shard") => Self::Counter(None),
            Address::Counter(..) => {
                Self::Counter(Some(Counter { usage: fields::read(fields)?, ..fields::read(fields)? }))
            }
            Address::Mark(_) => Self::Mark(Mark { seen: fields::read(fields)?, ..fields::read(fields)? }),
        })
    }
}

pub fn check_format(format: u32, newest: u32) -> Result<(), String> {
    if format > newest {
        return Err(format!(
            "it has format {format}, which is newer than this sideflake's {newest}; upgrade sideflake"
        ));
    }
    Ok(())
}
