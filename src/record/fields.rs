//! The stored form of every record: text fields, as a ConfigMap holds them. Stored pools depend on every name here.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::rc::Rc;
use std::str::FromStr;
use std::time::Duration;

use super::{
    Address, Counter, Fields, Frozen, Lane, Lease, Lineage, Mark, PoolRecord, Pulse, Record, Seen, Usage, Version,
};
use crate::id::grid::MachineId;
use crate::id::key::PoolKey;
use crate::id::number::COUNTER_SPACE;
use crate::pool::{MachineIds, Name, StoredSettings};
use crate::time::UnixMs;

// The format that this build writes for each kind of record, and the newest that it reads. One rises only when an older
// writer would do harm, since an older sidecar then refuses the record. `register.lua` checks the counter's too.
const POOL_FORMAT: u32 = 1;
const KEY_FORMAT: u32 = 1;
const LEASE_FORMAT: u32 = 1;
const PULSE_FORMAT: u32 = 1;
const COUNTER_FORMAT: u32 = 1;
const MARK_FORMAT: u32 = 1;

impl Record {
    /// The fields that replace the state `expected`.
    pub fn to_fields_over(&self, expected: Option<&Version>) -> Fields {
        let mut fields = expected.map(|version| version.unknown_fields.clone()).unwrap_or_default();
        fields.extend(self.to_fields());
        fields
    }

