//! The kinds that are unique by chance: they need no store.
#![deny(clippy::wildcard_enum_match_arm)]

use crate::id::chance::{self, Chance, Drawn, Rising};
use crate::id::{Decoded, Malformed, mulsid};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChanceKind {
    Uuid4,
    Uuid7,
    Ulid,
    RandomMulsid,
    MonotonicMulsid,
}

impl ChanceKind {
    /// Its state before the first ID.
    pub fn start(self) -> Chance {
        match self {
            Self::Uuid4 => Chance::Uuid4,
            Self::Uuid7 => Chance::Uuid7(Rising::default()),
            Self::Ulid => Chance::Ulid(Rising::default()),
            Self::RandomMulsid => Chance::RandomMulsid(Drawn::default()),
            Self::MonotonicMulsid => Chance::MonotonicMulsid(Rising::default()),
        }
    }

    pub(super) fn decode(self, id: &str) -> Result<Decoded, Malformed> {
        match self {
            Self::Uuid4 => chance::decode_uuid(id, 4),
            Self::Uuid7 => chance::decode_uuid(id, 7),
            Self::Ulid => chance::decode_ulid(id),
            Self::RandomMulsid | Self::MonotonicMulsid => mulsid::decode(id),
        }
    }

    pub(super) fn bears_time(self) -> bool {
        match self {
            Self::Uuid4 => false,
            Self::Uuid7 | Self::Ulid | Self::RandomMulsid | Self::MonotonicMulsid => true,
        }
    }

    pub(super) fn length(self) -> usize {
        match self {
            Self::Uuid4 | Self::Uuid7 => 36,
            Self::Ulid => 26,
            Self::RandomMulsid | Self::MonotonicMulsid => 10,
        }
    }
}
