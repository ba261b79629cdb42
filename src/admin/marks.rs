//! The commands' part in the high-water marks of Redis generators. Sidecars raise a mark, but may not create one.

use std::collections::BTreeMap;

use super::{Admin, AdminError};
use crate::pool::{CounterStore, Name, Pool};
use crate::record::{Address, Counter, Lane, Mark, Record, StoreError};
use crate::store::Store;

impl<S: Store> Admin<'_, S> {
    /// Creates the marks that are missing, and gives warnings.
    pub(super) async fn start_marks(&self, pool: &Pool) -> Result<Vec<String>, AdminError> {
        let mut warnings = Vec::new();
        for name in in_redis(pool) {
            let address = Address::Mark(name.clone());
            match self.revise(&address, |found| Ok(found.or(Some(Record::Mark(Mark::default()))))).await {
                Err(AdminError::Store(StoreError::Forbidden(reason))) => {
                    warnings.push(format!("generators.{name}: its high-water mark is out of reach: {reason}"));
                }
                outcome => drop(outcome?),
            }
        }
        Ok(warnings)
    }

    /// Raises the `targets` of an advance where a counter in Redis is lost or below its mark, which would freeze it again.
    pub(super) async fn pass_mark(
        &self,
        address: &Address,
        counter: Option<&Counter>,
        targets: &mut BTreeMap<Lane, u64>,
    ) -> Result<(), StoreError> {
        let Address::Counter(name, CounterStore::Redis) = address else { return Ok(()) };
        let Some((mark, _)) = self.read(&Address::Mark(name.clone())).await?.mark() else { return Ok(()) };
        for (lane, reached) in counter.map_or(mark.reached.clone(), |counter| mark.shortfalls(counter).collect()) {
            let target = targets.entry(lane).or_default();
            *target = reached.max(*target);
        }
        Ok(())
    }
}

pub(super) fn in_redis(pool: &Pool) -> impl Iterator<Item = &Name> {
    let generators = pool.generators.iter();
    generators.filter(|(_, each)| each.kind.counter_store() == Some(CounterStore::Redis)).map(|(name, _)| name)
}
