//! The settings in a pool record. A later version may have written them, so what this one does not know is set aside
//! and written back, where a pool file would be refused.

use std::collections::BTreeMap;

use serde_json::Value;

use super::file::read_pool;
use super::reader::{Mapping, Problems, Reader};
use super::{GeneratorSpec, Name, Pool, PoolFile};

pub struct StoredSettings {
    pub pool: Pool,
    pub unknown: UnknownSettings,
    /// Why each generator in `unknown` cannot be used.
    pub unknown_generators: BTreeMap<Name, String>,
}

/// Kept as they were stored.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UnknownSettings {
    pub of_pool: Mapping,
    /// Whole generators: one unknown setting may change all of a generator's IDs.
    generators: Mapping,
}

impl StoredSettings {
    pub fn read(stored: &Mapping) -> Result<Self, Problems> {
        let (mut unknown, mut unknown_generators) = (UnknownSettings::default(), BTreeMap::new());
        let mut problems = Problems::default();
        let mut reader = Reader::new(String::new(), stored, &mut problems);
        let Some(Value::Object(entries)) = reader.raw("generators") else {
            return Err(Problems(vec!["generators: expected names with settings".into()]));
        };
        let mut generators = BTreeMap::new();
        for (name, settings) in entries {
            let name: Name = name.parse().map_err(|problem| Problems(vec![problem]))?;
            match read_generator(&name, settings) {
                Ok(generator) => drop(generators.insert(name, generator)),
                Err(reason) => {
                    unknown.generators.insert(name.to_string(), settings.clone());
                    unknown_generators.insert(name, reason);
                }
            }
        }
        let pool = read_pool(&mut reader, |_| generators);
        unknown.of_pool = reader.unread().map(|(key, value)| (key.clone(), value.clone())).collect();
        let pool = pool.filter(|_| problems.0.is_empty()).ok_or(problems)?;
        Ok(Self { pool, unknown, unknown_generators })
    }
}

pub(super) fn read_generator(name: &Name, settings: &Value) -> Result<GeneratorSpec, String> {
    let mut problems = Problems::default();
    let given = settings.as_object().cloned().unwrap_or_default();
    let generator = GeneratorSpec::read(Reader::new(String::new(), &given, &mut problems));
    generator.filter(|_| problems.0.is_empty()).ok_or_else(|| {
        format!("this sideflake does not understand generator {name} ({}); upgrade sideflake", problems.0.join("; "))
    })
}

impl UnknownSettings {
    /// The settings to store for `pool`.
    pub fn with(&self, pool: &Pool) -> Mapping {
        let mut stored = PoolFile::from(pool).0;
        for (name, settings) in &self.generators {
            stored["generators"][name] = settings.clone();
        }
        stored.extend(self.of_pool.clone());
        stored
    }
}
