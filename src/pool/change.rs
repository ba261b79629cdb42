//! Lays a pool file over the stored pool. A pool only grows, and only settings that cannot repeat an ID may change.

use serde_json::Value;

use super::reader::{Mapping, Problems, Reader};
use super::{GeneratorSpec, Kind, MachineIds, Name, Pool, PoolFile, advice};
use crate::time::UnixMs;

const SAFE_GENERATOR_FIELDS: [&str; 2] = ["block", "deny"];

#[derive(Debug)]
pub struct Resolved {
    pub pool: Pool,
    pub changes: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    #[error("the pool file is not valid:{0}")]
    Invalid(Problems),
    #[error("these changes could repeat an ID, so none was made:{0}")]
    Unsafe(Problems),
}

impl PoolFile {
    /// The pool that results from applying this file to `stored`.
    pub fn resolve(&self, stored: Option<&Pool>, now: UnixMs) -> Result<Resolved, ChangeError> {
        let mut resolved = match stored {
            Some(stored) => self.extend(stored)?,
            None => {
                let pool = self.check().map_err(ChangeError::Invalid)?;
                Resolved { changes: vec![format!("machine_ids: {}", pool.machine_ids)], warnings: Vec::new(), pool }
            }
        };
        let Resolved { pool, changes, warnings } = &mut resolved;
        let mut problems = Problems::default();
        for (name, generator) in &pool.generators {
            if stored.is_none_or(|stored| !stored.generators.contains_key(name)) {
                changes.push(format!("generators.{name}: new, of kind {}", generator.kind_name()));
                problems.0.extend(out_of_date(name, &generator.kind, now));
            }
        }
        warnings.extend(advice::warnings(pool, stored, now));
        if problems.0.is_empty() { Ok(resolved) } else { Err(ChangeError::Invalid(problems)) }
    }

    /// This file with every setting that it leaves out taken from `base`.
    pub fn over(&self, base: &Self) -> Self {
        let mut merged = base.0.clone();
        overlay(&mut merged, &self.0);
        Self(merged)
    }

    fn extend(&self, stored: &Pool) -> Result<Resolved, ChangeError> {
        let before = Self::from(stored);
        let mut pool = self.over(&before).check().map_err(ChangeError::Invalid)?;
        let mut warnings = self.left_out(stored, &pool);
        let dropped: MachineIds = stored.machine_ids.iter().filter(|id| !pool.machine_ids.contains(*id)).collect();
        if !dropped.is_empty() {
            warnings.push(format!("machine_ids: the file leaves out {dropped}; they stay in the pool"));
            pool.machine_ids = pool.machine_ids.iter().chain(dropped.iter()).collect();
        }
        // The union must pass the checks too: an old machine ID may not fit a new layout.
        let after = Self::from(&pool);
        after.check().map_err(ChangeError::Invalid)?;

        let mut problems = stored.unsafe_generator_changes(&pool);
        if !pool.shard.is_within(stored.shard) {
            problems.0.push(format!(
                "shard: {} is not a part of the stored {}; a shard can only get finer, as from 0/1 to 0/2",
                pool.shard, stored.shard
            ));
        }
        if !problems.0.is_empty() {
            return Err(ChangeError::Unsafe(problems));
        }
        let settings = differences(&before.0, &after.0).filter(|(key, ..)| *key != "generators");
        let mut changes: Vec<_> = settings.map(|(key, old, new)| format!("{key}: {old} becomes {new}")).collect();
        for (name, old) in &stored.generators {
            let fields = differences(&old.fields, &pool.generators[name].fields);
            changes.extend(fields.map(|(key, old, new)| format!("generators.{name}.{key}: {old} becomes {new}")));
        }
        Ok(Resolved { pool, changes, warnings })
    }

