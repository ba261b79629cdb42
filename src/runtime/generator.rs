//! What the runtime keeps for one of the engine's generators.

use std::cell::RefCell;

use prometheus::IntCounter;
use tokio::sync::{Mutex, Notify};

use crate::engine::GeneratorIndex;
use crate::metrics::Metrics;
use crate::pool::{GeneratorSpec, Kind, Name};
use crate::refusal::Refusal;
use crate::store::Seen;

pub struct ServedGenerator {
    pub name: Name,
    /// As first read. Only settings that the engine alone uses can change.
    pub kind: Kind,
    pub(super) kind_name: String,
    pub(super) index: GeneratorIndex,
    pub(super) issued: IntCounter,
    /// Large requests take turns. Those that wait for ticks would otherwise all be half done at their deadline, and
    /// the candidates of those that wait for Redis take much memory.
    pub(super) turn: Mutex<()>,
    pub(super) registrations: Registrations,
}

/// For kinds that are unique by check.
#[derive(Default)]
pub(super) struct Registrations {
    /// Empty until Redis has answered. It outlasts trouble, so that a restored backup is still known to be short.
    pub seen: RefCell<Option<Seen>>,
    /// While there is trouble, requests are refused at once and only the generator's task calls Redis.
    pub trouble: RefCell<Option<Refusal>>,
    /// Tells that task to look at Redis.
    pub look: Notify,
}

impl ServedGenerator {
    pub(super) fn new(index: GeneratorIndex, name: &Name, spec: &GeneratorSpec, metrics: &Metrics) -> Self {
        metrics.start_generator(name.as_str(), spec.kind.blocks().is_some());
        Self {
            name: name.clone(),
            kind: spec.kind.clone(),
            kind_name: spec.kind_name().to_owned(),
            index,
            issued: metrics.ids_issued.with_label_values(&[name.as_str()]),
            turn: Mutex::new(()),
            registrations: Registrations::default(),
        }
    }
}
