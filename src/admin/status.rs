//! Reads a whole pool.

use std::rc::Rc;

use super::{Admin, AdminError, concurrently, objects_of};
use crate::id::grid::MachineId;
use crate::pool::{CounterStore, Name};
use crate::record::{Address, Counter, Lease, PoolRecord, Record, StoreError};
use crate::store::Store;
use crate::time::UnixMs;

#[derive(Debug)]
pub struct Status {
    pub record: Rc<PoolRecord>,
    pub store_time: UnixMs,
    /// `None` is a missing Lease.
    pub leases: Vec<(MachineId, Option<Lease>)>,
    /// `None` is a missing or blank counter. An error is a Redis out of reach, which must not hide the rest.
    pub counters: Vec<(Name, Result<Option<Counter>, StoreError>)>,
}

impl<S: Store> Admin<'_, S> {
    pub async fn status(&self) -> Result<Status, AdminError> {
        let reply = self.read(&Address::Pool).await?;
        let store_time = reply.time;
        let (record, _) = reply.pool().ok_or(AdminError::NoPool)?;
        let addresses = objects_of(&record.pool);
        let records = concurrently(&addresses, async |address| match (self.read(address).await, address) {
            (Err(error), Address::Counter(_, CounterStore::Redis)) => Ok(Err(error)),
            (outcome, _) => outcome.map(|reply| Ok(reply.found.map(|(record, _)| record))),
        })
        .await?;

        let (mut leases, mut counters) = (Vec::new(), Vec::new());
        for object in addresses.into_iter().zip(records) {
            match object {
                (Address::Lease(machine), Ok(Some(Record::Lease(lease)))) => leases.push((machine, Some(lease))),
                (Address::Lease(machine), _) => leases.push((machine, None)),
                (Address::Counter(name, _), Ok(Some(Record::Counter(counter)))) => {
                    let whole = counter.filter(|counter| counter.is_whole(&record.pool.generators[&name].kind));
                    counters.push((name, Ok(whole)));
                }
                (Address::Counter(name, _), found) => counters.push((name, found.map(|_| None))),
                (Address::Pool | Address::Key | Address::Pulse | Address::Mark(_), _) => {}
            }
        }
        Ok(Status { record, store_time, leases, counters })
    }
}
