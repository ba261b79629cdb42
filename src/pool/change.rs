//! Lays a pool file over the stored pool. A pool only grows, and only settings that cannot repeat an ID may change.

use serde_json::Value;

use super::generator::{FREE_KEYS, definition};
use super::reader::{Mapping, Problems, Reader};
use super::{GeneratorSpec, Kind, MachineIds, Name, Pool, PoolFile, advice, settings};
use crate::id::grid::AFTER_THE_END;
use crate::time::UnixMs;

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
        let (mut problems, mut repeats) = (Problems::default(), Problems::default());
        for (name, generator) in &pool.generators {
            let old = stored.and_then(|stored| stored.generators.get(name));
            changes.extend(change_of_service(old, generator).map(|change| format!("generators.{name}: {change}")));
            if !old.is_some_and(|old| old.is_defined_as(generator)) {
                problems.0.extend(out_of_date(name, &generator.kind, now).filter(|_| !generator.is_retired));
                repeats.0.extend(generator.check_succession(now).err().map(|why| format!("generators.{name}: {why}")));
            }
        }
        if !repeats.0.is_empty() {
            return Err(ChangeError::Unsafe(repeats));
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

    /// `backup`, with those generators retired that this later file defines in another way, or leaves out and has
    /// too many machine IDs for.
    pub fn retire_redefined(&self, backup: &Pool) -> Pool {
        let later = self.over(&Self::from(backup)).check().or_else(|_| self.check()).unwrap_or_default();
        let highest = later.machine_ids.iter().next_back().filter(|_| gives(&self.0, "machine_ids"));
        let mut pool = backup.clone();
        for (name, old) in &mut pool.generators {
            let is_given = self.0.get("generators").is_some_and(|listed| listed.get(name.as_str()).is_some());
            let is_redefined = later.generators.get(name).is_some_and(|new| !new.is_defined_as(old));
            let is_outgrown = old.kind.grid().zip(highest).is_some_and(|(grid, highest)| !grid.fits(highest));
            if is_given && is_redefined || !is_given && is_outgrown {
                *old = old.retired();
            }
        }
        pool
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
            let fields = differences(&old.fields, &pool.generators[name].fields).filter(|(key, ..)| is_setting(key));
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
        for (name, _) in stored.in_service() {
            let kept = &merged.generators[name];
            match listed.unwrap_or(&default_file.0["generators"])[name.as_str()].as_object() {
                None => warnings.push(stays(format!("generators.{name}"), "in the pool".into())),
                Some(given) => {
                    let alone = read_alone(given, kept);
                    let is_left_out = |key: &str| is_setting(key) && (alone.contains_key(key) || !gives(given, key));
                    let left_out = differences(&kept.fields, &alone).filter(|(key, ..)| is_left_out(key));
                    warnings.extend(left_out.map(|(key, kept, _)| stays(format!("generators.{name}.{key}"), kept)));
                }
            }
        }
        warnings
    }
}

fn change_of_service(old: Option<&GeneratorSpec>, new: &GeneratorSpec) -> Option<String> {
    match old {
        None => Some(format!("new, of kind {}", new.kind_name())),
        Some(old) if !old.is_defined_as(new) => Some("defined anew".into()),
        Some(old) if old.is_retired == new.is_retired => None,
        Some(_) => Some(if new.is_retired { "retired" } else { "brought back" }.into()),
    }
}

fn is_setting(key: &str) -> bool {
    !["retired", "earlier"].contains(&key)
}

fn gives(fields: &Mapping, key: &str) -> bool {
    fields.get(key).is_some_and(|value| !value.is_null())
}

/// The settings that `given` amounts to as a generator of `kept`'s kind, as far as it can be read without the rest.
fn read_alone(given: &Mapping, kept: &GeneratorSpec) -> Mapping {
    let mut given = given.clone();
    given.insert("kind".into(), kept.kind_name().into());
    let mut problems = Problems::default();
    let mut reader = Reader::new(String::new(), &given, &mut problems);
    settings::read(&mut reader);
    reader.finish()
}

impl Pool {
    /// Where `next` redefines a generator of this pool in a way that could repeat its IDs.
    pub fn unsafe_generator_changes(&self, next: &Self) -> Problems {
        let describe = |(name, old): (&Name, &GeneratorSpec)| {
            let Some(new) = next.generators.get(name).filter(|new| !new.succeeds(old)) else { return Vec::new() };
            let is_same_kind = old.kind_name() == new.kind_name();
            let way = match old.is_retired {
                true => "give its kind and all its settings, to define it anew".into(),
                false => format!("run `sideflake retire {name}` first"),
            };
            differences(&old.fields, &new.fields)
                .filter(|(key, ..)| !FREE_KEYS.contains(&key.as_str()) && (is_same_kind || *key == "kind"))
                .map(|(key, old, new)| {
                    format!("generators.{name}.{key}: {old} cannot become {new}; keep it, and add a generator under a new name, or {way}")
                })
                .collect()
        };
        Problems(self.generators.iter().flat_map(describe).collect())
    }
}

/// Another kind or scramble takes other keys, so the stored ones would only hide the real cause of the refusal. Of a
/// retired generator that is defined again, only the memory stays.
fn overlay(base: &mut Mapping, given: &Mapping) {
    let is_defined_again = base.get("retired") == Some(&Value::Bool(true)) && gives(given, "kind");
    let mut earlier = earlier_in(base).to_vec();
    earlier.extend(is_defined_again.then(|| definition(base).into()));
    let news: Vec<_> = earlier_in(given).iter().filter(|each| !earlier.contains(each)).cloned().collect();
    earlier.extend(news);
    if is_defined_again || changes_choice(base, given, "kind") {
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
    if !earlier.is_empty() {
        base.insert("earlier".into(), earlier.into());
    }
}

fn earlier_in(generator: &Mapping) -> &[Value] {
    generator.get("earlier").and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn changes_choice(stored: &Mapping, given: &Mapping, key: &str) -> bool {
    match (stored.get(key), given.get(key)) {
        (Some(Value::String(stored)), Some(Value::String(given))) => !stored.eq_ignore_ascii_case(given.trim()),
        _ => false,
    }
}

/// A setting may be on one side alone, since some are not stored at their default.
fn differences<'a>(old: &'a Mapping, new: &'a Mapping) -> impl Iterator<Item = (&'a String, String, String)> {
    let show = |value: Option<&Value>| match value {
        Some(Value::String(text)) => text.clone(),
        Some(value) => value.to_string(),
        None => "the default".into(),
    };
    let keys = old.keys().chain(new.keys().filter(|key| !old.contains_key(*key)));
    keys.filter(|key| old.get(*key) != new.get(*key)).map(move |key| (key, show(old.get(key)), show(new.get(key))))
}

fn out_of_date(name: &Name, kind: &Kind, now: UnixMs) -> Option<String> {
    let grid = kind.grid()?;
    if grid.epoch > now {
        return Some(format!("generators.{name}.epoch: {} is in the future; pick a date that has passed", grid.epoch));
    }
    (grid.runs_out() <= now)
        .then(|| format!("generators.{name}: its time field ran out at {}. {AFTER_THE_END}", grid.runs_out()))
}
