//! The record of one generator's counter.

use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::stored_as::{is_default, label, text, values};
use super::usage::Usage;
use crate::pool::{Kind, Shard};

/// One run of values: a period of a `dated` generator, named by its first day, or `None` for the only run of any other.
pub type Lane = Option<Date>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counter {
    /// Every value ever reserved in a lane is below its `next`.
    #[serde(default, with = "values")]
    pub next: BTreeMap<Lane, u64>,
    #[serde(with = "text")]
    pub shard: Shard,
    /// The periods that began on this day or before are forgotten, so they can never be used again.
    pub closed: Option<Date>,
    pub frozen: Option<Frozen>,
    /// Whether a sidecar ever reserved from it.
    pub used: bool,
    /// The operator's word that the external store, which holds it, keeps every acknowledged write.
    #[serde(default, rename = "durable", skip_serializing_if = "is_default")]
    pub is_durable: bool,
    /// Its own, from the first `apply` or reservation on.
    #[serde(default, with = "label")]
    pub incarnation: Option<Rc<str>>,
    #[serde(flatten, skip_deserializing)]
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "&str")]
pub enum Frozen {
    /// It went back, or somebody else wrote it, so only an operator knows how far it had come.
    Lost,
    /// It could not afford the skip for a doubt.
    Doubted,
    /// `export --freeze` handed it to another cluster.
    Exported,
}

impl From<Frozen> for &str {
    fn from(frozen: Frozen) -> Self {
        match frozen {
            Frozen::Lost => "lowered",
            Frozen::Doubted => "doubted",
            Frozen::Exported => "exported",
        }
    }
}

impl From<String> for Frozen {
    /// A later version's reason freezes too.
    fn from(text: String) -> Self {
        [Self::Doubted, Self::Exported].into_iter().find(|known| text == <&str>::from(*known)).unwrap_or(Self::Lost)
    }
}

impl Counter {
    pub fn unused(kind: &Kind, shard: Shard) -> Self {
        let next = kind.blocks().filter(|_| kind.calendar().is_none()).map(|blocks| (None, blocks.start));
        Self {
            next: next.into_iter().collect(),
            shard,
            closed: None,
            frozen: None,
            used: false,
            is_durable: false,
            incarnation: None,
            usage: Usage::default(),
        }
    }

    /// False once `next` has been removed from a counter that needs it, which is as bad as a blank one.
    pub fn is_whole(&self, kind: &Kind) -> bool {
        Self::unused(kind, self.shard).next.keys().all(|lane| self.next.contains_key(lane))
    }

    /// Whether it is frozen until an operator says how far it had come.
    pub fn awaits_advance(&self) -> bool {
        matches!(self.frozen, Some(Frozen::Lost | Frozen::Doubted))
    }

    pub fn is_closed(&self, lane: Lane) -> bool {
        lane.is_some() && lane <= self.closed
    }

    pub fn raise(&mut self, lane: Lane, value: u64) {
        if !self.is_closed(lane) {
            let next = self.next.entry(lane).or_default();
            *next = value.max(*next);
        }
    }

    /// Forgets `day` and all before it.
    pub fn close(&mut self, day: Option<Date>) {
        self.closed = self.closed.max(day);
        self.next.retain(|lane, _| lane.is_none() || *lane > self.closed);
    }
}
