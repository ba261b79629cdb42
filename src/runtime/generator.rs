//! What the runtime keeps for one of the engine's generators.

use prometheus::IntCounter;
use tokio::sync::Mutex;

use super::registrations::Registrations;
use crate::engine::GeneratorIndex;
use crate::metrics::Metrics;
use crate::pool::{GeneratorSpec, Kind, Name};

pub struct ServedGenerator {
    pub name: Name,
    /// As first read. Only settings that the engine alone uses can change.
    pub kind: Kind,
    pub(super) kind_name: String,
    pub(super) index: GeneratorIndex,
    pub(super) issued: IntCounter,
    /// Large requests take turns. Those that wait for ticks would otherwise all be half done at their deadline.
    pub(super) turn: Mutex<()>,
    /// For kinds that are unique by check.
    pub(super) registrations: Registrations,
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
