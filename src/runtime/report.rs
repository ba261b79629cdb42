//! What the sidecar says about itself: status, readiness and gauges.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::generator::ServedGenerator;
use super::sidecar::Sidecar;
use crate::clock;
use crate::engine::Fault;
use crate::id::number::MAX_EXACT_INTEGER;
use crate::pool::{Name, value};
use crate::reserve::{Span, Stall};
use crate::time::{Now, UnixMs};

#[derive(Serialize)]
pub struct SidecarStatus {
    version: &'static str,
    pool: String,
    holder: String,
    machine_id: Option<u32>,
    span: Option<SpanStatus>,
    trouble: Option<String>,
    generators: BTreeMap<String, GeneratorStatus>,
}

#[derive(Serialize)]
struct SpanStatus {
    floor: String,
    ceiling: String,
}

#[derive(Serialize)]
struct GeneratorStatus {
    kind: String,
    settings: Value,
    state: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    buffered: Option<u64>,
}

/// Which generators must be able to issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    /// All that are kept ready.
    All,
    /// Those that gate the pod's start.
    Startup,
}

impl Sidecar {
    /// A line for each reason not to be ready.
    pub fn obstacles(&self, readiness: Readiness) -> Vec<String> {
        let now = clock::now();
        let obstacle = |generator: &ServedGenerator| {
            let stall = self.check(generator, now).err().filter(|_| self.engine.borrow().is_active(generator.index))?;
            if readiness == Readiness::Startup
                && !self.engine.borrow_mut().gates_start(generator.index, &stall, now.wall)
            {
                return None;
            }
            stall.refusal().map(|refusal| format!("{}: {refusal}", generator.name))
        };
        let pool = self.engine.borrow().record().err().and_then(Stall::refusal).map(|refusal| refusal.to_string());
        let pulse = self.engine.borrow().pulse_obstacle();
        let unknown =
            self.engine.borrow().unknown_wanted().into_iter().map(|(name, refusal)| format!("{name}: {refusal}"));
        pool.into_iter()
            .chain(pulse)
            .chain(unknown)
            .chain(self.generators.borrow().values().filter_map(|generator| obstacle(generator)))
            .collect()
    }

    /// There is one at least each round.
    pub async fn next_store_reply(&self) {
        self.replied.notified().await;
    }

    pub fn status(&self) -> SidecarStatus {
        let (now, generators) = (clock::now(), self.generators.borrow());
        let generators = generators.values().map(|each| (each.name.to_string(), self.status_of(each, now))).collect();
        let (span, engine) = (self.live_span(now.wall), self.engine.borrow());
        SidecarStatus {
            version: env!("CARGO_PKG_VERSION"),
            pool: self.pool.to_string(),
            holder: engine.holder().into(),
            machine_id: span.map(|span| span.machine.0),
            span: span.map(|span| SpanStatus { floor: span.floor.to_string(), ceiling: span.ceiling.to_string() }),
            trouble: engine.trouble().map(|trouble| trouble.refusal.detail.clone()),
            generators,
        }
    }

    /// Gauges are worked out for each scrape, so that nothing has to wake up for them.
    pub fn render_metrics(&self) -> prometheus::Result<String> {
        let (now, metrics) = (clock::now(), &self.metrics);
        let (gauges, span) = (self.with_engine(|engine| engine.pool_gauges(now)), self.live_span(now.wall));
        // A jump of the clock that this scrape was the first to see.
        self.take_notices();
        metrics.lease_held.set(gauges.is_lease_held.into());
        metrics.machine_id.set(span.map_or(-1.0, |span| span.machine.0.into()));
        metrics.lease_remaining.set(span.map_or(0.0, |span| span.ceiling.since(now.wall).as_secs_f64()));
        metrics.pool_record_missing.set(gauges.is_record_missing.into());
        metrics.pool_record_copy.set(gauges.is_record_copy.into());
        metrics.lease_needed.set(gauges.needs_lease.into());
        metrics.pulse_needed.set(gauges.needs_pulse.into());
        metrics.pulse_pod.set(gauges.is_pulse_pod.into());
        metrics.pulse_left_out.set(gauges.is_pulse_left_out.into());
        let doubts = gauges.doubts;
        metrics.pulse_silence.set(doubts.silence.as_secs_f64());
        metrics.last_doubt.set(doubts.last.map_or(0.0, |last| last.0 as f64 / 1000.0));
        metrics.clock_skew.set(gauges.clock_skew_ms as f64 / 1000.0);
        if let Ok(record) = self.engine.borrow().record() {
            metrics.pool_size.set(record.pool.machine_ids.len() as f64);
            metrics.lease_duration.set(record.pool.lease_duration.as_secs_f64());
            metrics.max_clock_skew.set(record.pool.max_clock_skew.as_secs_f64());
        }
        self.generators
            .borrow()
            .values()
            .filter(|generator| self.engine.borrow().is_active(generator.index))
            .for_each(|generator| self.set_gauges_of(generator, now.wall));
        self.set_failing(now);
        self.set_troubles(now, gauges.is_pulse_pod);
        metrics.render()
    }

