//! `sideflake status`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use super::manage;
use super::output::print;
use super::place::Place;
use super::settings::Settings;
use super::table::table;
use crate::admin::{self, CounterStatus, PulseReading};
use crate::pool::{MachineIds, PoolFile, Restores, Share, value};
use crate::record::{Frozen, Lease, LeaseState, Ownership, StoreError};
use crate::reserve::ways_on;
use crate::time::duration_text;

/// Show the pool's machine IDs, holders, ceilings and counters
#[derive(Args)]
#[command(after_help = "Example:\n  sideflake status --store kubernetes --namespace shop")]
pub struct Status {
    /// As JSON, with every machine ID
    #[arg(long)]
    json: bool,
}

impl Status {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let (stores, place) = settings.named_stores().await?;
        let status = place.name_in(manage::admin(&stores).status().await)?;
        if self.json { print(format_args!("{:#}", as_json(&place, &status))) } else { print(as_text(&place, &status)) }
    }
}

fn counter_state(counter: &Result<Option<CounterStatus>, StoreError>) -> String {
    match counter {
        Ok(Some(CounterStatus { is_copy: true, .. })) => "copy".into(),
        Ok(Some(found)) => found.counter.frozen.map_or("ok".into(), |why| format!("frozen ({})", <&str>::from(why))),
        Ok(None) => "missing".into(),
        Err(error) => format!("unknown: {error}"),
    }
}

fn as_json(place: &Place, status: &admin::Status) -> Value {
    let leases = status.leases.iter().map(|(machine, lease)| {
        let ceiling = lease.as_ref().and_then(|lease| lease.ceiling);
        json!({
            "machine_id": machine.0,
            "state": LeaseState::of(lease.as_ref(), status.store_time).as_str(),
            "holder": lease.as_ref().and_then(|lease| lease.holder.as_deref()),
            "overdue": status.is_overdue(lease.as_ref()),
            "ceiling": ceiling.map(|ceiling| ceiling.to_string()),
            "ceiling_ms": ceiling.map(|ceiling| ceiling.0),
        })
    });
    let counters = status.counters.iter().map(|(name, counter)| {
        let mut entry = json!({"generator": name.as_str(), "state": counter_state(counter)});
        if let Ok(Some(CounterStatus { counter, skip_pending, .. })) = counter {
            entry["skip_pending_for_ms"] = json!(skip_pending.as_millis());
            entry["skip_made_for_ms"] = json!(counter.usage.answered.as_millis());
            entry["shard"] = counter.shard.to_string().into();
            for (lane, next) in &counter.next {
                match lane {
                    Some(day) => entry["days"][day.to_string()] = next.to_string().into(),
                    None => entry["next"] = next.to_string().into(),
                }
            }
        }
        entry
    });
    let pulse = status.pulse.as_ref().map(|reading| {
        json!({
            "holder": reading.pulse.holder.as_deref(),
            "beat": reading.pulse.beat.to_string(),
            "silent_for_ms": reading.silent_for().map(|silence| silence.as_millis()),
            "silence_ms": reading.pulse.silence.as_millis(),
            "last_doubt": reading.pulse.doubted.map(|time| time.to_string()),
        })
    });
    json!({
        "pool": place.pool.as_str(),
        "store": place.store,
        "store_time": status.store_time.to_string(),
        "copy": status.is_copy,
        "frozen": status.record.is_handed_over,
        "owns": status.record.ownership.owned,
        "grants": status.record.ownership.grants,
        "created": status.record.created,
        "pulse": pulse,
        "key_fingerprint": status.record.key_fingerprint,
        "settings": value::safe_for_javascript(PoolFile::from(&status.record.pool).0.into()),
        "leases": leases.collect::<Value>(),
        "counters": counters.collect::<Value>(),
    })
}

