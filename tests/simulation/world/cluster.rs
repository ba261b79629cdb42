//! One cluster's store: a linearizable compare-and-swap, which is all that sideflake assumes of it.

use std::collections::BTreeMap;
use std::rc::Rc;

use sideflake::id::grid::MachineId;
use sideflake::id::key::PoolKey;
use sideflake::record::{Address, Call, Counter, Fields, Lease, PoolRecord, Record, StoreError, Version};

#[derive(Default)]
pub struct Cluster {
    records: BTreeMap<Address, (Record, Version)>,
    revisions: u64,
}

impl Cluster {
    pub fn execute(&mut self, call: &Call) -> Result<Option<(Record, Version)>, StoreError> {
        let stored = self.records.get(call.address());
        match call {
            Call::Swap { expected, .. } if expected.as_ref() != stored.map(|(_, version)| version) => {
                Err(StoreError::Conflict)
            }
            // As on an API server, a write that changes nothing keeps the version.
            Call::Swap { address, record, .. } if stored.is_none_or(|(stored, _)| stored != record) => {
                Ok(Some(self.put(address, record.clone())))
            }
            _ => Ok(stored.cloned()),
        }
    }

    /// Writes whatever the version, as a restore does.
    pub fn put(&mut self, address: &Address, record: Record) -> (Record, Version) {
        self.revisions += 1;
        let revision: Rc<str> = itoa::Buffer::new().format(self.revisions).into();
        let incarnation = Rc::clone(self.records.get(address).map_or(&revision, |(_, version)| &version.incarnation));
        let stored = (record, Version { incarnation, revision, unknown_fields: Fields::new() });
        self.records.insert(address.clone(), stored.clone());
        stored
    }

    pub fn delete(&mut self, address: &Address) -> Option<Record> {
        Some(self.records.remove(address)?.0)
    }

    pub fn get(&self, address: &Address) -> Option<&Record> {
        Some(&self.records.get(address)?.0)
    }

    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.records.keys()
    }

    pub fn pool(&self) -> Option<Rc<PoolRecord>> {
        if let Record::Pool(record) = self.get(&Address::Pool)? { Some(Rc::clone(record)) } else { None }
    }

    pub fn key(&self) -> Option<PoolKey> {
        if let Record::Key(key) = self.get(&Address::Key)? { Some(key.clone()) } else { None }
    }

    pub fn lease(&self, machine: MachineId) -> Option<&Lease> {
        if let Record::Lease(lease) = self.get(&Address::Lease(machine))? { Some(lease) } else { None }
    }

    /// `None` for a missing counter and for a blank one.
    pub fn counter(&self, address: &Address) -> Option<&Counter> {
        if let Record::Counter(counter) = self.get(address)? { counter.as_ref() } else { None }
    }
}
