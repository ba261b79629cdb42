//! Turns the engine's notices into log lines and metrics.

use tracing::{info, warn};

use crate::engine::{Jump, Notice};
use crate::metrics::Metrics;
use crate::pool::Name;
use crate::reserve::{Event, Skip};
use crate::time::duration_text;

pub fn report(notice: &Notice, metrics: &Metrics) {
    fn text(name: &Option<Name>) -> Option<&str> {
        name.as_ref().map(Name::as_str)
    }
    match notice {
        Notice::GeneratorAdded(_) | Notice::GeneratorRetired(_) => {}
        Notice::ClockJumped(jump) => {
            let (counter, direction) = match jump {
                Jump::Back => (&metrics.clock_backward_jumps, "back"),
                Jump::Forward => (&metrics.clock_forward_jumps, "forward"),
            };
            counter.inc();
            warn!("the clock jumped {direction}; kinds that hold the time may refuse until it is safe again");
        }
        Notice::Keeper(name, event) => report_event(event, text(name), metrics),
        Notice::Troubled(name, refusal) => {
            warn!(generator = text(name), code = refusal.code.as_str(), "{}", refusal.detail);
        }
        Notice::Recovered(name) => info!(generator = text(name), "recovered"),
    }
}

fn report_event(event: &Event, generator: Option<&str>, metrics: &Metrics) {
    match *event {
        Event::Operation { name, result } => match generator {
            Some(generator) => metrics.counter_reservations.with_label_values(&[generator, result]).inc(),
            None => metrics.lease_operations.with_label_values(&[name, result]).inc(),
        },
        Event::Probed(state) => metrics.pool_probes.with_label_values(&[state.as_str()]).inc(),
        Event::Doubted(silence) => warn!(
            silence_seconds = silence.as_secs(),
            "the pulse was silent for {}, and its holder did not vouch for that, as after a restore; counters will skip ahead or freeze, and claims take only spare machine IDs for a while",
            duration_text(silence)
        ),
        Event::Skipped(Skip { silence, ref values }) => {
            let (generator, silence) = (generator.unwrap_or_default(), duration_text(silence));
            match values {
                Ok(values) => {
                    metrics.skips.with_label_values(&[generator]).inc();
                    metrics.skipped_values.with_label_values(&[generator]).inc_by(*values);
                    info!(generator, values, "skipped ahead for a silence of {silence}");
                }
                Err(cause) => warn!(generator, "freezing the counter for a silence of {silence}: {cause}"),
            }
        }
        Event::Claimed(machine) => info!(machine_id = machine.0, "claimed a machine ID"),
        Event::TookBack(machine) => {
            info!(machine_id = machine.0, "took back the machine ID after its Lease was deleted")
        }
        Event::Lost(machine) => warn!(machine_id = machine.0, "the Lease no longer names this sidecar"),
        Event::Released(machine) => info!(machine_id = machine.0, "released the machine ID"),
        Event::Quarantined(machine) => {
            warn!(machine_id = machine.0, "quarantined a Lease that was deleted, or that somebody else wrote")
        }
    }
}