    /// Where the file, read by itself, would say something else than what stays.
    fn left_out(&self, stored: &Pool, merged: &Pool) -> Vec<String> {
        let stays = |path: String, value: String| format!("{path}: the file leaves it out; it stays {value}");
        let (kept, defaults) = (Self::from(merged), Self::default().check().expect("the defaults are valid"));
        let default_file = Self::from(&defaults);
        let settings = differences(&kept.0, &default_file.0);
        let mut warnings: Vec<_> = settings
            .filter(|(key, ..)| *key != "generators" && !gives(&self.0, key))
            .map(|(key, kept, _)| stays(key.clone(), kept))
            .collect();
        let listed = self.0.get("generators").filter(|listed| !listed.is_null());
        for name in stored.generators.keys() {
            let kept = &merged.generators[name];
            match listed.unwrap_or(&default_file.0["generators"])[name.as_str()].as_object() {
                None => warnings.push(stays(format!("generators.{name}"), "in the pool".into())),
                Some(given) => warnings.extend(
                    differences(&kept.fields, &read_alone(given, kept))
                        .map(|(key, kept, _)| stays(format!("generators.{name}.{key}"), kept)),
                ),
            }
        }
        warnings
    }
}

fn gives(fields: &Mapping, key: &str) -> bool {
    fields.get(key).is_some_and(|value| !value.is_null())
}

/// The settings that `given` amounts to as a generator of `kept`'s kind, as far as it can be read without the rest.
fn read_alone(given: &Mapping, kept: &GeneratorSpec) -> Mapping {
    let mut given = given.clone();
    given.insert("kind".into(), kept.kind_name().into());
    GeneratorSpec::read_settings(Reader::new(String::new(), &given, &mut Problems::default())).1
}

impl Pool {
    /// Where `next` redefines a generator of this pool in a way that could repeat its IDs.
    pub fn unsafe_generator_changes(&self, next: &Self) -> Problems {
        let describe = |(name, old): (&Name, &GeneratorSpec)| {
            let Some(new) = next.generators.get(name) else { return Vec::new() };
            differences(&old.fields, &new.fields)
                .filter(|(key, ..)| !SAFE_GENERATOR_FIELDS.contains(&key.as_str()))
                .map(|(key, old, new)| {
                    format!("generators.{name}.{key}: {old} cannot become {new}; keep it, and add a generator under a new name")
                })
                .collect()
        };
        Problems(self.generators.iter().flat_map(describe).collect())
    }
}

/// Another kind or scramble takes other keys, so the stored ones would only hide the real cause of the refusal.
fn overlay(base: &mut Mapping, given: &Mapping) {
    if changes_choice(base, given, "kind") {
        base.clear();
    } else if changes_choice(base, given, "scramble") {
        base.remove("multiplier");
    }
    for (key, value) in given {
        match (base.get_mut(key), value) {
            (Some(_), Value::Null) => {}
            (Some(Value::Object(inner)), Value::Object(given)) => overlay(inner, given),
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

fn changes_choice(stored: &Mapping, given: &Mapping, key: &str) -> bool {
    match (stored.get(key), given.get(key)) {
        (Some(Value::String(stored)), Some(Value::String(given))) => !stored.eq_ignore_ascii_case(given.trim()),
        _ => false,
    }
}

fn differences<'a>(old: &'a Mapping, new: &'a Mapping) -> impl Iterator<Item = (&'a String, String, String)> {
    let show = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    old.iter()
        .filter_map(move |(key, old)| new.get(key).filter(|new| *new != old).map(|new| (key, show(old), show(new))))
}

fn out_of_date(name: &Name, kind: &Kind, now: UnixMs) -> Option<String> {
    let grid = kind.grid()?;
    if grid.epoch > now {
        return Some(format!("generators.{name}.epoch: {} is in the future; pick a date that has passed", grid.epoch));
    }
    (grid.runs_out() <= now).then(|| {
        format!(
            "generators.{name}: its time field ran out at {}; pick a later epoch or more time_bits",
            grid.runs_out()
        )
    })
}
