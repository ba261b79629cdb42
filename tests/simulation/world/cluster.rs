//! One cluster's store: a linearizable compare-and-swap, which is all that sideflake assumes of it.

use std::collections::BTreeMap;
use std::rc::Rc;

use sideflake::id::grid::MachineId;
use sideflake::id::key::PoolKey;
use sideflake::record::{Address, Call, Counter, Fields, Lease, PoolRecord, Pulse, Record, StoreError, Version};

/// What the writes to one counter have done.
#[derive(Clone, Copy, Default)]
pub struct Activity {
    pub reserved: u64,
    pub skips: u64,
    pub peak_at_last_skip: u64,
}

/// A clone is a snapshot.
#[derive(Clone, Default)]
pub struct Cluster {
    activity: BTreeMap<Address, Activity>,
    /// Unlike revisions, incarnations do not come up again after a restore.
    incarnations: u64,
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
                self.note_activity(address, record);
                Ok(Some(self.put(address, record.clone())))
            }
            _ => Ok(stored.cloned()),
        }
    }

    /// Writes whatever the version, as a person with kubectl does.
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
        let stored = (record, Version { incarnation, revision, unknown_fields: Fields::new() });
        self.records.insert(address.clone(), stored.clone());
        stored
    }

    pub fn roll_back_to(&mut self, snapshot: &Self) {
        *self = Self { incarnations: self.incarnations, ..snapshot.clone() };
    }

    pub fn wipe(&mut self) {
        self.records.clear();
        self.activity.clear();
    }

    /// As a backup tool restores: the same records, in new objects.
    pub fn replace_with_copy_of(&mut self, backup: &Self) {
        self.wipe();
        self.incarnations = self.incarnations.max(backup.incarnations);
        backup.records.iter().for_each(|(address, (record, _))| drop(self.put(address, record.clone())));
    }

    pub fn activity(&self, address: &Address) -> Activity {
        self.activity.get(address).copied().unwrap_or_default()
    }

    fn note_activity(&mut self, address: &Address, record: &Record) {
        let (Some(old), Record::Counter(Some(new))) = (self.counter(address), record) else { return };
        let (old, new) = (old.usage.clone(), &new.usage);
        let activity = self.activity.entry(address.clone()).or_default();
        let known = if new.window_start == old.window_start { old.window_reserved } else { 0 };
        activity.reserved += new.window_reserved.saturating_sub(known);
        if new.answered != old.answered && new.answered.as_ref().is_some_and(|(_, silence)| !silence.is_zero()) {
            (activity.skips, activity.peak_at_last_skip) = (activity.skips + 1, old.peak);
        }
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
