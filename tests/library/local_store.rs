//! The local store's compare-and-swap.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use sideflake::id::grid::MachineId;
use sideflake::record::{Address, Call, Lease, Outcome, Record, StoreError, Version};
use sideflake::store::{Local, PoolStore, Store, Stores};
use sideflake::time::UnixMs;

use crate::given::key;

const LEASE: Address = Address::Lease(MachineId(0));

pub fn stores(root: &Path, pool: &str) -> Stores {
    Stores { pool: PoolStore::Local(Local::new(root, &pool.parse().unwrap())), redis: None, key_file: None }
}

/// Each call opens the store anew, as another process would.
pub fn call(root: &Path, pool: &str, call: Call) -> Outcome {
    let stores = stores(root, pool);
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(stores.call(&call))
}

fn read(root: &Path) -> Option<(i64, Version)> {
    let (lease, version) = call(root, "default", Call::Read(LEASE)).unwrap().lease()?;
    Some((lease.ceiling.unwrap().0, version))
}

fn swap(root: &Path, expected: Option<&Version>, ceiling: i64) -> Result<Version, StoreError> {
    let record = Record::Lease(Lease::unheld(UnixMs(ceiling)));
    let reply = call(root, "default", Call::Swap { address: LEASE, expected: expected.cloned(), record })?;
    Ok(reply.lease().unwrap().1)
}

#[test]
fn a_swap_needs_the_stored_version() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    let first = swap(root, None, 1).unwrap();
    assert_eq!(swap(root, None, 2), Err(StoreError::Conflict));
    let second = swap(root, Some(&first), 1).unwrap();
    assert_eq!(swap(root, Some(&first), 3), Err(StoreError::Conflict), "the same content is still a new version");
    assert_eq!(read(root), Some((1, second)));
}

#[test]
fn a_version_does_not_outlive_a_deletion() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    let first = swap(root, None, 1).unwrap();
    std::fs::remove_file(root.join("default/lease-0.json")).unwrap();
    assert_eq!(swap(root, Some(&first), 2), Err(StoreError::Conflict));
    assert_eq!(read(root), None);
    assert_ne!(swap(root, None, 1).unwrap().incarnation, first.incarnation);
    assert_eq!(swap(root, Some(&first), 2), Err(StoreError::Conflict));
}

#[test]
fn racing_writers_each_win_a_different_version() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    swap(root, None, 0).unwrap();
    let take = || loop {
        let (value, version) = read(root).unwrap();
        match swap(root, Some(&version), value + 1) {
            Ok(_) => break value,
            Err(error) => assert_eq!(error, StoreError::Conflict),
        }
    };
    let mut taken: Vec<_> = std::thread::scope(|scope| {
        let writers = [(); 4].map(|()| scope.spawn(|| [(); 25].map(|()| take())));
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    taken.sort();
    assert_eq!(taken, Vec::from_iter(0..100));
}

#[test]
fn a_damaged_record_is_never_taken_for_a_missing_one() {
    let root = tempfile::tempdir().unwrap();
    let (root, path) = (root.path(), root.path().join("default/lease-0.json"));
    swap(root, None, 1).unwrap();
    for damaged in ["", "null", "{\"uid\": \"a\", \"rev"] {
        std::fs::write(&path, damaged).unwrap();
        let results = [call(root, "default", Call::Read(LEASE)).map(drop), swap(root, None, 2).map(drop)];
        assert!(results.iter().all(|result| matches!(result, Err(StoreError::Unusable(_)))), "{damaged}: {results:?}");
        assert_eq!(std::fs::read_to_string(&path).unwrap(), damaged);
    }
}

#[test]
fn a_write_that_was_cut_short_changes_nothing() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    let first = swap(root, None, 1).unwrap();
    std::fs::write(root.join("default/draft"), "x".repeat(10_000)).unwrap();
    assert_eq!(read(root), Some((1, first.clone())));
    let second = swap(root, Some(&first), 2).unwrap();
    assert_eq!(read(root), Some((2, second)));
}

#[test]
fn pools_are_apart_and_a_read_creates_nothing() {
    let root = tempfile::tempdir().unwrap();
    swap(root.path(), None, 1).unwrap();
    assert!(call(root.path(), "other", Call::Read(LEASE)).unwrap().found.is_none());
    assert!(!root.path().join("other").exists());
}

#[test]
fn only_its_owner_can_read_the_key() {
    let root = tempfile::tempdir().unwrap();
    call(root.path(), "default", Call::Swap { address: Address::Key, expected: None, record: Record::Key(key()) })
        .unwrap();
    for path in ["default", "default/key.json"] {
        assert_eq!(root.path().join(path).metadata().unwrap().permissions().mode() & 0o077, 0, "{path}");
    }
}
