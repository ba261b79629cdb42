//! The pool's key in a file, as a mounted Secret gives it. The sidecar's account then needs no right to read Secrets.

use std::io::{self, ErrorKind, Read};
use std::path::PathBuf;

use crate::clock;
use crate::id::key::PoolKey;
use crate::record::{Outcome, Record, Reply, StoreError, Version};

/// Far more than a key takes, and a bound on what a wrong path can cost.
const MAX_BYTES: u64 = 1024;

pub struct KeyFile(pub PathBuf);

impl KeyFile {
    /// Opens the file anew each time, because the kubelet fills it in when a missing Secret comes back.
    pub(super) fn read(&self) -> Outcome {
        let unusable =
            |cause: &str| StoreError::Unusable(format!("cannot use the key file {}: {cause}", self.0.display()));
        let key = match self.bytes() {
            Ok(bytes) => {
                Some(PoolKey::parse(&bytes).ok_or_else(|| unusable("it must hold 32 bytes, or 64 hex digits"))?)
            }
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(unusable(&error.to_string())),
        };
        let found = key.map(|key| {
            let version =
                Version { incarnation: "file".into(), revision: key.fingerprint().into(), ..Version::default() };
            (Record::Key(key), version)
        });
        Ok(Reply::new(found, clock::wall()))
    }

    fn bytes(&self) -> io::Result<Vec<u8>> {
        // Opening a pipe would block the sidecar's only thread.
        if !self.0.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut bytes = Vec::new();
        std::fs::File::open(&self.0)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}
