//! The Prometheus registry. Every series carries its pool, and no label value comes from a request.

use std::collections::HashMap;

use prometheus::core::Collector;
use prometheus::local::LocalHistogram;
use prometheus::{
    Gauge, GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, Opts, Registry, TextEncoder,
};

use crate::record::LeaseState;
use crate::refusal::Code;

const RESULTS: [&str; 3] = ["ok", "conflict", "error"];

pub struct Metrics {
    registry: Registry,
    pub ids_issued: IntCounterVec,
    requests_refused: IntCounterVec,
    /// Unshared, so that a request pays for no atomic operations. `render` flushes it.
    pub request_duration: LocalHistogram,
    pub connections: Gauge,
    pub unsent_bytes: Gauge,
    pub sidecar_failing: Gauge,
    pub generator_failing: GaugeVec,
    pub trouble: GaugeVec,
    pub lease_held: Gauge,
    pub machine_id: Gauge,
    pub lease_remaining: Gauge,
    pub lease_duration: Gauge,
    pub lease_operations: IntCounterVec,
    pub pool_size: Gauge,
    pub pool_record_missing: Gauge,
    pub pool_record_copy: Gauge,
    pub lease_needed: Gauge,
    pub pulse_needed: Gauge,
    pub pulse_pod: Gauge,
    pub pulse_left_out: Gauge,
    pub pulse_silence: Gauge,
    pub last_doubt: Gauge,
    pub skips: IntCounterVec,
    pub skipped_values: IntCounterVec,
    pub pool_probes: IntCounterVec,
    pub clock_backward_jumps: IntCounter,
    pub clock_forward_jumps: IntCounter,
    pub clock_skew: Gauge,
    pub max_clock_skew: Gauge,
    pub counter_buffered: GaugeVec,
    pub counter_frozen: GaugeVec,
    pub counter_lead: GaugeVec,
    pub counter_reservations: IntCounterVec,
    pub space_used: GaugeVec,
    pub store_request_duration: HistogramVec,
}

