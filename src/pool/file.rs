//! A pool file: from text to a mapping, from a mapping to a checked pool, and back.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::reader::{Mapping, Problems, Reader, choose};
use super::{GeneratorSpec, MachineIds, Name, Pool, Restores, Shard, value, yaml};
use crate::time::duration_text;

pub const MAX_FILE_BYTES: usize = 256 * 1024;
const MAX_GENERATORS: usize = 100;

/// A pool file as written: well-formed, but not checked, and perhaps only part of a pool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PoolFile(pub Mapping);

impl PoolFile {
    /// Reads YAML, or JSON.
    pub fn parse(text: &str) -> Result<Self, Problems> {
        let fail = |problem: String| Err(Problems(vec![problem]));
        if text.len() > MAX_FILE_BYTES {
            return fail(format!("a pool file has at most {} KiB", MAX_FILE_BYTES / 1024));
        }
        match yaml::parse(text) {
            Ok(Value::Object(fields)) => Ok(Self(fields)),
            Ok(Value::Null) => Ok(Self::default()),
            Ok(_) => fail("expected settings such as `machine_ids: 0-255`, one a line".into()),
            Err(error) if text.contains("{n}") => {
                fail(format!("this is not valid YAML: {error}; a pattern needs quotes"))
            }
            Err(error) => fail(format!("this is not valid YAML: {error}")),
        }
    }

    /// The pool that this file describes by itself, with defaults for what it leaves out.
    pub fn check(&self) -> Result<Pool, Problems> {
        let mut problems = Problems::default();
        let mut reader = Reader::new(String::new(), &self.0, &mut problems);
        let pool = read_pool(&mut reader, read_generators);
        reader.finish();
        pool.filter(|_| problems.0.is_empty()).ok_or(problems)
    }
}

impl From<&Pool> for PoolFile {
    fn from(pool: &Pool) -> Self {
        let generators = pool.generators.iter().map(|(name, each)| (name.to_string(), each.fields.clone().into()));
        // Its default is not stored, so that an upgrade leaves the settings as they are.
        let restores = (pool.restores == Restores::Ignore).then(|| ("restores", "ignore".into()));
        let settings = [
            ("machine_ids", pool.machine_ids.to_string().into()),
            ("lease_duration", duration_text(pool.lease_duration).into()),
            ("max_clock_skew", duration_text(pool.max_clock_skew).into()),
            ("shard", pool.shard.to_string().into()),
        ];
        let settings =
            settings.into_iter().chain(restores).chain([("generators", Value::Object(generators.collect()))]);
        Self(settings.map(|(key, value)| (key.to_owned(), value)).collect())
    }
}

pub(super) fn read_pool(
    reader: &mut Reader,
    read_generators: impl FnOnce(&mut Reader) -> BTreeMap<Name, GeneratorSpec>,
) -> Option<Pool> {
    let ranges = reader.raw("machine_ids").map_or(Ok(vec!["0-255".into()]), value::list);
    let machine_ids = ranges.and_then(|ranges| ranges.join(",").parse::<MachineIds>());
    let machine_ids = machine_ids.map_or_else(|problem| reader.complain("machine_ids", problem), Some);
    let lease_duration = reader.scalar("lease_duration", Some("10m"), |text| {
        Ok((value::duration(text, Duration::from_secs(2)..=Duration::from_hours(24))?, ()))
    });
    let max_clock_skew = reader.scalar("max_clock_skew", Some("30s"), |text| {
        match value::duration(text, Duration::from_secs(1)..=Duration::from_hours(24))? {
            skew if skew.subsec_nanos() == 0 => Ok((skew, ())),
            _ => Err(format!("{text} is not whole seconds, which is all that the API server's clock shows")),
        }
    });
    let shard = reader.scalar("shard", Some("0/1"), |text| Ok((text.parse::<Shard>()?, ())));
    let choices = [("guard", Restores::Guard), ("ignore", Restores::Ignore)];
    let restores = reader.scalar("restores", Some("guard"), |text| choose(text, &choices));
    let generators = read_generators(reader);

    let highest = machine_ids.as_ref()?.iter().next_back()?;
    for (name, generator) in generators.iter().filter(|(_, generator)| !generator.is_retired) {
        if let Some(grid) = generator.kind.grid().filter(|grid| !grid.fits(highest)) {
            let problem =
                format!("{highest} does not fit generator {name}, which has room for 0-{}", grid.machines - 1);
            reader.complain::<()>("machine_ids", problem);
        }
    }
    Some(Pool {
        machine_ids: machine_ids?,
        lease_duration: lease_duration?,
        max_clock_skew: max_clock_skew?,
        shard: shard?,
        restores: restores?,
        generators,
    })
}

fn read_generators(reader: &mut Reader) -> BTreeMap<Name, GeneratorSpec> {
    let defaults = json!({"snowflake": {"kind": "snowflake"}, "code": {"kind": "code"}});
    let entries = match reader.raw("generators").unwrap_or(&defaults) {
        Value::Object(entries) if (1..=MAX_GENERATORS).contains(&entries.len()) => entries,
        _ => {
            let problem =
                format!("expected 1 to {MAX_GENERATORS} names with settings, as in `order: {{kind: counter}}`");
            return reader.complain("generators", problem).unwrap_or_default();
        }
    };
    let read_entry = |(name, settings): (&String, &Value)| {
        let name = name.parse::<Name>().map_or_else(|problem| reader.complain("generators", problem), Some)?;
        let path = format!("generators.{name}");
        match settings {
            Value::Object(given) => Some((name, GeneratorSpec::read(reader.nested(&path, given))?)),
            _ => reader.complain(&path, "expected settings such as {kind: snowflake}"),
        }
    };
    entries.iter().filter_map(read_entry).collect()
}
