//! Reads one stored generator.

use super::{Admin, AdminError, Result};
use crate::id::code::Coder;
use crate::pool::{GeneratorSpec, Name};
use crate::record::PoolRecord;
use crate::store::Store;

impl<S: Store> Admin<'_, S> {
    /// The key is read only for a coder.
    pub async fn definition(&self, name: &Name, needs_coder: bool) -> Result<(GeneratorSpec, Option<Coder>)> {
        let record = self.pool().await?;
        let spec = stored_generator(&record, name)?;
        let coder = if needs_coder { self.coder(&record, name, spec).await? } else { None };
        Ok((spec.clone(), coder))
    }

    pub(super) async fn coder(&self, record: &PoolRecord, name: &Name, spec: &GeneratorSpec) -> Result<Option<Coder>> {
        Ok(if spec.kind.needs_key() { spec.kind.coder(&self.key(record).await?, name.as_str()) } else { None })
    }
}

pub(super) fn stored_generator<'a>(record: &'a PoolRecord, name: &Name) -> Result<&'a GeneratorSpec> {
    match record.unknown_generators.get(name) {
        Some(reason) => Err(AdminError::Unsafe(reason.clone())),
        None => record.pool.generator(name).map_err(AdminError::Invalid),
    }
}