/// What the tables do not show: a copy, moves, generators of a later version, overdue holders, the pulse, doubts and skips.
fn notes(status: &admin::Status) -> Vec<String> {
    let seconds = |time: Duration| duration_text(Duration::from_secs(time.as_secs()));
    let mut notes = Vec::new();
    if status.is_copy {
        notes.push("copy: sidecars refuse this pool; once its source is gone, run `sideflake recover`".into());
    }
    if status.record.is_handed_over {
        notes.push("frozen: `export --freeze` has stopped this pool's counters".into());
    }
    let Ownership { owned, grants, .. } = &status.record.ownership;
    notes.extend(status.record.is_retired().then(|| "retired: sidecars refuse this pool".into()));
    notes.extend((*owned != Share::all()).then(|| format!("owns: {owned}")));
    let grants = grants.values().filter(|grant| !grant.share.is_empty());
    notes.extend(grants.map(|grant| format!("gave: {} to {}", grant.share, grant.to.escape_debug())));
    notes.extend(status.record.unknown_generators.values().map(|reason| format!("unknown: {reason}")));
    let overdue = status.leases.iter().filter(|(_, lease)| status.is_overdue(lease.as_ref()));
    let overdue: MachineIds = overdue.map(|(machine, _)| *machine).collect();
    if !overdue.is_empty() {
        notes.push(format!(
            "overdue: the holders of machine IDs {overdue} have stopped renewing, so they were killed or are cut off; \
             each is free once its ceiling has passed"
        ));
    }
    if status.record.pool.restores == Restores::Ignore {
        notes.push("restores: ignore, so a restore of etcd would repeat IDs".into());
    } else if let Some(reading @ PulseReading { pulse, .. }) = &status.pulse {
        let holder = pulse.holder.as_ref().map_or("nobody".into(), |holder| holder.escape_debug().to_string());
        notes.push(format!("pulse: held by {holder}, last beat {}", pulse.beat));
        notes
            .extend(reading.silent_for().map(|time| format!("doubt: the pulse has been silent for {}", seconds(time))));
        notes.extend(
            pulse.doubted.map(|time| format!("doubt: {} of silence in all, until {time}", seconds(pulse.silence))),
        );
    }
    for (name, found) in status.counters.iter().filter_map(|(name, found)| Some((name, found.as_ref().ok()?.as_ref()?)))
    {
        if found.counter.frozen == Some(Frozen::Doubted) {
            notes.push(format!("frozen: {name} could not afford its skip. {}", ways_on(name)));
        }
        let made = if found.counter.usage.skipped > 0 { found.counter.usage.answered } else { Duration::ZERO };
        for (verb, silence) in [("has skipped", made), ("will skip", found.skip_pending)] {
            notes.extend(
                (!silence.is_zero()).then(|| format!("skip: {name} {verb} for {} of silence", seconds(silence))),
            );
        }
    }
    notes
}

fn as_text(place: &Place, status: &admin::Status) -> String {
    let (pool, none) = (&status.record.pool, || "-".to_owned());
    let (free, taken): (Vec<_>, Vec<_>) = status
        .leases
        .iter()
        .partition(|(_, lease)| LeaseState::of(lease.as_ref(), status.store_time) == LeaseState::Free);
    let taken = taken.into_iter().map(|(machine, lease)| {
        let Lease { holder, ceiling } = lease.clone().unwrap_or_default();
        let holder = holder.map_or_else(none, |holder| holder.escape_debug().to_string());
        let overdue = if status.is_overdue(lease.as_ref()) { " (overdue)" } else { "" };
        let state = format!("{}{overdue}", LeaseState::of(lease.as_ref(), status.store_time).as_str());
        [machine.to_string(), state, holder, ceiling.map_or_else(none, |ceiling| ceiling.to_string())]
    });
    let free: MachineIds = free.into_iter().map(|(machine, _)| *machine).collect();
    let free_row = (!free.is_empty()).then(|| [free.to_string(), "free".into(), none(), none()]);

    let generators = pool.generators.iter().map(|(name, generator)| {
        let found = status.counters.iter().find(|(counted, _)| counted == name).map(|(_, counter)| counter);
        let counter = found
            .and_then(|counter| Some(&counter.as_ref().ok()?.as_ref()?.counter))
            .filter(|counter| !counter.next.is_empty());
        let lanes = counter.iter().flat_map(|counter| &counter.next);
        let next = lanes.map(|(day, next)| day.map_or_else(|| next.to_string(), |day| format!("{day}={next}")));
        let next = if counter.is_some() { next.collect::<Vec<_>>().join(" ") } else { none() };
        let shard = counter.map_or_else(none, |counter| counter.shard.to_string());
        let kind = format!("{}{}", generator.kind_name(), if generator.is_retired { " (retired)" } else { "" });
        [name.to_string(), kind, shard, found.map_or_else(none, counter_state), next]
    });
    format!(
        "{place}\n{} of {} machine IDs free, lease_duration {}, max_clock_skew {}, shard {}\n{}\n{}\n\n{}",
        free.len(),
        pool.machine_ids.len(),
        duration_text(pool.lease_duration),
        duration_text(pool.max_clock_skew),
        pool.shard,
        notes(status).iter().map(|note| format!("{note}\n")).collect::<String>(),
        table(["MACHINE ID", "STATE", "HOLDER", "CEILING"], taken.chain(free_row)),
        table(["GENERATOR", "KIND", "SHARD", "COUNTER", "NEXT"], generators)
    )
}