    /// Waiting for a block or a span that is on its way is no failure.
    fn set_failing(&self, now: Now) {
        let set = |name: &str, is_failing: bool| {
            self.metrics.generator_failing.with_label_values(&[name]).set(is_failing.into());
        };
        self.metrics.generator_failing.reset();
        let mut is_sidecar_failing = matches!(self.engine.borrow().record(), Err(Stall::Refused(_)));
        for generator in self.generators.borrow().values().filter(|each| self.engine.borrow().is_active(each.index)) {
            let is_sidecars_fault = match self.check(generator, now) {
                Err(Stall::Refused(refusal)) => Some(self.engine.borrow().is_sidecars_fault(&refusal)),
                _ => None,
            };
            is_sidecar_failing |= is_sidecars_fault == Some(true);
            set(generator.name.as_str(), is_sidecars_fault == Some(false));
        }
        self.engine.borrow().unknown_wanted().iter().for_each(|(name, _)| set(name.as_str(), true));
        self.metrics.sidecar_failing.set(is_sidecar_failing.into());
    }

    /// IDs count as stopped only if the pod needs them: its start waits for the generator, or its app has used it.
    fn set_troubles(&self, now: Now, is_pulse_pod: bool) {
        let set = |fault: Fault, generator: &str, is_stopped: bool| {
            self.metrics.trouble.with_label_values(&[fault.as_str(), generator, &is_stopped.to_string()]).set(1.0);
        };
        self.metrics.trouble.reset();
        for generator in self.generators.borrow().values().filter(|each| self.engine.borrow().is_active(each.index)) {
            let stall = self.check(generator, now).err();
            let refusal = if let Some(Stall::Refused(refusal)) = &stall { Some(refusal) } else { None };
            let mut engine = self.engine.borrow_mut();
            let Some(fault) = engine.generator_fault(generator.index, refusal) else { continue };
            let is_needed = generator.issued.get() > 0
                || stall.as_ref().is_some_and(|stall| engine.gates_start(generator.index, stall, now.wall));
            set(fault, generator.name.as_str(), refusal.is_some() && is_needed);
        }
        let engine = self.engine.borrow();
        if let Some(fault) = engine.sidecar_fault() {
            set(fault, "", engine.record().is_err() && !is_pulse_pod);
        }
        engine.unknown_wanted().iter().for_each(|(name, _)| set(Fault::UnknownGenerator, name.as_str(), true));
    }

    fn status_of(&self, generator: &ServedGenerator, now: Now) -> GeneratorStatus {
        let is_active = self.engine.borrow().is_active(generator.index);
        let refusal = self.check(generator, now).err().filter(|_| is_active).and_then(Stall::refusal);
        let buffered = self.engine.borrow_mut().gauges(generator.index, now.wall).buffered;
        GeneratorStatus {
            kind: generator.spec.kind_name().into(),
            settings: value::safe_for_javascript(self.engine.borrow().generator(generator.index).1.settings()),
            state: refusal
                .as_ref()
                .map_or(if is_active { "ready" } else { "on_demand" }, |refusal| refusal.code.as_str()),
            detail: refusal.map(|refusal| refusal.detail),
            buffered: buffered.map(|buffered| buffered.min(MAX_EXACT_INTEGER)),
        }
    }

    fn set_gauges_of(&self, generator: &ServedGenerator, now: UnixMs) {
        let (metrics, gauges) = (&self.metrics, self.engine.borrow_mut().gauges(generator.index, now));
        for (series, value) in [
            (&metrics.space_used, gauges.used_ratio),
            (&metrics.counter_buffered, gauges.buffered.map(|buffered| buffered as f64)),
            (&metrics.counter_frozen, gauges.is_frozen.map(f64::from)),
            (&metrics.counter_lead, gauges.lead.map(|lead| lead.as_secs_f64())),
        ] {
            value.into_iter().for_each(|value| series.with_label_values(&[generator.name.as_str()]).set(value));
        }
    }

    /// Or the last values of a retired generator would keep its alerts firing.
    pub(super) fn forget_gauges_of(&self, name: &Name) {
        let metrics = &self.metrics;
        for series in [&metrics.space_used, &metrics.counter_buffered, &metrics.counter_frozen, &metrics.counter_lead] {
            series.remove_label_values(&[name.as_str()]).ok();
        }
    }

    /// Whether one ID could be issued at `now`.
    fn check(&self, generator: &ServedGenerator, now: Now) -> Result<(), Stall> {
        self.with_engine(|engine| engine.check(generator.index, now))
    }

    fn live_span(&self, now: UnixMs) -> Option<Span> {
        self.engine.borrow().span().filter(|span| span.ceiling >= now)
    }
}
