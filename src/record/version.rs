//! What a store says of a record besides its contents.

use std::collections::BTreeMap;
use std::rc::Rc;

/// A record as text, as a ConfigMap holds it.
pub type Fields = BTreeMap<String, String>;

/// Names one state of a stored record. No two states of a record share a version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    /// Changes when the record is deleted and made again.
    pub incarnation: Rc<str>,
    /// Whatever else the store needs in order to swap this state.
    pub revision: Rc<str>,
    /// What a later sideflake stored. A swap of this state writes it back.
    pub unknown_fields: Fields,
}

impl Version {
    /// What a record stores of itself, so that a copy can be told from it. Redis gives its keys no incarnation.
    pub fn own_incarnation(&self) -> Option<Rc<str>> {
        Some(Rc::clone(&self.incarnation)).filter(|incarnation| !incarnation.is_empty())
    }

    /// Whether the record at this version, which stores the incarnation `stored`, was copied from another object.
    pub fn is_copy(&self, stored: &Option<Rc<str>>) -> bool {
        stored.is_some() && *stored != self.own_incarnation()
    }
}