impl Metrics {
    pub fn new(pool: &str, namespace: &str) -> prometheus::Result<Self> {
        let registry = Registry::new();
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        let labels =
            HashMap::from([("pool".to_owned(), pool.to_owned()), ("pool_namespace".to_owned(), namespace.to_owned())]);
        let opts = |name: &str, help: &str| Opts::new(name, help).namespace("sideflake").const_labels(labels.clone());
        let gauge = |name, help| add(&registry, Gauge::with_opts(opts(name, help)));
        let per_generator = |name, help| add(&registry, GaugeVec::new(opts(name, help), &["generator"]));
        let counter = |name, help| add(&registry, IntCounter::with_opts(opts(name, help)));
        let counters = |name, help, labels: &[&str]| add(&registry, IntCounterVec::new(opts(name, help), labels));
        let buckets = |name, help, bounds: &[f64]| HistogramOpts::from(opts(name, help)).buckets(bounds.to_vec());

        let build = opts("build_info", "Always 1, with the version as a label.")
            .const_label("version", env!("CARGO_PKG_VERSION"));
        add(&registry, Gauge::with_opts(build))?.set(1.0);
        let request_bounds = [1e-5, 5e-5, 1e-4, 5e-4, 1e-3, 5e-3, 0.01, 0.05, 0.1, 0.5, 1.0, 2.0];
        let request_duration =
            buckets("request_duration_seconds", "Time to answer a request for IDs.", &request_bounds);
        let store_duration =
            buckets("store_request_duration_seconds", "Time that a store call took.", prometheus::DEFAULT_BUCKETS);
        let trouble = opts("trouble", "1 for each present trouble, by its root cause and whether it has stopped IDs.");
        let metrics = Self {
            ids_issued: counters("ids_issued_total", "IDs handed out.", &["generator"])?,
            requests_refused: counters(
                "requests_refused_total",
                "Requests that got no IDs.",
                &["generator", "reason"],
            )?,
            request_duration: add(&registry, Histogram::with_opts(request_duration))?.local(),
            connections: gauge("connections", "Open connections on the socket.")?,
            unsent_bytes: gauge("unsent_bytes", "Memory held for large replies that clients have not read.")?,
            sidecar_failing: gauge("sidecar_failing", "1 while its Lease, clock or store keeps it from issuing.")?,
            generator_failing: per_generator("generator_failing", "1 while it cannot issue, for a cause of its own.")?,
            trouble: add(&registry, GaugeVec::new(trouble, &["cause", "generator", "stopped"]))?,
            lease_held: gauge("lease_held", "1 while the Lease names this sidecar and its span has not ended.")?,
            machine_id: gauge("machine_id", "The machine ID in use, or -1.")?,
            lease_remaining: gauge("lease_remaining_seconds", "How long leased IDs can be issued without the store.")?,
            lease_duration: gauge("lease_duration_seconds", "The pool's lease_duration.")?,
            lease_operations: counters(
                "lease_operations_total",
                "Attempts to change a Lease.",
                &["operation", "result"],
            )?,
            pool_size: gauge("pool_size", "Machine IDs in the pool.")?,
            pool_record_missing: gauge("pool_record_missing", "1 while the store has no pool record.")?,
            pool_record_copy: gauge("pool_record_copy", "1 while the pool record is a copy that awaits `recover`.")?,
            lease_needed: gauge("lease_needed", "1 unless no generator in use needs a machine ID.")?,
            pulse_needed: gauge("pulse_needed", "1 if the pool is guarded against restores by a pulse.")?,
            pulse_pod: gauge("pulse_pod", "1 in the pulse pod, which has no app.")?,
            pulse_left_out: gauge(
                "pulse_left_out",
                "1 while this sidecar may not use the pulse, and so reserves nothing.",
            )?,
            pulse_silence: gauge("pulse_silence_seconds", "The sum of the pool's doubtful silences.")?,
            last_doubt: gauge("last_doubt_timestamp_seconds", "When the last doubtful silence ended, or 0.")?,
            skips: counters("skips_total", "Times that a counter skipped ahead after a doubt.", &["generator"])?,
            skipped_values: counters("skipped_values_total", "Values skipped after doubts.", &["generator"])?,
            pool_probes: counters("pool_probes_total", "Leases read at random, by state.", &["state"])?,
            clock_backward_jumps: counter("clock_backward_jumps_total", "Steps back of the clock by more than 10 ms.")?,
            clock_forward_jumps: counter(
                "clock_forward_jumps_total",
                "Steps forward of the clock by more than max_clock_skew.",
            )?,
            clock_skew: gauge("clock_skew_seconds", "The own clock minus the store's, to about a second.")?,
            max_clock_skew: gauge("max_clock_skew_seconds", "The pool's max_clock_skew.")?,
            counter_buffered: per_generator("counter_buffered", "Values reserved and not yet issued.")?,
            counter_frozen: per_generator("counter_frozen", "1 while the counter is frozen, blank or missing.")?,
            counter_lead: per_generator("counter_lead_seconds", "How long the pace needs to pass all reserved codes.")?,
            counter_reservations: counters(
                "counter_reservations_total",
                "Attempts to reserve a block.",
                &["generator", "result"],
            )?,
            space_used: per_generator("space_used_ratio", "The used share of the values, codes or time field.")?,
            store_request_duration: add(&registry, HistogramVec::new(store_duration, &["store"]))?,
            registry: registry.clone(),
        };
        // A series that starts at zero lets `increase` see its first event.
        for operation in ["claim", "renew", "release", "recreate", "quarantine", "take_back"] {
            RESULTS.iter().for_each(|result| drop(metrics.lease_operations.with_label_values(&[operation, result])));
        }
        for state in LeaseState::ALL {
            metrics.pool_probes.with_label_values(&[state.as_str()]);
        }
        metrics.start_generator("", false);
        Ok(metrics)
    }

    pub fn start_generator(&self, name: &str, reserves_blocks: bool) {
        for code in Code::ALL.iter().filter(|code| name.is_empty() || **code != Code::UnknownGenerator) {
            self.requests_refused.with_label_values(&[name, code.as_str()]);
        }
        if reserves_blocks {
            RESULTS.iter().for_each(|result| drop(self.counter_reservations.with_label_values(&[name, result])));
            self.skips.with_label_values(&[name]);
            self.skipped_values.with_label_values(&[name]);
        }
    }

    /// `generator` is a name from the pool record, or empty.
    pub fn count_refusal(&self, generator: &str, code: Code) {
        self.requests_refused.with_label_values(&[generator, code.as_str()]).inc();
    }

    pub fn render(&self) -> prometheus::Result<String> {
        self.request_duration.flush();
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}

fn add<C: Collector + Clone + 'static>(registry: &Registry, collector: prometheus::Result<C>) -> prometheus::Result<C> {
    let collector = collector?;
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}
