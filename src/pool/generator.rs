//! One entry of `generators`, read and checked.

use serde_json::Value;

use super::kind::Kind;
use super::reader::{Mapping, Reader};
use super::settings;
use crate::id::denylist::Denylist;
use crate::id::outline::Outline;
use crate::id::snowflake::Snowflake;
use crate::id::wrapping::Wrapping;

/// The keys that have no bearing on which ID a value or a slot gets.
pub(super) const FREE_KEYS: [&str; 4] = ["block", "deny", "retired", "earlier"];

#[derive(Clone, Debug, PartialEq)]
pub struct GeneratorSpec {
    pub kind: Kind,
    pub wrapping: Wrapping,
    /// Sidecars do not serve it. Commands keep its counter as safe as any other, so that it can come back.
    pub is_retired: bool,
    /// What its name has stood for before, oldest first.
    pub(super) earlier: Vec<GeneratorSpec>,
    /// Every setting in canonical form, defaults too, so that a later default cannot change a stored generator. A
    /// setting that was added later is left out at its default, since stored generators lack it.
    pub(super) fields: Mapping,
}

impl GeneratorSpec {
    pub(super) fn read(mut reader: Reader) -> Option<Self> {
        let format = settings::read(&mut reader)?;
        let (is_retired, earlier) = (reader.switch("retired"), read_earlier(&mut reader));
        let mut spec = Self::new(format, reader.finish())?;
        (spec.is_retired, spec.earlier) = (is_retired?, earlier?);
        // It has been brought back unchanged.
        if spec.earlier.last().is_some_and(|last| last.is_defined_as(&spec)) {
            spec.earlier.pop();
        }
        if !spec.earlier.is_empty() {
            spec.fields.insert("earlier".into(), spec.earlier.iter().map(|each| definition(&each.fields)).collect());
        }
        Some(spec)
    }

    fn new(format: Option<(Kind, Wrapping)>, fields: Mapping) -> Option<Self> {
        format.map(|(kind, wrapping)| Self { kind, wrapping, is_retired: false, earlier: Vec::new(), fields })
    }

    pub fn retired(&self) -> Self {
        let mut fields = self.fields.clone();
        fields.insert("retired".into(), true.into());
        Self { is_retired: true, fields, ..self.clone() }
    }

    pub fn kind_name(&self) -> &str {
        self.fields["kind"].as_str().unwrap_or_default()
    }

    /// As a pool file gives them.
    pub fn settings(&self) -> Value {
        self.fields.clone().into_iter().filter(|(key, _)| key != "earlier").collect()
    }

    /// Whether the two give the same ID for the same value or slot.
    pub fn is_defined_as(&self, other: &Self) -> bool {
        definition(&self.fields) == definition(&other.fields)
    }

    /// Whether its IDs are decimal numbers below 2^63.
    pub fn is_integer(&self) -> bool {
        self.kind.is_integer() && self.wrapping.is_none()
    }

    /// Its format, if the IDs of a tick are consecutive numbers.
    #[inline]
    pub fn consecutive(&self) -> Option<&Snowflake> {
        self.kind.integers().filter(|snowflake| self.wrapping.is_none() && !snowflake.layout.machine_last)
    }

    /// Its format, if clients may compose its IDs.
    pub fn strips(&self) -> Option<&Snowflake> {
        self.consecutive().filter(|snowflake| snowflake.grid().is_fast())
    }

    /// Whether a double can hold its IDs; for a counter, as long as it is below 2^53.
    pub fn is_small_integer(&self) -> bool {
        self.is_integer() && self.kind.integers().is_none_or(|snowflake| snowflake.layout.bits() <= 53)
    }

    pub fn outline(&self) -> Outline {
        self.wrapping.outline(self.kind.outline())
    }

    pub fn denylist(&self) -> Option<Denylist> {
        self.kind.denied_words().map(|(alphabet, words)| Denylist::new(alphabet, self.wrapping.prefix.len(), words))
    }
}

/// The settings that can never change.
pub(super) fn definition(fields: &Mapping) -> Mapping {
    let fixed = fields.iter().filter(|(key, _)| !FREE_KEYS.contains(&key.as_str()));
    fixed.map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn read_earlier(reader: &mut Reader) -> Option<Vec<GeneratorSpec>> {
    let Some(given) = reader.raw("earlier") else { return Some(Vec::new()) };
    let Some(entries) = given.as_array().and_then(|all| all.iter().map(Value::as_object).collect::<Option<Vec<_>>>())
    else {
        return reader.complain("earlier", "the pool keeps this list by itself; leave it out");
    };
    let read_entry = |entry| {
        let mut reader = reader.nested("earlier", entry);
        GeneratorSpec::new(settings::read(&mut reader)?, reader.finish())
    };
    entries.into_iter().map(read_entry).collect()
}
