//! The kinds that are unique by span: each ID is one slot of a grid of times, machine IDs and sequence numbers.
#![deny(clippy::wildcard_enum_match_arm)]

use crate::id::grid::{Grid, Slot};
use crate::id::number::Encoding;
use crate::id::snowflake::Snowflake;
use crate::id::{Decoded, Malformed, mulsid, objectid};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SpanKind {
    Snowflake(Snowflake),
    Mulsid,
    ObjectId,
}

impl SpanKind {
    pub fn grid(&self) -> Grid {
        match self {
            Self::Snowflake(snowflake) => snowflake.grid(),
            Self::Mulsid => mulsid::GRID,
            Self::ObjectId => objectid::GRID,
        }
    }

    /// Emits the ID of each slot. `process` is a number that the sidecar drew at its start.
    #[inline]
    pub fn write(&self, slots: impl Iterator<Item = Slot>, process: u16, mut emit: impl FnMut(&[u8])) {
        match self {
            Self::Snowflake(snowflake) => slots.for_each(|slot| snowflake.write(slot, &mut emit)),
            Self::Mulsid => slots.for_each(|slot| emit(&mulsid::leased(slot))),
            Self::ObjectId => slots.for_each(|slot| emit(&objectid::text(slot, process))),
        }
    }

    pub(super) fn decode(&self, id: &str) -> Result<Decoded, Malformed> {
        match self {
            Self::Snowflake(snowflake) => snowflake.decode(id),
            Self::Mulsid => mulsid::decode_leased(id),
            Self::ObjectId => objectid::decode(id),
        }
    }

    pub(super) fn is_small_integer(&self) -> bool {
        match self {
            Self::Snowflake(snowflake) => snowflake.encoding == Encoding::Decimal && snowflake.layout.bits() <= 53,
            Self::Mulsid | Self::ObjectId => false,
        }
    }

    pub(super) fn max_length(&self) -> usize {
        match self {
            Self::Snowflake(_) => 19,
            Self::Mulsid => 10,
            Self::ObjectId => 24,
        }
    }
}
