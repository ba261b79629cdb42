//! The kinds of generator, sorted by what makes their IDs unique. No match on a kind has a wildcard, so a new kind
//! does not compile until every place handles it.

mod block;
mod chance;
mod check;
mod span;

pub use block::{BlockFormat, BlockKind, Blocks, CounterStore};
pub use chance::ChanceKind;
pub use check::{Candidates, CheckKind};
pub use span::SpanKind;

use crate::id::code::{Coder, Shape};
use crate::id::dated::Dated;
use crate::id::grid::Grid;
use crate::id::key::PoolKey;
use crate::id::{Decoded, Malformed};

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Span(SpanKind),
    Block(BlockKind),
    Chance(ChanceKind),
    Check(CheckKind),
}

#[deny(clippy::wildcard_enum_match_arm)]
impl Kind {
    /// For kinds that are unique by span.
    pub fn grid(&self) -> Option<Grid> {
        if let Self::Span(kind) = self { Some(kind.grid()) } else { None }
    }

    /// For kinds that are unique by block.
    pub fn blocks(&self) -> Option<Blocks> {
        if let Self::Block(kind) = self { Some(kind.blocks) } else { None }
    }

    /// For kinds that are unique by check.
    pub fn checked_shape(&self) -> Option<&Shape> {
        if let Self::Check(kind) = self { Some(&kind.shape) } else { None }
    }

    pub fn calendar(&self) -> Option<&Dated> {
        if let Self::Block(kind) = self { kind.calendar() } else { None }
    }

    /// For kinds that scramble with the pool's key.
    pub fn coder(&self, key: &PoolKey, generator: &str) -> Option<Coder> {
        if let Self::Block(kind) = self { kind.coder(key, generator) } else { None }
    }

    pub fn needs_key(&self) -> bool {
        matches!(self, Self::Block(kind) if kind.needs_key())
    }

    pub fn takes_content(&self) -> bool {
        matches!(self, Self::Check(kind) if kind.candidates == Candidates::Hashed)
    }

    /// For kinds that have a denylist: their shape, and the pool file's words.
    pub fn shape_and_deny(&self) -> Option<(&Shape, &[String])> {
        match self {
            Self::Block(kind) => kind.shape_and_deny(),
            Self::Check(kind) => Some((&kind.shape, &kind.deny)),
            Self::Span(_) | Self::Chance(_) => None,
        }
    }

    /// For kinds that have a counter record. Those that are unique by check have one too, which vouches for their codes.
    pub fn counter_store(&self) -> Option<CounterStore> {
        match self {
            Self::Block(kind) => Some(kind.blocks.store),
            Self::Check(_) => Some(CounterStore::Redis),
            Self::Span(_) | Self::Chance(_) => None,
        }
    }

    /// Whether its IDs show the sidecar's clock.
    pub fn bears_time(&self) -> bool {
        match self {
            Self::Span(_) => true,
            Self::Block(kind) => kind.calendar().is_some(),
            Self::Chance(kind) => kind.bears_time(),
            Self::Check(_) => false,
        }
    }

    /// Whether its IDs are decimal numbers that a double can hold; for a counter, as long as it is below 2^53.
    pub fn is_small_integer(&self) -> bool {
        match self {
            Self::Span(kind) => kind.is_small_integer(),
            Self::Block(kind) => kind.is_integer(),
            Self::Chance(_) | Self::Check(_) => false,
        }
    }

    /// No ID is longer than this.
    pub fn max_length(&self) -> usize {
        match self {
            Self::Span(kind) => kind.max_length(),
            Self::Block(kind) => kind.max_length(),
            Self::Chance(kind) => kind.length(),
            Self::Check(kind) => kind.shape.length,
        }
    }

    /// A `code` tells its counter only with its `coder`.
    pub fn decode(&self, id: &str, coder: Option<&Coder>) -> Result<Decoded, Malformed> {
        match self {
            Self::Span(kind) => kind.decode(id),
            Self::Block(kind) => kind.decode(id, coder),
            Self::Chance(kind) => kind.decode(id),
            Self::Check(kind) => kind.shape.read(id).map(|_| Decoded::default()),
        }
    }
}
