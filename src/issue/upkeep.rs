//! The background tasks: they connect the keepers to the stores, the clock, the logs and the metrics.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::claims::Claimer;
use super::generator::Source;
use super::{Generator, Sidecar};
use crate::clock;
use crate::record::{Address, Call, Outcome, PoolRecord};
use crate::refusal::Code;
use crate::reserve::{Action, CALL_TIMEOUT, Event, Keeper};
use crate::time::Uptime;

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
    pub async fn run(self: &Rc<Self>) -> Fatal {
        let mut tasks = JoinSet::new();
        // The record as last adopted, and with every generator that it ever had.
        let mut adopted: Option<(Rc<PoolRecord>, PoolRecord)> = None;
        loop {
            tokio::select! {
                _ = self.step(&self.span, &self.wake_span, None) => {}
                Some(_) = tasks.join_next() => return Fatal::TaskDied,
            }
            self.report_clock();
            let Some(record) = self.span.borrow().record().cloned() else { continue };
            if adopted.as_ref().is_some_and(|(last, _)| Rc::ptr_eq(last, &record)) {
                continue;
            }
            let mut known = adopted.take().map_or_else(|| PoolRecord::clone(&record), |(_, known)| known);
            if known.key_fingerprint != record.key_fingerprint
                || !known.pool.unsafe_generator_changes(&record.pool).0.is_empty()
            {
                return Fatal::PoolReplaced;
            }
            known.pool.generators.extend(record.pool.generators.clone());
            self.adopt(&record, &mut tasks);
            adopted = Some((record, known));
        }
    }

    /// Stops issuing under the machine ID, and gives it back. `run` must have been dropped.
    pub async fn release(&self) {
        self.span.borrow_mut().release();
        self.changed.notify_waiters();
        let released = async { while self.step(&self.span, &self.wake_span, None).await {} };
        if timeout(RELEASE_DEADLINE, released).await.is_err() {
            warn!("could not release the machine ID in time; it stays reserved until its ceiling passes");
        }
    }

    fn adopt(self: &Rc<Self>, record: &Rc<PoolRecord>, tasks: &mut JoinSet<()>) {
        let mut generators = self.generators.borrow_mut();
        for name in record.pool.generators.keys() {
            generators.entry(name.clone()).or_insert_with(|| {
                let generator = Rc::new(Generator::new(name, record, &self.metrics));
                info!(generator = %name, kind = generator.kind_name, "generator added");
                tasks.spawn_local(Rc::clone(self).supply(Rc::clone(&generator), Rc::clone(record)));
                generator
            });
        }
        generators.values().for_each(|generator| generator.configure(record));
    }

    /// One generator's task. It never ends.
    async fn supply(self: Rc<Self>, generator: Rc<Generator>, record: Rc<PoolRecord>) {
        match &generator.source {
            Source::Blocks(keeper) => {
                let reserve = async { while self.step(keeper, &generator.wake, Some(&generator)).await {} };
                tokio::join!(self.load_key(&generator, &record), reserve);
            }
            Source::Claims(claims) => Claimer { sidecar: &self, generator: &generator, claims }.watch().await,
            Source::Span { .. } | Source::Chance(_) => std::future::pending().await,
        }
    }

    async fn load_key(&self, generator: &Generator, record: &PoolRecord) {
        if !generator.kind.needs_key() {
            return;
        }
        let mut wait = Duration::from_millis(100);
        loop {
            let outcome = self.call(&Call::Read(Address::Key), CALL_TIMEOUT).await;
            let key = outcome.map_err(|error| error.to_string()).and_then(|reply| record.check_key(reply.key()));
            let coder =
                key.as_ref().map(|key| generator.kind.coder(key, generator.name.as_str()).expect("it needs the key"));
            let earlier = generator.coder.replace(coder.map_err(|detail| Some(Code::StoreUnavailable.because(detail))));
            self.changed.notify_waiters();
            match (key, earlier) {
                (Ok(_), Err(None)) => return,
                (Ok(_), _) => return info!(generator = %generator.name, "read the key"),
                (Err(detail), Err(None)) => warn!(generator = %generator.name, "{detail}"),
                (Err(_), _) => {}
            }
            sleep(wait).await;
            wait = CALL_TIMEOUT.min(2 * wait);
        }
    }

    /// Carries out one action of a keeper. Returns false once it is done.
    async fn step(&self, keeper: &RefCell<impl Keeper>, wake: &Notify, generator: Option<&Generator>) -> bool {
        let action = keeper.borrow_mut().poll(clock::now());
        match action {
            Action::Call(call, limit) => {
                let outcome = self.call(&call, limit).await;
                let mut keeper = keeper.borrow_mut();
                keeper.handle(outcome, clock::now());
                keeper.events().into_iter().for_each(|event| self.report_event(event, generator));
                self.changed.notify_waiters();
            }
            Action::Rest(Some(until)) => drop(timeout(until.since(clock::uptime()), wake.notified()).await),
            Action::Rest(None) => wake.notified().await,
            Action::Done => return false,
        }
        true
    }

    async fn call(&self, call: &Call, limit: Duration) -> Outcome {
        let started = clock::uptime();
        let outcome = self.stores.call_within(call, limit).await;
        self.time_store_call(self.stores.name_of(call.address()), started);
        outcome
    }

    pub(super) fn time_store_call(&self, store: &str, started: Uptime) {
        self.metrics
            .store_request_duration
            .with_label_values(&[store])
            .observe(clock::uptime().since(started).as_secs_f64());
    }

    fn report_event(&self, event: Event, generator: Option<&Generator>) {
        let generator = generator.map(|generator| generator.name.as_str());
        match event {
            Event::Operation { name, result } => match generator {
                Some(generator) => self.metrics.counter_reservations.with_label_values(&[generator, result]).inc(),
                None => self.metrics.lease_operations.with_label_values(&[name, result]).inc(),
            },
            Event::Probed(state) => self.metrics.pool_probes.with_label_values(&[state.as_str()]).inc(),
            Event::Claimed(machine) => info!(machine_id = machine.0, "claimed a machine ID"),
            Event::TookBack(machine) => {
                info!(machine_id = machine.0, "took back the machine ID after its Lease was deleted")
            }
            Event::Lost(machine) => warn!(machine_id = machine.0, "the Lease no longer names this sidecar"),
            Event::Released(machine) => info!(machine_id = machine.0, "released the machine ID"),
            Event::Quarantined(machine) => warn!(machine_id = machine.0, "quarantined a Lease that was deleted"),
            Event::Troubled(refusal) => warn!(generator, code = refusal.code.as_str(), "{}", refusal.detail),
            Event::Recovered => info!(generator, "recovered"),
        }
    }
}
