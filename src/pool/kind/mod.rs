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

use crate::id::alphabet::Alphabet;
use crate::id::code::{Coder, Shape};
use crate::id::count::Count;
use crate::id::dated::{Dated, YEARS};
use crate::id::grid::Grid;
use crate::id::key::PoolKey;
use crate::id::outline::Outline;
use crate::id::snowflake::Snowflake;
use crate::id::{Decoded, Malformed};
use crate::time::UnixMs;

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

    /// For decimal Snowflake IDs.
    #[inline]
    pub fn integers(&self) -> Option<&Snowflake> {
        if let Self::Span(kind) = self { kind.integers() } else { None }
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

    /// For the kind `counter`.
    pub fn count(&self) -> Option<&Count> {
        if let Self::Block(kind) = self { kind.count() } else { None }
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

    /// For kinds that have a denylist: their alphabet, and the pool file's words.
    pub fn denied_words(&self) -> Option<(&Alphabet, &[String])> {
        let counted = self.count().and_then(|count| Some((count.encoding.alphabet(), count.deny.as_deref()?)));
        counted.or(self.shape_and_deny().map(|(shape, deny)| (&shape.alphabet, deny)))
    }

    /// For codes: their shape, and the pool file's words.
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
            Self::Check(_) => Some(CounterStore::External),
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

    pub fn sorts_by_time(&self) -> bool {
        self.bears_time() && self.calendar().is_none_or(Dated::sorts_by_time)
    }

    /// The lowest text that `time` can have, if it sorts by time and can show that time.
    pub(super) fn bound(&self, time: UnixMs) -> Option<String> {
        match self {
            Self::Span(kind) => kind.bound(time),
            Self::Block(kind) => {
                let calendar = kind.calendar()?;
                let date = calendar.period_at(time).date.max(jiff::civil::date(*YEARS.start(), 1, 1));
                YEARS.contains(&date.year()).then(|| calendar.text(date, 0))
            }
            Self::Chance(kind) => kind.bound(time),
            Self::Check(_) => None,
        }
    }

    /// Whether it writes decimal numbers.
    pub(super) fn is_integer(&self) -> bool {
        match self {
            Self::Span(kind) => kind.integers().is_some(),
            Self::Block(kind) => kind.is_integer(),
            Self::Chance(_) | Self::Check(_) => false,
        }
    }

    pub(super) fn outline(&self) -> Outline {
        match self {
            Self::Span(kind) => kind.outline(),
            Self::Block(kind) => kind.outline(),
            Self::Chance(kind) => kind.outline(),
            Self::Check(kind) => kind.shape.outline(),
        }
    }

    pub(super) fn has_one_case(&self) -> bool {
        match self {
            Self::Span(kind) => kind.has_one_case(),
            Self::Block(kind) => kind.alphabet().has_one_case(),
            Self::Chance(kind) => kind.has_one_case(),
            Self::Check(kind) => kind.shape.alphabet.has_one_case(),
        }
    }

    /// Undoes the slips that can mean only one thing.
    pub(super) fn normalise(&self, text: &str) -> String {
        match self {
            Self::Span(kind) => kind.normalise(text),
            Self::Block(kind) => kind.normalise(text),
            Self::Chance(kind) => kind.normalise(text),
            Self::Check(kind) => kind.shape.alphabet.normalise(text),
        }
    }

    /// Takes the text as it was written. A `code` tells its counter only with its `coder`.
    pub fn decode(&self, id: &str, coder: Option<&Coder>) -> Result<Decoded, Malformed> {
        match self {
            Self::Span(kind) => kind.decode(id),
            Self::Block(kind) => kind.decode(id, coder),
            Self::Chance(kind) => kind.decode(id),
            Self::Check(kind) => kind.shape.read(id).map(|_| Decoded::default()),
        }
    }
}
