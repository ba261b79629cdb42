//! What a store says of a record besides its contents.

use std::rc::Rc;

use super::Fields;

/// Names one state of a stored record. No two states of a record share a version.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Version {
    /// Changes when the record is deleted and made again.
    pub incarnation: Rc<str>,
    /// Whatever else the store needs in order to swap this state.
    pub revision: Rc<str>,
    /// Somebody other than sideflake wrote this state, so it may be an old one.
    pub is_foreign: bool,
    /// What a later sideflake stored. A swap of this state writes it back.
    pub unknown_fields: Fields,
}

impl Version {
    /// What a record stores of itself, so that a copy can be told from it. The external store gives none.
    pub fn own_incarnation(&self) -> Option<Rc<str>> {
        Some(Rc::clone(&self.incarnation)).filter(|incarnation| !incarnation.is_empty())
    }

    /// Whether the record at this version, which stores the incarnation `stored`, was copied from another object, or over this one.
    pub fn is_copy(&self, stored: &Option<Rc<str>>) -> bool {
        self.is_foreign || stored.is_some() && *stored != self.own_incarnation()
    }
}
