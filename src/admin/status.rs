//! Reads a whole pool.

use std::rc::Rc;
use std::time::Duration;

use super::silence::PulseReading;
use super::{Admin, AdminError, Result, concurrently, objects_of};
use crate::id::grid::MachineId;
use crate::pool::{CounterStore, Name};
use crate::record::{Address, Counter, Lease, PoolRecord, StoreError, Version};
use crate::store::Store;
use crate::time::UnixMs;

#[derive(Debug)]
pub struct Status {
    pub record: Rc<PoolRecord>,
    pub store_time: UnixMs,
    pub is_copy: bool,
    /// `None` if there is none, or this account may not read it.
    pub pulse: Option<PulseReading>,
    /// `None` is a missing Lease.
    pub leases: Vec<(MachineId, Option<Lease>)>,
    /// `None` is a missing or blank counter. An error is an external store out of reach, which must not hide the rest.
    pub counters: Vec<(Name, Result<Option<CounterStatus>, StoreError>)>,
}

impl Status {
    /// Whether the holder has stopped renewing: it was killed, or is cut off from the store.
    pub fn is_overdue(&self, lease: Option<&Lease>) -> bool {
        lease.is_some_and(|lease| lease.is_overdue_at(self.store_time, self.record.pool.lease_duration))
    }
}

#[derive(Debug)]
pub struct CounterStatus {
    pub counter: Counter,
    pub is_copy: bool,
    /// The silence that its next reservation will skip for.
    pub skip_pending: Duration,
}

impl<S: Store> Admin<'_, S> {
    pub async fn status(&self) -> Result<Status> {
        let (stored, store_time) = self.read_pool().await?;
        let is_copy = self.is_copy(&stored).await?;
        let (record, _) = stored.ok_or(AdminError::NoPool)?;
        let pulse = match self.read_pulse(record.pool.restores).await {
            Err(StoreError::Forbidden(_)) => None,
            pulse => pulse?,
        };
        let addresses = objects_of(&record.pool);
        let outcomes = concurrently(&addresses, async |address| match self.read_as_stored(address).await {
            Err(error) if !matches!(address, Address::Counter(_, CounterStore::External)) => Err(error),
            outcome => Ok(outcome),
        })
        .await?;

        let (mut leases, mut counters) = (Vec::new(), Vec::new());
        for (address, outcome) in addresses.into_iter().zip(outcomes) {
            if let Address::Lease(machine) = address {
                leases.push((machine, outcome?.lease().map(|(lease, _)| lease)));
            } else if let Address::Counter(name, _) = address {
                let kind = &record.pool.generators[&name].kind;
                let whole = outcome.map(|reply| reply.counter().filter(|(counter, _)| counter.is_whole(kind)));
                let status = |(counter, version): (Counter, Version)| CounterStatus {
                    is_copy: version.is_copy(&counter.incarnation),
                    skip_pending: pulse.as_ref().map(|pulse| pulse.unanswered(kind, &counter)).unwrap_or_default(),
                    counter,
                };
                counters.push((name, whole.map(|found| found.map(status))));
            }
        }
        Ok(Status { record, store_time, is_copy, pulse, leases, counters })
    }
}
