//! The kinds that are unique by check: each code is claimed in the external store before it is issued.

use crate::id::code::Shape;

#[derive(Clone, Debug, PartialEq)]
pub struct CheckKind {
    pub candidates: Candidates,
    pub shape: Shape,
    pub deny: Vec<String>,
}

/// Where the codes to try come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Candidates {
    Random,
    Hashed,
}
