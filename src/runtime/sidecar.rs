//! The running sidecar.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use tokio::sync::Notify;

use super::generator::ServedGenerator;
use crate::engine::{Engine, Setup};
use crate::metrics::Metrics;
use crate::pool::Name;
use crate::store::{PoolStore, Stores};

pub struct Sidecar {
    pub metrics: Metrics,
    pub(super) pool: Name,
    pub(super) stores: Stores,
    pub(super) engine: RefCell<Engine>,
    pub(super) generators: RefCell<BTreeMap<Name, Rc<ServedGenerator>>>,
    /// Tells the upkeep task that the engine has work for it.
    pub(super) work: Notify,
    /// Tells waiting requests that a store call has ended.
    pub(super) replied: Notify,
}

impl Sidecar {
    /// `store` says in words where the pool is kept. `wanted` names the generators to keep ready. `None` is all of them.
    pub fn new(
        pool: Name,
        store: &str,
        stores: Stores,
        metrics: Metrics,
        pod: &str,
        wanted: Option<BTreeSet<Name>>,
    ) -> Rc<Self> {
        // A pod's name survives a restart of its container, so it cannot be the holder by itself.
        let holder = format!("{pod}_{:016x}", rand::random::<u64>());
        let engine = Engine::new(Setup {
            pool: pool.clone(),
            store: store.into(),
            holder,
            wanted,
            has_pulse: matches!(stores.pool, PoolStore::Kubernetes(_)),
            process: rand::random(),
            seed: rand::random(),
        });
        Rc::new(Self {
            metrics,
            pool,
            stores,
            engine: engine.into(),
            generators: RefCell::default(),
            work: Notify::new(),
            replied: Notify::new(),
        })
    }

    /// Uses the engine from outside the upkeep task, and wakes that if need be.
    #[inline]
    pub(super) fn with_engine<T>(&self, action: impl FnOnce(&mut Engine) -> T) -> T {
        let mut engine = self.engine.borrow_mut();
        let result = action(&mut engine);
        if engine.needs_upkeep() {
            self.work.notify_one();
        }
        result
    }
}
