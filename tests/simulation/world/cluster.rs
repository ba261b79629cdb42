//! One cluster's store: a linearizable compare-and-swap, which is all that sideflake assumes of it.

use std::collections::BTreeMap;
use std::rc::Rc;

use sideflake::id::grid::MachineId;
use sideflake::id::key::PoolKey;
use sideflake::record::{Address, Call, Counter, Lane, Lease, PoolRecord, Pulse, Record, StoreError, Version};

/// A clone is a snapshot.
#[derive(Clone, Default)]
pub struct Cluster {
    /// Unlike revisions, incarnations do not come up again after a restore.
    incarnations: u64,
    /// The highest value that each counter has ever had in each lane, whatever the store has forgotten since.
    reached: BTreeMap<Address, BTreeMap<Lane, u64>>,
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
            Call::Swap { address, record, .. } => Ok(Some(self.put(address, record.clone()))),
            Call::Read(_) => Ok(stored.cloned()),
            Call::Claim(..) | Call::Amend(..) => panic!("only Redis takes {call:?}"),
        }
    }

    /// As a person with kubectl does, or a backup tool. The pulse has no stamp.
    pub fn put_foreign(&mut self, address: &Address, record: Record) {
        self.put(address, record);
        self.records.get_mut(address).unwrap().1.is_foreign = *address != Address::Pulse;
    }

    /// Writes whatever the version, and leaves no trace of it.
    pub fn put(&mut self, address: &Address, record: Record) -> (Record, Version) {
        self.revisions += 1;
        let revision: Rc<str> = itoa::Buffer::new().format(self.revisions).into();
        let incarnation = match self.records.get(address) {
            Some((_, version)) => Rc::clone(&version.incarnation),
            None => {
                self.incarnations += 1;
                itoa::Buffer::new().format(self.incarnations).into()
            }
        };
        if let Record::Counter(Some(counter)) = &record {
            let reached = self.reached.entry(address.clone()).or_default();
            for (lane, next) in &counter.next {
                reached.entry(*lane).and_modify(|highest| *highest = *next.max(highest)).or_insert(*next);
            }
        }
        let stored = (record, Version { incarnation, revision, ..Version::default() });
        self.records.insert(address.clone(), stored.clone());
        stored
    }

    pub fn roll_back_to(&mut self, snapshot: &Self) {
        *self =
            Self { incarnations: self.incarnations, reached: std::mem::take(&mut self.reached), ..snapshot.clone() };
    }

    pub fn wipe(&mut self) {
        self.records.clear();
    }

    /// As a backup tool restores: the same records, in new objects.
    pub fn replace_with_copy_of(&mut self, backup: &Self) {
        self.wipe();
        self.incarnations = self.incarnations.max(backup.incarnations);
        backup.records.iter().for_each(|(address, (record, _))| drop(self.put(address, record.clone())));
    }

    pub fn reached(&self, address: &Address) -> BTreeMap<Lane, u64> {
        self.reached.get(address).cloned().unwrap_or_default()
    }

    pub fn pulse(&self) -> Option<&Pulse> {
        if let Record::Pulse(pulse) = self.get(&Address::Pulse)? { Some(pulse) } else { None }
    }

    pub fn delete(&mut self, address: &Address) -> Option<Record> {
        Some(self.records.remove(address)?.0)
    }

    pub fn get(&self, address: &Address) -> Option<&Record> {
        Some(&self.records.get(address)?.0)
    }

    pub fn version(&self, address: &Address) -> Option<&Version> {
        Some(&self.records.get(address)?.1)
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

    /// Whether a counter needs no mending.
    pub fn is_sound(&self, address: &Address) -> bool {
        let found = self.counter(address).zip(self.version(address));
        found.is_some_and(|(counter, version)| !counter.awaits_advance() && !version.is_copy(&counter.incarnation))
    }

    /// `None` for a missing counter and for a blank one.
    pub fn counter(&self, address: &Address) -> Option<&Counter> {
        if let Record::Counter(counter) = self.get(address)? { counter.as_ref() } else { None }
    }
}