    /// Those of the fields that it was read from which a later version added.
    pub fn unknown_among(&self, fields: &Fields) -> Fields {
        let is_known = |key: &str| match (self, key.split_once('.')) {
            _ if key == "format" => true,
            (Self::Pool(record), Some(("floor", rest))) => !is_of_any(rest, &record.unknown_generators),
            (Self::Pool(_), Some(("freed" | "seen", _))) | (Self::Counter(_), Some(("next", _))) => true,
            (Self::Pool(_), _) => matches!(
                key,
                "pool"
                    | "longest_lease_ms"
                    | "largest_skew_ms"
                    | "key_fingerprint"
                    | "machine_ids_elsewhere"
                    | "shards_elsewhere"
                    | "frozen"
                    | "moves"
                    | "may_lack_generators"
                    | "lost_code_lengths"
                    | "incarnation"
            ),
            (Self::Mark(_), Some(("reached", _))) => true,
            (Self::Mark(_), _) => matches!(key, "reached" | "forgotten" | "mended" | "total" | "newest"),
            (Self::Key(_), _) => key == "key",
            (Self::Lease(_), _) => matches!(key, "holder" | "ceiling"),
            (Self::Pulse(_), _) => matches!(key, "holder" | "beat" | "round_ms" | "silence_ms" | "doubted"),
            (Self::Counter(_), _) => matches!(
                key,
                "shard"
                    | "used"
                    | "next"
                    | "closed"
                    | "frozen"
                    | "incarnation"
                    | "peak"
                    | "window_start"
                    | "window_reserved"
                    | "answered_pulse"
                    | "answered_ms"
            ),
        };
        fields.iter().filter(|(key, _)| !is_known(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    pub fn format(&self) -> u32 {
        match self {
            Self::Pool(_) => POOL_FORMAT,
            Self::Key(_) => KEY_FORMAT,
            Self::Lease(_) => LEASE_FORMAT,
            Self::Pulse(_) => PULSE_FORMAT,
            Self::Counter(_) => COUNTER_FORMAT,
            Self::Mark(_) => MARK_FORMAT,
        }
    }

    pub fn to_fields(&self) -> Fields {
        let mut fields = Fields::new();
        let mut set = |key: &str, value: &dyn Display| drop(fields.insert(key.into(), value.to_string()));
        set("format", &self.format());
        match self {
            Self::Pool(record) => write_pool_record(record, set),
            Self::Key(key) => set("key", &hex::encode(key.0)),
            Self::Lease(lease) => {
                lease.holder.iter().for_each(|holder| set("holder", holder));
                lease.ceiling.iter().for_each(|ceiling| set("ceiling", &ceiling.0));
            }
            Self::Pulse(pulse) => {
                pulse.holder.iter().for_each(|holder| set("holder", holder));
                set("beat", &pulse.beat.0);
                set("round_ms", &pulse.round.as_millis());
                set("silence_ms", &pulse.silence.as_millis());
                pulse.doubted.iter().for_each(|time| set("doubted", &time.0));
            }
            Self::Mark(mark) => write_mark(mark, set),
            Self::Counter(None) => {}
            Self::Counter(Some(counter)) => {
                set("shard", &counter.shard);
                set("used", &counter.used);
                counter.next.iter().for_each(|(lane, next)| set(&lane_key("next", *lane), next));
                counter.closed.iter().for_each(|day| set("closed", day));
                counter.frozen.iter().for_each(|why| set("frozen", &why.as_str()));
                counter.incarnation.iter().for_each(|incarnation| set("incarnation", incarnation));
                write_usage(&counter.usage, set);
            }
        }
        fields
    }

    /// The error never holds a field's value, which may be the key.
    pub fn from_fields(address: &Address, fields: &Fields) -> Result<Self, String> {
        let newest = match address {
            Address::Pool => POOL_FORMAT,
            Address::Key => KEY_FORMAT,
            Address::Lease(_) => LEASE_FORMAT,
            Address::Pulse => PULSE_FORMAT,
            Address::Counter(..) => COUNTER_FORMAT,
            Address::Mark(_) => MARK_FORMAT,
        };
        check_format(optional(fields, "format")?.unwrap_or(newest), newest)?;
        Ok(match address {
            Address::Pool => Self::Pool(Rc::new(pool_record(fields)?)),
            Address::Key => {
                let key = fields.get("key").and_then(|key| PoolKey::parse(key.as_bytes()));
                Self::Key(key.ok_or("its `key` must be 32 bytes, or 64 hex digits")?)
            }
            Address::Lease(_) => {
                Self::Lease(Lease { holder: text(fields, "holder"), ceiling: optional(fields, "ceiling")?.map(UnixMs) })
            }
            Address::Pulse => Self::Pulse(Pulse {
                holder: text(fields, "holder"),
                beat: UnixMs(optional(fields, "beat")?.unwrap_or(0)),
                round: millis(fields, "round_ms")?,
                silence: millis(fields, "silence_ms")?,
                doubted: optional(fields, "doubted")?.map(UnixMs),
            }),
            Address::Counter(..) => Self::Counter(counter(fields)?),
            Address::Mark(_) => Self::Mark(mark(fields)?),
        })
    }
}

pub fn check_format(format: u32, newest: u32) -> Result<(), String> {
    if format > newest {
        return Err(format!(
            "it has format {format}, which is newer than this sideflake's {newest}; upgrade sideflake"
        ));
    }
    Ok(())
}

fn write_pool_record(record: &PoolRecord, mut set: impl FnMut(&str, &dyn Display)) {
    set("pool", &format_args!("{:#}", serde_json::Value::Object(record.unknown_settings.with(&record.pool))));
    set("longest_lease_ms", &record.longest_lease.as_millis());
    set("largest_skew_ms", &record.largest_skew.as_millis());
    set("key_fingerprint", &record.key_fingerprint);
    record.incarnation.iter().for_each(|incarnation| set("incarnation", incarnation));
    if record.may_lack_generators {
        set("may_lack_generators", &true);
    }
    if !record.lost_code_lengths.is_empty() {
        set("lost_code_lengths", &comma_separated(&record.lost_code_lengths));
    }
    let Lineage { machine_ids, shards, freed, seen, moves } = &record.lineage;
    // A frozen pool lists its own machine IDs too. 0.1.0's `apply` would erase `frozen` and start live counters, and
    // this makes it refuse, where a higher format would stop 0.1.0's sidecars as well.
    let own = record.pool.machine_ids.iter().filter(|_| record.is_handed_over);
    let elsewhere: MachineIds = machine_ids.iter().chain(own).collect();
    if !elsewhere.is_empty() {
        set("machine_ids_elsewhere", &elsewhere);
    }
    if record.is_handed_over {
        set("frozen", &Frozen::Exported.as_str());
    }
    if !shards.is_empty() {
        set("shards_elsewhere", &comma_separated(shards));
    }
    for (ceiling, machines) in group(freed) {
        set(&format!("freed.{}", ceiling.0), &machines);
    }
    for (moves, machines) in group(seen) {
        set(&format!("seen.{moves}"), &machines);
    }
    if *moves > 0 {
        set("moves", moves);
    }
    for ((generator, lane), floor) in &record.floors {
        set(&lane_key(&format!("floor.{generator}"), *lane), floor);
    }
}

fn pool_record(fields: &Fields) -> Result<PoolRecord, String> {
    let settings = serde_json::from_str(&required::<String>(fields, "pool")?).map_err(|_| damaged("pool"))?;
    let StoredSettings { pool, unknown, unknown_generators } = StoredSettings::read(&settings)
        .map_err(|problems| format!("this sideflake cannot use its settings; upgrade it:{problems}"))?;
    let mut floors = BTreeMap::new();
    for key in fields.keys() {
        if let Some(rest) = key.strip_prefix("floor.").filter(|rest| !is_of_any(rest, &unknown_generators)) {
            let (generator, lane) = split_lane(rest)?;
            floors.insert((generator.parse()?, lane), value(fields, key)?);
        }
    }
    let mut lineage = lineage(fields)?;
    let (own, elsewhere): (Vec<_>, _) = lineage.machine_ids.iter().partition(|id| pool.machine_ids.contains(*id));
    lineage.machine_ids = elsewhere.into_iter().collect();
    Ok(PoolRecord {
        pool,
        longest_lease: Duration::from_millis(required(fields, "longest_lease_ms")?),
        largest_skew: Duration::from_millis(required(fields, "largest_skew_ms")?),
        key_fingerprint: required(fields, "key_fingerprint")?,
        incarnation: text(fields, "incarnation"),
        floors,
        lineage,
        is_handed_over: fields.contains_key("frozen") || !own.is_empty(),
        may_lack_generators: optional(fields, "may_lack_generators")?.unwrap_or(false),
        lost_code_lengths: set_of(fields, "lost_code_lengths")?,
        unknown_generators,
        unknown_settings: unknown,
    })
}

/// Whether `{generator}[.{lane}]` names one of `generators`.
fn is_of_any(key: &str, generators: &BTreeMap<Name, String>) -> bool {
    key.split('.').next().is_some_and(|name| generators.contains_key(name))
}

fn lineage(fields: &Fields) -> Result<Lineage, String> {
    Ok(Lineage {
        machine_ids: optional(fields, "machine_ids_elsewhere")?.unwrap_or_default(),
        shards: set_of(fields, "shards_elsewhere")?,
        freed: ungroup(fields, "freed.", UnixMs)?,
        seen: ungroup::<u32, _>(fields, "seen.", u64::from)?,
        moves: optional::<u32>(fields, "moves")?.unwrap_or(0).into(),
    })
}

/// Most machine IDs share their value, so each value is stored once, with its machine IDs.
fn group<T: Copy + Ord>(values: &BTreeMap<MachineId, T>) -> impl Iterator<Item = (T, MachineIds)> {
    let machines_of = |value| values.iter().filter(|(_, each)| **each == value).map(|(machine, _)| *machine).collect();
    values.values().copied().collect::<BTreeSet<_>>().into_iter().map(move |value| (value, machines_of(value)))
}

fn ungroup<N: FromStr, T: Copy>(
    fields: &Fields,
    prefix: &str,
    wrap: fn(N) -> T,
) -> Result<BTreeMap<MachineId, T>, String> {
    let mut values = BTreeMap::new();
    for key in fields.keys() {
        if let Some(number) = key.strip_prefix(prefix) {
            let value = wrap(number.parse().map_err(|_| damaged(key))?);
            values.extend(required::<MachineIds>(fields, key)?.iter().map(|machine| (machine, value)));
        }
    }
    Ok(values)
}

fn counter(fields: &Fields) -> Result<Option<Counter>, String> {
    let Some(shard) = optional(fields, "shard")? else { return Ok(None) };
    let next = lanes(fields, "next")?;
    let frozen = fields.get("frozen").map(|why| if why == "exported" { Frozen::Exported } else { Frozen::Lowered });
    Ok(Some(Counter {
        next,
        shard,
        closed: optional(fields, "closed")?,
        frozen,
        used: required(fields, "used")?,
        incarnation: text(fields, "incarnation"),
        usage: usage(fields)?,
    }))
}

fn write_usage(usage: &Usage, mut set: impl FnMut(&str, &dyn Display)) {
    if usage.peak > 0 {
        set("peak", &usage.peak);
        set("window_start", &usage.window_start.0);
        set("window_reserved", &usage.window_reserved);
    }
    if let Some((pulse, silence)) = &usage.answered {
        set("answered_pulse", pulse);
        set("answered_ms", &silence.as_millis());
    }
}

fn usage(fields: &Fields) -> Result<Usage, String> {
    Ok(Usage {
        peak: optional(fields, "peak")?.unwrap_or(0),
        window_start: UnixMs(optional(fields, "window_start")?.unwrap_or(0)),
        window_reserved: optional(fields, "window_reserved")?.unwrap_or(0),
        answered: text(fields, "answered_pulse").zip(Some(millis(fields, "answered_ms")?)),
    })
}

fn write_mark(mark: &Mark, mut set: impl FnMut(&str, &dyn Display)) {
    mark.reached.iter().for_each(|(lane, value)| set(&lane_key("reached", *lane), value));
    mark.forgotten.iter().for_each(|day| set("forgotten", day));
    if mark.seen != Seen::default() {
        set("mended", &mark.seen.mended);
        set("total", &mark.seen.total);
        mark.seen.newest.iter().for_each(|code| set("newest", code));
    }
}

fn mark(fields: &Fields) -> Result<Mark, String> {
    let seen = Seen {
        mended: optional(fields, "mended")?.unwrap_or(0),
        total: optional(fields, "total")?.unwrap_or(0),
        newest: optional(fields, "newest")?,
    };
    Ok(Mark { reached: lanes(fields, "reached")?, forgotten: optional(fields, "forgotten")?, seen })
}

fn lanes(fields: &Fields, stem: &str) -> Result<BTreeMap<Lane, u64>, String> {
    let keys = fields.keys().filter(|key| key.split('.').next() == Some(stem));
    keys.map(|key| Ok((split_lane(key)?.1, value(fields, key)?))).collect()
}

fn comma_separated<T: Display>(values: &BTreeSet<T>) -> String {
    values.iter().map(T::to_string).collect::<Vec<_>>().join(",")
}

fn set_of<T: FromStr + Ord>(fields: &Fields, key: &str) -> Result<BTreeSet<T>, String> {
    let values = fields.get(key).into_iter().flat_map(|values| values.split(','));
    values.map(str::parse).collect::<Result<_, _>>().map_err(|_| damaged(key))
}

fn text(fields: &Fields, key: &str) -> Option<Rc<str>> {
    fields.get(key).filter(|text| !text.is_empty()).map(|text| text.as_str().into())
}

fn millis(fields: &Fields, key: &str) -> Result<Duration, String> {
    Ok(Duration::from_millis(optional(fields, key)?.unwrap_or(0)))
}

fn lane_key(stem: &str, lane: Lane) -> String {
    lane.map_or_else(|| stem.to_owned(), |day| format!("{stem}.{day}"))
}

fn split_lane(key: &str) -> Result<(&str, Lane), String> {
    match key.split_once('.') {
        Some((stem, day)) => Ok((stem, Some(day.parse().map_err(|_| damaged(key))?))),
        None => Ok((key, None)),
    }
}

fn value(fields: &Fields, key: &str) -> Result<u64, String> {
    Some(required(fields, key)?).filter(|value| *value <= COUNTER_SPACE).ok_or_else(|| damaged(key))
}

fn required<T: FromStr>(fields: &Fields, key: &str) -> Result<T, String> {
    optional(fields, key)?.ok_or_else(|| damaged(key))
}

fn optional<T: FromStr>(fields: &Fields, key: &str) -> Result<Option<T>, String> {
    fields.get(key).map(|text| text.parse().map_err(|_| damaged(key))).transpose()
}

fn damaged(key: &str) -> String {
    format!("its field {key:?} is missing or damaged; delete it and run `sideflake recover`")
}
