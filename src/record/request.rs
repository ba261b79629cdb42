//! What a target asks of a source, as `import --request` prints it. It holds no secret.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Fields, PoolRecord, Version, check_format};
use crate::pool::PoolFile;
use crate::time::UnixMs;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub sideflake_request: u32,
    pub token: String,
    /// In words.
    pub target: String,
    pub asked_ms: UnixMs,
    /// The target's own pool file.
    pub settings: PoolFile,
    /// The operator's word that no sidecar will run at the source again.
    pub source_retired: bool,
    /// What the target has already, so that the source can try the import out before it gives anything.
    pub key_fingerprint: Option<String>,
    pub record: Option<Fields>,
}

impl Request {
    pub const FORMAT: u32 = 1;

    /// A copy of the record that holds `nonce` has another token, and a record that somebody else wrote has none.
    pub fn token_of(nonce: &str, version: &Version) -> Option<String> {
        let digest = Sha256::new().chain_update(&*version.incarnation).chain_update("/").chain_update(nonce).finalize();
        (!version.is_foreign).then(|| hex::encode(&digest[..12]))
    }

    pub fn target_record(&self) -> Result<Option<PoolRecord>, String> {
        self.record.as_ref().map(PoolRecord::from_fields).transpose()
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("text and numbers always serialise")
    }

    /// The error never quotes the text, which may be an export.
    pub fn from_json(text: &str) -> Result<Self, String> {
        let request: Self = serde_json::from_str(text).map_err(|error| {
            format!("it is not a whole `sideflake import --request` (line {}, column {})", error.line(), error.column())
        })?;
        check_format(request.sideflake_request, Self::FORMAT)?;
        request.target_record().map_err(|problem| format!("the target's record: {problem}"))?;
        Ok(request)
    }
}
