//! The commands' part in the high-water marks. Sidecars raise a mark, but may neither create one nor write over one
//! that somebody else wrote.

use std::collections::BTreeMap;

use super::{Admin, AdminError, Result, until_settled};
use crate::pool::{CounterStore, Name, Pool};
use crate::record::{Address, Amendment, Call, Counter, Lane, Mark, Record, Reply, StoreError};
use crate::store::Store;

impl<S: Store> Admin<'_, S> {
    /// Readies the generators in the external store: their number of replicas, the operator's word, and their marks.
    /// Gives warnings.
    pub(super) async fn start_marks(&self, pool: &Pool) -> Result<Vec<String>> {
        let (mut warnings, is_durable) = (Vec::new(), self.store.is_stated_durable());
        for name in pool.counters_in(CounterStore::External) {
            let address = Address::Counter(name.clone(), CounterStore::External);
            let confirmed = self.store.call(&Call::Amend(address.clone(), Amendment::CountReplicas)).await?;
            self.revise(&address, |found| match found {
                Some(Record::Counter(Some(counter))) => {
                    Ok(Some(Record::Counter(Some(Counter { is_durable, ..counter }))))
                }
                _ => Ok(None),
            })
            .await?;
            match self.raise_mark(name, confirmed).await {
                Ok(false) if self.find_pool().await?.is_some_and(|(record, _)| record.lists(&address)) => {
                    warnings.push(format!(
                        "generators.{name}: its high-water mark was missing or written by somebody else, and now says \
                         what Redis has. If Redis has lost writes, mend it with `sideflake advance {name}`"
                    ));
                }
                // The chart's Roles do not name a retired generator.
                Err(AdminError::Store(StoreError::Forbidden(reason)))
                    if is_durable || pool.generators[name].is_retired =>
                {
                    warnings.push(format!("generators.{name}: its high-water mark is out of reach: {reason}"));
                }
                outcome => drop(outcome?),
            }
        }
        Ok(warnings)
    }

    /// Raises the mark to what the external store has `confirmed`. Says whether there was one of our own.
    pub(super) async fn raise_mark(&self, name: &Name, confirmed: Reply) -> Result<bool> {
        let (address, seen) = (Address::Mark(name.clone()), confirmed.claims.clone().map(|claims| claims.seen));
        let counted = confirmed.counter().map(|(counter, _)| Mark::of_counter(&counter));
        let reached = Mark { seen: seen.unwrap_or_default(), ..counted.unwrap_or_default() };
        until_settled(async || {
            let (stored, version) = self.read(&address).await?.mark().unzip();
            let (mut raised, is_own) = (reached.clone(), version.as_ref().is_some_and(|version| !version.is_foreign));
            raised.merge(stored.clone().unwrap_or_default());
            if !is_own || stored.as_ref() != Some(&raised) {
                self.swap(&address, version, Record::Mark(raised)).await?;
            }
            Ok(is_own)
        })
        .await
    }

    /// Raises the `targets` of an advance where a counter is lost or below its mark, which would freeze it again.
    pub(super) async fn pass_mark(
        &self,
        address: &Address,
        counter: Option<&Counter>,
        targets: &mut BTreeMap<Lane, u64>,
    ) -> Result<(), StoreError> {
        let Address::Counter(name, CounterStore::External) = address else { return Ok(()) };
        let Some((mark, _)) = self.read(&Address::Mark(name.clone())).await?.mark() else { return Ok(()) };
        for (lane, reached) in counter.map_or(mark.reached.clone(), |counter| mark.shortfalls(counter).collect()) {
            let target = targets.entry(lane).or_default();
            *target = reached.max(*target);
        }
        Ok(())
    }
}
