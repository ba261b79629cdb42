//! How the values that serde does not know are written in a record's fields. Each module is for `#[serde(with)]`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::str::FromStr;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn parse<T: FromStr, E: Error>(text: &str) -> Result<T, E> {
    text.parse().map_err(|_| E::custom("malformed"))
}

pub mod text {
    use super::*;

    pub fn serialize<S: Serializer>(value: &impl Display, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(value)
    }

    pub fn deserialize<'de, T: FromStr, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
        parse(&String::deserialize(from)?)
    }
}

/// Such as a holder. An empty one is none.
pub mod label {
    use std::rc::Rc;

    use super::*;

    pub fn serialize<S: Serializer>(value: &Option<Rc<str>>, to: S) -> Result<S::Ok, S::Error> {
        serde::Serialize::serialize(&value.as_deref(), to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Rc<str>>, D::Error> {
        Ok(Some(String::deserialize(from)?).filter(|text| !text.is_empty()).map(Rc::from))
    }
}

pub mod millis {
    use std::time::Duration;

    use super::*;

    pub fn serialize<S: Serializer>(value: &Duration, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&value.as_millis())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
        u64::deserialize(from).map(Duration::from_millis)
    }
}

pub mod comma_separated {
    use super::*;

    pub fn serialize<S: Serializer>(values: &BTreeSet<impl Display>, to: S) -> Result<S::Ok, S::Error> {
        let texts: Vec<_> = values.iter().map(ToString::to_string).collect();
        if texts.is_empty() { to.serialize_none() } else { to.serialize_str(&texts.join(",")) }
    }

    pub fn deserialize<'de, T: FromStr + Ord, D: Deserializer<'de>>(from: D) -> Result<BTreeSet<T>, D::Error> {
        String::deserialize(from)?.split(',').map(parse).collect()
    }
}

pub mod json {
    use super::*;

    pub fn serialize<S: Serializer>(value: &impl serde::Serialize, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&serde_json::to_string(value).map_err(serde::ser::Error::custom)?)
    }

    pub fn deserialize<'de, T: serde::de::DeserializeOwned, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
        serde_json::from_str(&String::deserialize(from)?).map_err(D::Error::custom)
    }
}

/// A pool's freeze, in the word of its counters.
pub mod freeze {
    use super::*;
    use crate::record::Frozen;

    pub fn serialize<S: Serializer>(is_frozen: &bool, to: S) -> Result<S::Ok, S::Error> {
        serde::Serialize::serialize(&is_frozen.then_some(Frozen::Exported), to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
        String::deserialize(from).map(|_| true)
    }
}

/// Most machine IDs share their ceiling, so each ceiling is stored once, as `field.{ceiling}`, with its machine IDs.
pub mod ceilings {
    use super::*;
    use crate::id::grid::MachineId;
    use crate::pool::MachineIds;
    use crate::time::UnixMs;

    pub fn serialize<S: Serializer>(ceilings: &BTreeMap<MachineId, UnixMs>, to: S) -> Result<S::Ok, S::Error> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        ceilings.iter().for_each(|(machine, ceiling)| groups.entry(ceiling.0.to_string()).or_default().push(*machine));
        to.collect_map(
            groups.into_iter().map(|(ceiling, machines)| (ceiling, MachineIds::from_iter(machines).to_string())),
        )
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<MachineId, UnixMs>, D::Error> {
        let mut ceilings = BTreeMap::new();
        for (ceiling, machines) in BTreeMap::<String, String>::deserialize(from)? {
            let (ceiling, machines) =
                (UnixMs(parse::<_, D::Error>(&ceiling)?), parse::<MachineIds, D::Error>(&machines)?);
            ceilings.extend(machines.iter().map(|machine| (machine, ceiling)));
        }
        Ok(ceilings)
    }
}

/// A counter's value for each lane, as `field[.{day}]`, or for each generator and lane, as `field.{generator}[.{day}]`.
pub mod values {
    use super::*;
    use crate::id::number::COUNTER_SPACE;
    use crate::pool::Name;
    use crate::record::Lane;

    pub trait Key: Ord + Sized {
        fn text(&self) -> String;
        fn parse<E: Error>(text: &str) -> Result<Self, E>;
    }

    impl Key for Lane {
        fn text(&self) -> String {
            self.map(|day| day.to_string()).unwrap_or_default()
        }

        fn parse<E: Error>(text: &str) -> Result<Self, E> {
            (!text.is_empty()).then(|| parse(text)).transpose()
        }
    }

    impl Key for (Name, Lane) {
        fn text(&self) -> String {
            self.1.map_or_else(|| self.0.to_string(), |day| format!("{}.{day}", self.0))
        }

        fn parse<E: Error>(text: &str) -> Result<Self, E> {
            let (name, day) = text.split_once('.').unwrap_or((text, ""));
            Ok((parse(name)?, Lane::parse(day)?))
        }
    }

    pub fn serialize<S: Serializer>(values: &BTreeMap<impl Key, u64>, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(values.iter().map(|(key, value)| (key.text(), value)))
    }

    pub fn deserialize<'de, K: Key, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<K, u64>, D::Error> {
        let checked = |(key, value): (String, u64)| match value {
            ..=COUNTER_SPACE => Ok((K::parse(&key)?, value)),
            _ => Err(D::Error::custom("too large")),
        };
        BTreeMap::deserialize(from)?.into_iter().map(checked).collect()
    }
}
