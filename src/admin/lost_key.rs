//! Which key a recovered pool gets. Codes that two keys made collide by chance, so a new key ends the old generators.

use super::{Admin, AdminError, Export, Result};
use crate::id::key::PoolKey;
use crate::pool::Pool;
use crate::record::{Address, PoolRecord, Record, Version};
use crate::store::Store;

pub(super) struct KeyChoice {
    pub key: PoolKey,
    /// It is not the key that the pool had.
    pub is_new: bool,
    stored: Option<(PoolKey, Version)>,
}

impl<S: Store> Admin<'_, S> {
    /// Only the stored `record` can show that a stored key is not the pool's, and may be replaced.
    pub(super) async fn choose_key(
        &self,
        record: Option<&PoolRecord>,
        export: Option<&Export>,
        new_key: &PoolKey,
    ) -> Result<KeyChoice> {
        let stored = match self.read(&Address::Key).await?.found {
            Some((Record::Key(key), version)) => Some((key, version)),
            _ => None,
        };
        let fingerprint = record.map(|record| record.key_fingerprint.clone());
        let fingerprint = fingerprint.or(stored.as_ref().map(|(key, _)| key.fingerprint()));
        let is_the_pools = |key: &PoolKey| fingerprint.as_ref().is_none_or(|known| *known == key.fingerprint());
        let (key, is_new) = match (export, &stored) {
            (Some(export), _) if !is_the_pools(&export.key) => {
                return Err(AdminError::Unsafe(
                    "the export has another key than the stored pool, so it is another pool's. If the stored pool \
                     was created by mistake in place of a lost one, stop its sidecars, \
                     delete its record, key and counters, and run this again"
                        .into(),
                ));
            }
            (Some(export), _) => (export.key.clone(), false),
            (None, Some((key, _))) => (key.clone(), !is_the_pools(key)),
            (None, None) => (new_key.clone(), true),
        };
        Ok(KeyChoice { key, is_new, stored })
    }

    pub(super) async fn store_key(&self, choice: &KeyChoice) -> Result<()> {
        let (stored, version) = choice.stored.clone().unzip();
        if stored.as_ref() != Some(&choice.key) {
            self.swap(&Address::Key, version, Record::Key(choice.key.clone())).await?;
        }
        Ok(())
    }
}

impl KeyChoice {
    pub fn change(&self) -> Option<String> {
        let change = match &self.stored {
            _ if self.is_new => "key: a new one",
            None => "key: restored from the export",
            Some((stored, _)) if *stored != self.key => "key: restored from the export, in place of another",
            Some(_) => return None,
        };
        Some(change.into())
    }
}

/// Takes out the generators that may have made codes with the lost key, and bars what they could write. `known` is the
/// stored pool, if it is sure to list them all.
pub(super) fn give_up_codes(
    record: &mut PoolRecord,
    known: Option<&Pool>,
    is_allowed: bool,
    changes: &mut Vec<String>,
) -> Result<()> {
    let before = record.lost_codes.clone();
    for (name, generator) in record.pool.generators.clone() {
        let is_given_up = before.check(&record.lost_code_lengths, &name, &generator).is_err();
        if !is_given_up && known.is_some_and(|known| !known.generators.contains_key(&name)) {
            continue;
        }
        record.lost_codes.add(&name, &generator);
        if !generator.kind.needs_key() {
            continue;
        }
        if !is_given_up && !is_allowed {
            return Err(AdminError::Unsafe(format!(
                "the key that made the codes of {name} is not in the store; give an export of any age, which holds \
                     it. If there is none, --new-key ends {name} for good, and new codes need another length or prefix"
            )));
        }
        record.pool.generators.remove(&name);
        record.minimums.retain(|(generator, _), _| *generator != name);
        changes.push(format!("generators.{name}: removed with its key; take it out of the pool file"));
    }
    if record.pool.generators.is_empty() {
        return Err(AdminError::Invalid(
            "no generator would be left; the pool file (--config) must add one of another kind".into(),
        ));
    }
    Ok(())
}
