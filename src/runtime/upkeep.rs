//! The background task: it makes the engine's store calls, and hands back the replies.

use std::rc::Rc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::timeout;
use tracing::{info, warn};

use super::generator::ServedGenerator;
use super::notices;
use super::sidecar::Sidecar;
use crate::clock;
use crate::engine::{Engine, GeneratorIndex, Notice, StoreCall, Task};
use crate::record::Outcome;

/// Leaves room within the 2 s that a native sidecar may get after SIGTERM.
const RELEASE_DEADLINE: Duration = Duration::from_millis(1500);

/// Why the sidecar cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum Fatal {
    #[error("the pool was replaced by one with another key or other generators, so this sidecar must start afresh")]
    PoolReplaced,
    #[error("a background task ended unexpectedly")]
    TaskDied,
}

impl Sidecar {
    /// Keeps every range filled. Dropping the future stops all of it.
    pub async fn run(&self) -> Fatal {
        self.drive_until(Engine::is_pool_replaced).await;
        Fatal::PoolReplaced
    }

    /// Stops issuing under the machine ID, gives it back, and raises the marks. `run` must have been dropped.
    pub async fn release(&self) {
        self.engine.borrow_mut().release(clock::now());
        self.replied.notify_waiters();
        timeout(RELEASE_DEADLINE, self.drive_until(Engine::is_released)).await.ok();
        if self.engine.borrow().is_noting_marks() {
            warn!("could not note the high-water marks in time; they lack this sidecar's last round");
        }
        if !self.engine.borrow().is_machine_id_returned() {
            warn!("could not release the machine ID in time; it stays reserved until its ceiling passes");
        }
    }

    async fn drive_until(&self, is_over: fn(&Engine) -> bool) {
        let mut calls = FuturesUnordered::new();
        loop {
            calls.extend(
                std::iter::from_fn(|| self.engine.borrow_mut().next_call(clock::now())).map(|it| self.call(it)),
            );
            self.take_notices();
            if is_over(&self.engine.borrow()) {
                return;
            }
            let rest = self.engine.borrow().deadline().map_or(Duration::MAX, |until| until.since(clock::uptime()));
            tokio::select! {
                Some((task, outcome)) = calls.next() => {
                    self.engine.borrow_mut().handle(task, outcome, clock::now());
                    self.replied.notify_waiters();
                }
                _ = timeout(rest, self.work.notified()) => {}
            }
        }
    }

    async fn call(&self, StoreCall { task, call, timeout }: StoreCall) -> (Task, Outcome) {
        let started = clock::uptime();
        let outcome = self.stores.call_within(&call, timeout).await;
        let (store, seconds) = (self.stores.name_of(call.address()), clock::uptime().since(started).as_secs_f64());
        self.metrics.store_request_duration.with_label_values(&[store]).observe(seconds);
        (task, outcome)
    }

    pub(super) fn take_notices(&self) {
        let taken = self.engine.borrow_mut().take_notices();
        for notice in taken {
            match notice {
                Notice::GeneratorAdded(index) => self.add_generator(index),
                Notice::GeneratorRetired(index) => self.remove_generator(index),
                notice => notices::report(&notice, &self.metrics),
            }
        }
    }

    fn remove_generator(&self, index: GeneratorIndex) {
        let name = self.engine.borrow().generator(index).0.clone();
        info!(generator = %name, "generator retired");
        self.generators.borrow_mut().remove(&name).inspect(|generator| generator.is_retired.set(true));
        self.forget_gauges_of(&name);
    }

    fn add_generator(&self, index: GeneratorIndex) {
        let engine = self.engine.borrow();
        let (name, spec) = engine.generator(index);
        let generator = Rc::new(ServedGenerator::new(index, name, spec, &self.metrics));
        info!(generator = %name, kind = spec.kind_name(), "generator added");
        self.generators.borrow_mut().insert(name.clone(), generator);
    }
}
