//! Everything that was ever issued or reserved, in any cluster. It panics on a repeat.
//!
//! Two sidecars with overlapping spans would seldom draw the very same ID, so an overlap counts as a repeat too.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use sideflake::engine::Strip;
use sideflake::id::grid::MachineId;
use sideflake::pool::Name;
use sideflake::record::Lane;
use sideflake::reserve::Span;
use sideflake::time::UnixMs;

use super::{Composing, Process};

/// An ID's text. Shorter ones sort first, so decimal numbers sort by value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(u8, [u8; 24]);

impl Id {
    pub fn new(text: &[u8]) -> Self {
        let mut padded = [0; 24];
        padded[..text.len()].copy_from_slice(text);
        Self(text.len() as u8, padded)
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.1[..self.0.into()]).unwrap()
    }

    pub fn number(&self) -> u64 {
        self.text().parse().unwrap()
    }

    fn is_in(&self, strip: &Strip) -> bool {
        self.text().parse().is_ok_and(|number| strip.shares(number..number + 1).is_some())
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

#[derive(Default)]
pub struct Ledger {
    books: BTreeMap<Name, Book>,
    spans: Vec<(Process, Span)>,
}

/// One generator's part.
#[derive(Default)]
pub struct Book {
    ids: HashMap<Id, Process>,
    pub strips: Vec<(Process, Strip)>,
    /// The highest counter value issued in each lane.
    pub highest: BTreeMap<Lane, u64>,
}

impl Book {
    pub fn enter(&mut self, id: Id, process: Process) {
        if let Some(first) = self.ids.insert(id, process) {
            panic!("a repeated ID: {process} issued {id:?}, and so did {first}");
        }
        for (granter, strip) in &self.strips {
            assert!(!id.is_in(strip), "a repeated ID: {process} issued {id:?}, which {granter} gave in {strip:?}");
        }
    }

    pub fn enter_strip(&mut self, strip: Strip, process: Process) {
        if let Some((id, first)) = self.ids.iter().filter(|(id, _)| id.is_in(&strip)).min_by_key(|(id, _)| **id) {
            panic!("a repeated ID: {process} gave {strip:?}, of which {first} issued {id:?}");
        }
        for (granter, other) in &self.strips {
            if let Some(id) = other.shares_with(&strip) {
                panic!("a repeated ID: {id} is in {process}'s {strip:?}, and in {granter}'s {other:?}");
            }
        }
        self.strips.push((process, strip));
    }
}

impl Ledger {
    pub fn book(&mut self, generator: &Name) -> &mut Book {
        self.books.entry(generator.clone()).or_default()
    }

    /// Without those in strips.
    pub fn issued(&self) -> u64 {
        self.books.values().map(|book| book.ids.len() as u64).sum()
    }

    /// `process` believes that it may issue in `span`.
    pub fn hold(&mut self, process: Process, span: Span) {
        for (other, held) in self.spans.iter().filter(|(other, held)| *other != process && held.machine == span.machine)
        {
            let overlap = held.floor.max(span.floor) < held.ceiling.min(span.ceiling);
            assert!(!overlap, "overlapping spans: {process} has {span:?}, and {other} had {held:?}");
        }
        match self.entry(process, span) {
            Some(held) => held.ceiling = held.ceiling.max(span.ceiling),
            None => self.spans.push((process, span)),
        }
    }

    pub fn highest_ceiling(&self, machine: MachineId) -> UnixMs {
        self.spans
            .iter()
            .filter(|(_, span)| span.machine == machine)
            .map(|(_, span)| span.ceiling)
            .max()
            .unwrap_or_default()
    }

    /// `process` has left `span` for good, and used nothing of `span` after `highest_used`.
    pub fn give_back(&mut self, process: Process, span: Span, highest_used: UnixMs) {
        if let Some(held) = self.entry(process, span) {
            held.ceiling = held.ceiling.min(highest_used);
        }
    }

    pub fn give_back_all(&mut self, process: Process, highest_used: UnixMs) {
        for (_, held) in self.spans.iter_mut().filter(|(holder, _)| *holder == process) {
            held.ceiling = held.ceiling.min(highest_used);
        }
    }

    fn entry(&mut self, process: Process, span: Span) -> Option<&mut Span> {
        let own = self.spans.iter_mut().filter(|(holder, _)| *holder == process);
        own.map(|(_, held)| held).find(|held| (held.machine, held.floor) == (span.machine, span.floor))
    }
}
