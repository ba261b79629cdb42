//! What the sidecar says about itself: status, readiness and gauges.

use serde_json::{Value, json};
use tracing::warn;

use super::generator::Source;
use super::{Generator, Sidecar};
use crate::clock;
use crate::id::number::MAX_EXACT_INTEGER;
use crate::pool::CounterStore;
use crate::refusal::{Code, Refusal};
use crate::reserve::Stall;
use crate::time::{Now, UnixMs};

/// Which generators must be able to issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    All,
    /// Not those that are exhausted, fail in Redis or are left out of the Role. A pool never loses a generator, so
    /// one of these would keep every new pod from starting.
    Startup,
}

impl Sidecar {
    /// A line for each reason not to be ready.
    pub fn obstacles(&self, readiness: Readiness) -> Vec<String> {
        let now = clock::now();
        let obstacle = |generator: &Generator| {
            let checked = generator.check(&mut self.span.borrow_mut(), now);
            if let (Readiness::Startup, Err(Stall::Refused(refusal))) = (readiness, &checked)
                && (refusal.code == Code::Exhausted
                    || generator.kind.counter_store() == Some(CounterStore::Redis)
                    || matches!(&generator.source, Source::Blocks(keeper) if keeper.borrow().is_forbidden()))
            {
                return None;
            }
            refusal_of(checked).map(|refusal| format!("{}: {refusal}", generator.name))
        };
        let pool = refusal_of(self.check_pool()).map(|refusal| refusal.to_string());
        pool.into_iter().chain(self.generators.borrow().values().filter_map(|generator| obstacle(generator))).collect()
    }

    pub fn status(&self) -> Value {
        let now = clock::now();
        let generators = self.generators.borrow();
        let generators =
            generators.values().map(|generator| (generator.name.to_string(), self.status_of(generator, now)));
        let generators: Value = generators.collect::<serde_json::Map<_, _>>().into();
        let keeper = self.span.borrow();
        let span = keeper.span().filter(|span| span.ceiling >= now.wall);
        json!({
            "version": env!("CARGO_PKG_VERSION"),
            "pool": self.pool.as_str(),
            "holder": keeper.holder(),
            "machine_id": span.map(|span| span.machine.0),
            "span": span.map(|span| json!({"floor": span.floor.to_string(), "ceiling": span.ceiling.to_string()})),
            "trouble": keeper.trouble().map(|trouble| &trouble.detail),
            "generators": generators,
        })
    }

    fn status_of(&self, generator: &Generator, now: Now) -> Value {
        let mut status = json!({"kind": generator.kind_name, "state": "ready"});
        if let Some(refusal) = refusal_of(generator.check(&mut self.span.borrow_mut(), now)) {
            status["state"] = refusal.code.as_str().into();
            status["detail"] = refusal.detail.into();
        }
        if let Source::Blocks(keeper) = &generator.source {
            status["buffered"] = keeper.borrow_mut().buffered(now.wall).min(MAX_EXACT_INTEGER).into();
        }
        status
    }

    /// Gauges are worked out for each scrape, so that nothing has to wake up for them.
    pub fn render_metrics(&self) -> prometheus::Result<String> {
        let now = clock::now();
        if self.span.borrow_mut().check_clock(now).is_err() {
            self.wake_span.notify_one();
        }
        self.report_clock();
        let (metrics, keeper) = (&self.metrics, self.span.borrow());
        let span = keeper.span().filter(|span| span.ceiling >= now.wall);
        metrics.lease_held.set(keeper.is_held(now.wall).into());
        metrics.machine_id.set(span.map_or(-1.0, |span| span.machine.0.into()));
        metrics.lease_remaining.set(span.map_or(0.0, |span| span.ceiling.since(now.wall).as_secs_f64()));
        metrics.pool_record_missing.set(keeper.is_record_missing().into());
        metrics.clock_skew.set(keeper.watch().skew_ms as f64 / 1000.0);
        if let Some(record) = keeper.record() {
            metrics.pool_size.set(record.pool.machine_ids.len() as f64);
            metrics.lease_duration.set(record.pool.lease_duration.as_secs_f64());
            metrics.max_clock_skew.set(record.pool.max_clock_skew.as_secs_f64());
        }
        self.generators.borrow().values().for_each(|generator| self.set_gauges_of(generator, now.wall));
        metrics.render()
    }

    fn set_gauges_of(&self, generator: &Generator, now: UnixMs) {
        let metrics = &self.metrics;
        let set =
            |gauges: &prometheus::GaugeVec, value| gauges.with_label_values(&[generator.name.as_str()]).set(value);
        match (&generator.source, generator.kind.checked_shape()) {
            (Source::Span { ticker, .. }, _) => set(&metrics.space_used, ticker.borrow().grid().used_ratio(now)),
            (Source::Blocks(keeper), _) => {
                let mut keeper = keeper.borrow_mut();
                set(&metrics.space_used, keeper.used_ratio(now));
                set(&metrics.counter_buffered, keeper.buffered(now) as f64);
                set(&metrics.counter_frozen, keeper.is_frozen().into());
                keeper.lead(now).into_iter().for_each(|lead| set(&metrics.counter_lead, lead.as_secs_f64()));
            }
            (Source::Claims(claims), Some(shape)) => {
                set(&metrics.space_used, claims.used_ratio(shape));
                set(&metrics.counter_frozen, claims.is_frozen().into());
            }
            _ => {}
        }
    }

    /// Counts and logs the jumps that have been noticed since the last time.
    pub(super) fn report_clock(&self) {
        let (keeper, metrics) = (self.span.borrow(), &self.metrics);
        let jumps = [
            (keeper.watch().backward_jumps, &metrics.clock_backward_jumps, "back"),
            (keeper.watch().forward_jumps, &metrics.clock_forward_jumps, "forward"),
        ];
        for (seen, counter, direction) in jumps {
            if seen > counter.get() {
                counter.inc_by(seen - counter.get());
                warn!("the clock jumped {direction}; kinds that hold the time may refuse until it is safe again");
            }
        }
    }
}

fn refusal_of(checked: Result<(), Stall>) -> Option<Refusal> {
    match checked {
        Ok(()) | Err(Stall::Tick(_)) => None,
        Err(Stall::Arriving(refusal) | Stall::Refused(refusal)) => Some(refusal),
    }
}
