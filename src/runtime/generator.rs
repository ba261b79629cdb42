//! What the runtime keeps for one of the engine's generators.

use std::cell::Cell;

use prometheus::IntCounter;
use tokio::sync::Mutex;

use crate::engine::GeneratorIndex;
use crate::metrics::Metrics;
use crate::pool::{GeneratorSpec, Name};

pub struct ServedGenerator {
    pub name: Name,
    /// As first read. Only settings that the engine alone uses can change.
    pub spec: GeneratorSpec,
    /// No ID is longer than this.
    pub max_length: usize,
    /// If its name comes back, that is another `ServedGenerator`.
    pub is_retired: Cell<bool>,
    pub(super) index: GeneratorIndex,
    pub(super) issued: IntCounter,
    /// Large requests take turns. Those that wait for ticks would otherwise all be half done at their deadline.
    pub(super) turn: Mutex<()>,
}

impl ServedGenerator {
    pub(super) fn new(index: GeneratorIndex, name: &Name, spec: &GeneratorSpec, metrics: &Metrics) -> Self {
        metrics.start_generator(name.as_str(), spec.kind.blocks().is_some());
        Self {
            name: name.clone(),
            spec: spec.clone(),
            max_length: spec.outline().longest(),
            is_retired: Cell::new(false),
            index,
            issued: metrics.ids_issued.with_label_values(&[name.as_str()]),
            turn: Mutex::new(()),
        }
    }

    /// Whether a request for `name` is for this generator.
    #[inline]
    pub fn answers_to(&self, name: &[u8]) -> bool {
        self.name.as_str().as_bytes() == name && !self.is_retired.get()
    }
}
