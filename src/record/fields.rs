//! The stored form of every record: text fields, as a ConfigMap holds them. A struct's field has its own name, and a
//! map's entry has the name `field.key`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use serde::de::value::MapDeserializer;
use serde::de::{DeserializeOwned, IntoDeserializer, Visitor};
use serde::{Deserializer, Serialize};
use serde_json::Value;

pub type Fields = BTreeMap<String, String>;

pub(super) fn write(record: &impl Serialize) -> Fields {
    fn add(fields: &mut Fields, name: String, value: Value) {
        match value {
            Value::Null => {}
            Value::Object(entries) => entries.into_iter().for_each(|(key, it)| add(fields, join(&name, &key), it)),
            Value::String(text) => drop(fields.insert(name, text)),
            value => drop(fields.insert(name, value.to_string())),
        }
    }
    let mut fields = Fields::new();
    add(&mut fields, String::new(), serde_json::to_value(record).expect("a record holds text and numbers"));
    fields
}

/// The error never holds a field's value, which may be the key.
pub(super) fn read<T: DeserializeOwned>(fields: &Fields) -> Result<T, String> {
    let last_read = RefCell::default();
    T::deserialize(Field { name: String::new(), fields, last_read: &last_read })
        .map_err(|Damage(missing)| damaged(missing.unwrap_or(&last_read.borrow())))
}

pub(super) fn damaged(name: &str) -> String {
    format!("its field {name:?} is missing or damaged; delete it and run `sideflake recover`")
}

fn join(name: &str, key: &str) -> String {
    if name.is_empty() || key.is_empty() { format!("{name}{key}") } else { format!("{name}.{key}") }
}

/// With the name of a field that is missing.
#[derive(Debug, thiserror::Error)]
#[error("a damaged field")]
struct Damage(Option<&'static str>);

impl serde::de::Error for Damage {
    fn custom<T: Display>(_: T) -> Self {
        Self(None)
    }

    fn missing_field(name: &'static str) -> Self {
        Self(Some(name))
    }
}

struct Field<'a> {
    name: String,
    fields: &'a Fields,
    last_read: &'a RefCell<String>,
}

impl<'a> Field<'a> {
    fn child(&self, key: &str) -> Self {
        Self { name: join(&self.name, key), ..*self }
    }

    /// The keys of its entries. Its own text has the empty one.
    fn keys(&self) -> impl Iterator<Item = &'a str> {
        let rests = self.fields.keys().filter_map(|name| name.strip_prefix(&self.name));
        rests.filter_map(|rest| if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') })
    }

    fn text(&self) -> &'a str {
        self.last_read.replace(self.name.clone());
        self.fields.get(&self.name).map_or("", String::as_str)
    }

    fn parse<T: FromStr>(&self) -> Result<T, Damage> {
        self.text().parse().map_err(|_| Damage(None))
    }
}

impl IntoDeserializer<'_, Damage> for Field<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! parsed {
    ($($method:ident: $visit:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Damage> {
            visitor.$visit(self.parse()?)
        }
    )*};
}

impl<'de> Deserializer<'de> for Field<'_> {
    type Error = Damage;

    parsed!(deserialize_any: visit_string, deserialize_bool: visit_bool);
    parsed!(deserialize_i64: visit_i64, deserialize_u32: visit_u32, deserialize_u64: visit_u64);

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Damage> {
        visitor.visit_some(self)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Damage> {
        visitor.visit_map(MapDeserializer::new(self.keys().map(|key| (key, self.child(key)))))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Damage> {
        let fields = names.iter().map(|name| (*name, self.child(name)));
        visitor.visit_map(MapDeserializer::new(fields.filter(|(_, field)| field.keys().next().is_some())))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 u8 u16 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct seq tuple tuple_struct
        enum identifier ignored_any
    }
}
