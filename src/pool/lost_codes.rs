//! What a lost key may have written. Another key's codes would collide with that by chance, so it is barred for good.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::generator::definition;
use super::stored::read_generator;
use super::{GeneratorSpec, Name};

/// The definitions of each name, as stored, since a later version may have written them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LostCodes(BTreeMap<String, Vec<Value>>);

impl LostCodes {
    /// Notes all that the name has stood for, if any of it needed the key.
    pub fn add(&mut self, name: &Name, generator: &GeneratorSpec) {
        let current = generator.kind.needs_key().then_some(generator);
        let history: Vec<_> = generator.earlier.iter().chain(current).collect();
        if history.iter().any(|each| each.kind.needs_key()) {
            self.note(name.as_str(), history.iter().map(|each| definition(&each.fields).into()));
        }
    }

    pub fn extend(&mut self, other: &Self) {
        other.0.iter().for_each(|(name, definitions)| self.note(name, definitions.iter().cloned()));
    }

    fn note(&mut self, name: &str, definitions: impl Iterator<Item = Value>) {
        let known = self.0.entry(name.to_owned()).or_default();
        for definition in definitions {
            if !known.contains(&definition) {
                known.push(definition);
            }
        }
    }

    /// A generator must stay apart from all that its name stood for, and codes must stay apart from all lost codes.
    /// `lengths` are those of the lost codes of which nothing else is known.
    pub fn check(&self, lengths: &BTreeSet<usize>, name: &Name, generator: &GeneratorSpec) -> Result<(), String> {
        let shape = generator.kind.shape_and_deny().map(|(shape, _)| shape);
        let refuse = |lost: String| {
            Err(format!(
                "generators.{name}: it could repeat the IDs of {lost}, whose key is lost; take it out of the pool \
                 file, and add a generator with another length or prefix"
            ))
        };
        for (lost_name, lost) in self.0.iter().flat_map(|(name, all)| all.iter().map(move |each| (name, each))) {
            let is_namesake = lost_name == name.as_str();
            let meets = |lost: GeneratorSpec| {
                (is_namesake || lost.kind.needs_key()) && lost.outline().meets(&generator.outline())
            };
            if (is_namesake || shape.is_some()) && meets(read_generator(name, lost)?) {
                return refuse(format!("{lost_name} {lost}"));
            }
        }
        // Those may have had a check character.
        let own = shape.map(|shape| {
            let whole = generator.wrapping.length(shape.length);
            [whole, whole - generator.wrapping.prefix.len()]
        });
        match lengths.iter().find(|lost| own.iter().flatten().any(|own| [**lost, **lost + 1].contains(own))) {
            Some(length) => refuse(format!("codes of {length} characters, with or without a check character")),
            None => Ok(()),
        }
    }
}
