//! Reads one mapping of the pool file, collecting every problem and the canonical form of every value.

use std::fmt;
use std::ops::RangeInclusive;

use serde_json::{Map, Value};

use super::value;
use crate::refusal::quoted;

pub type Mapping = Map<String, Value>;

/// Everything that is wrong with a file, each as `field: what to do`.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
pub struct Problems(pub Vec<String>);

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|problem| write!(f, "\n  {problem}"))
    }
}

pub struct Reader<'a> {
    path: String,
    given: &'a Mapping,
    known: Vec<&'static str>,
    canonical: Mapping,
    pub problems: &'a mut Problems,
}

impl<'a> Reader<'a> {
    /// `path` is empty, or ends with a dot.
    pub fn new(path: String, given: &'a Mapping, problems: &'a mut Problems) -> Self {
        Self { path, given, known: Vec::new(), canonical: Mapping::new(), problems }
    }

    pub fn complain<T>(&mut self, key: &str, problem: impl fmt::Display) -> Option<T> {
        self.problems.0.push(format!("{}{key}: {problem}", self.path));
        None
    }

    /// The value as given. An empty one counts as left out.
    pub fn raw(&mut self, key: &'static str) -> Option<&'a Value> {
        if !self.known.contains(&key) {
            self.known.push(key);
        }
        self.given.get(key).filter(|value| !value.is_null())
    }

    pub fn nested<'b>(&'b mut self, key: &str, given: &'b Mapping) -> Reader<'b> {
        Reader::new(format!("{}{key}.", self.path), given, self.problems)
    }

    pub fn keep(&mut self, key: &str, canonical: impl Into<Value>) {
        self.canonical.insert(key.into(), canonical.into());
    }

    /// Reads a scalar. `parse` gives the value and its canonical form. Without a default the key is required.
    pub fn scalar<T, C: Into<Value>>(
        &mut self,
        key: &'static str,
        default: Option<&str>,
        parse: impl FnOnce(&str) -> Result<(T, C), String>,
    ) -> Option<T> {
        let text = match self.raw(key) {
            Some(given) => value::text(given),
            None => default.map(str::to_owned).ok_or_else(|| "is required".to_owned()),
        };
        match text.and_then(|text| parse(&text)) {
            Ok((parsed, canonical)) => {
                self.keep(key, canonical);
                Some(parsed)
            }
            Err(problem) => self.complain(key, problem),
        }
    }

    /// As `scalar`, but its default is not kept, so that a definition which was stored without it stays the same.
    pub fn addition<T, C: Into<Value>>(
        &mut self,
        key: &'static str,
        default: &str,
        parse: impl FnOnce(&str) -> Result<(T, C), String>,
    ) -> Option<T> {
        let parsed = self.scalar(key, Some(default), parse);
        self.canonical.retain(|kept, value| kept != key || value::text(value).as_deref() != Ok(default));
        parsed
    }

    pub fn switch(&mut self, key: &'static str) -> Option<bool> {
        self.addition(key, "false", |text| value::switch(text).map(|is_on| (is_on, is_on)))
    }

    pub fn kept(&self, key: &str) -> &Value {
        self.canonical.get(key).unwrap_or(&Value::Null)
    }

    pub fn number(&mut self, key: &'static str, default: Option<&str>, range: RangeInclusive<u64>) -> Option<u64> {
        self.scalar(key, default, |text| value::number(text, range).map(|number| (number, number)))
    }

    /// The first choice is the default.
    pub fn choice<T: Clone>(&mut self, key: &'static str, choices: &[(&str, T)]) -> Option<T> {
        self.scalar(key, Some(choices[0].0), |text| choose(text, choices))
    }

    /// The keys that nobody asked for.
    pub fn unread(&self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        self.given.iter().filter(|(key, _)| !self.known.contains(&key.as_str()))
    }

    /// Reports the unread keys, and gives the canonical form of the rest.
    pub fn finish(mut self) -> Mapping {
        let known = self.known.join(", ");
        for (key, value) in self.unread().collect::<Vec<_>>() {
            // As from `{start: 1,000}`, or `{length:8}`.
            let hint = if value.is_null() {
                ". Inside { }, quote a value with commas, and put a space after a colon"
            } else {
                ""
            };
            self.complain::<()>(
                &key.escape_debug().to_string(),
                format!("unknown key; the keys here are {known}{hint}"),
            );
        }
        self.canonical
    }
}

pub fn choose<'n, T: Clone>(text: &str, choices: &[(&'n str, T)]) -> Result<(T, &'n str), String> {
    match choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)) {
        Some((name, choice)) => Ok((choice.clone(), name)),
        None => {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            Err(format!("{} is not one of {}", quoted(text), names.join(", ")))
        }
    }
}
