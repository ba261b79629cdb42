//! The kinds that are unique by block: each ID is one value of a counter.
#![deny(clippy::wildcard_enum_match_arm)]

use std::time::Duration;

use jiff::civil::Date;

use crate::id::alphabet::Alphabet;
use crate::id::code::{Coder, Pace, Scramble, Shape};
use crate::id::count::Count;
use crate::id::dated::Dated;
use crate::id::key::PoolKey;
use crate::id::number::{self, COUNTER_SPACE, Encoding, MAX_EXACT_INTEGER};
use crate::id::outline::Outline;
use crate::id::{Decoded, Malformed};
use crate::pool::Name;
use crate::time::UnixMs;

/// A `code` generator reserves this much of its pace at a time, which the pace would spend anyway.
const PACED_BLOCK: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, PartialEq)]
pub struct BlockKind {
    pub format: BlockFormat,
    pub blocks: Blocks,
}

/// How a value is written.
#[derive(Clone, Debug, PartialEq)]
pub enum BlockFormat {
    /// The kind `code`.
    Scrambled {
        shape: Shape,
        scramble: Scramble,
        deny: Vec<String>,
    },
    /// The kind `counter`.
    Number(Count),
    Dated(Dated),
}

/// How the values are counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocks {
    /// The values are `start..space`.
    pub start: u64,
    pub space: u64,
    pub min_size: u64,
    pub store: CounterStore,
}

/// Where a generator's counter is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CounterStore {
    Pool,
    /// `store: redis`, and where all claims are.
    External,
}

impl BlockKind {
    /// Up to here a counter's IDs are short, so a gap costs too little to ask about.
    pub const SMALL: u64 = 1_000_000;

    /// Emits the ID of each value. The caller passes the first `day` of the period if there is a calendar, and a `coder` if it needs the key.
    #[inline]
    pub fn write(
        &self,
        day: Option<Date>,
        values: impl Iterator<Item = u64>,
        coder: Option<&Coder>,
        mut emit: impl FnMut(&[u8]),
    ) {
        match &self.format {
            BlockFormat::Scrambled { .. } => coder.expect("the key is read before any code").write(values, emit),
            BlockFormat::Number(count) => values.for_each(|value| number::write(value, count.encoding, &mut emit)),
            BlockFormat::Dated(format) => format.write(day.expect("a dated value has a day"), values, emit),
        }
    }

    pub(super) fn decode(&self, id: &str, coder: Option<&Coder>) -> Result<Decoded, Malformed> {
        let counted = |counter| Decoded { counter, ..Decoded::default() };
        match &self.format {
            BlockFormat::Scrambled { shape, .. } => {
                shape.read(id)?;
                coder.map(|coder| coder.read(id)).transpose().map(counted)
            }
            BlockFormat::Number(count) => match number::read(id, count.encoding)? {
                COUNTER_SPACE.. => Err(Malformed("a counter stays below 2^63".into())),
                value => Ok(counted(Some(value))),
            },
            BlockFormat::Dated(format) => {
                let (day, value) = format.read(id)?;
                Ok(Decoded { day: Some(day), time: Some(format.start_of(day)), ..counted(Some(value)) })
            }
        }
    }

    #[inline]
    pub fn calendar(&self) -> Option<&Dated> {
        match &self.format {
            BlockFormat::Dated(format) => Some(format),
            BlockFormat::Scrambled { .. } | BlockFormat::Number(_) => None,
        }
    }

    /// For the kind `counter`.
    #[inline]
    pub fn count(&self) -> Option<&Count> {
        match &self.format {
            BlockFormat::Number(count) => Some(count),
            BlockFormat::Scrambled { .. } | BlockFormat::Dated(_) => None,
        }
    }

    /// The first value from `value` on that is worth reserving.
    pub fn past_gap(&self, value: u64) -> u64 {
        self.count().map_or(value, |count| count.past_gap(value))
    }

    /// What a sidecar reserves at a time when nobody asks.
    pub fn idle_block(&self) -> u64 {
        self.blocks.min_size.max(self.paced(UnixMs::ORIGIN + PACED_BLOCK))
    }

    /// Why raising a lane from `reached` to `value` looks like a mistake. It cannot be undone.
    pub fn slip(&self, name: &Name, reached: u64, value: u64) -> Option<String> {
        let Blocks { start, space, .. } = self.blocks;
        // A period's values are back in the next, and so are cheaper than others.
        let affordable = space.saturating_sub(reached) / if self.calendar().is_some() { 2 } else { 20 };
        let is_number = self.count().is_some();
        if value.saturating_sub(reached) > affordable {
            Some(format!("would use up {:.1}% of the values of {name}", 100.0 * value as f64 / space as f64))
        } else if is_number && reached > start && value / 100 > reached.max(Self::SMALL) {
            Some(format!("is over a hundred times the {reached} that {name} has reached"))
        } else if is_number && reached < MAX_EXACT_INTEGER && value >= MAX_EXACT_INTEGER {
            Some(format!("takes {name} past 2^53, from where JavaScript rounds numbers"))
        } else {
            None
        }
    }

    /// Says so if raising a padded counter from `reached` to `value` makes its IDs longer.
    pub fn outgrown_digits(&self, reached: u64, value: u64) -> Option<String> {
        let Count { encoding, digits, .. } = self.count().filter(|count| count.digits > 0)?;
        let limit = encoding.alphabet().radix().saturating_pow(*digits as u32);
        (reached < limit && value >= limit).then(|| format!("would need more than its {digits} digits"))
    }

    pub fn pace(&self) -> Option<Pace> {
        self.scrambling().map(|_| Pace { space: self.blocks.space })
    }

    /// The value that its pace has reached at `time`, or 0 if it has none.
    pub fn paced(&self, time: UnixMs) -> u64 {
        self.pace().map_or(0, |pace| pace.at(time))
    }

    pub(super) fn needs_key(&self) -> bool {
        self.scrambling().is_some()
    }

    pub(super) fn coder(&self, key: &PoolKey, generator: &str) -> Option<Coder> {
        self.scrambling().map(|(shape, scramble)| Coder::new(shape, scramble, key, generator))
    }

    fn scrambling(&self) -> Option<(&Shape, Scramble)> {
        match &self.format {
            BlockFormat::Scrambled { shape, scramble, .. } => Some((shape, *scramble)),
            BlockFormat::Number(_) | BlockFormat::Dated(_) => None,
        }
    }

    pub(super) fn shape_and_deny(&self) -> Option<(&Shape, &[String])> {
        match &self.format {
            BlockFormat::Scrambled { shape, deny, .. } => Some((shape, deny)),
            BlockFormat::Number(_) | BlockFormat::Dated(_) => None,
        }
    }

    pub(super) fn is_integer(&self) -> bool {
        self.count().is_some_and(|count| count.encoding == Encoding::Decimal)
    }

    pub(super) fn normalise(&self, text: &str) -> String {
        match &self.format {
            BlockFormat::Dated(format) => format.read(text).map_or(text.into(), |(day, value)| format.text(day, value)),
            BlockFormat::Scrambled { .. } | BlockFormat::Number(_) => self.alphabet().normalise(text),
        }
    }

    pub(super) fn alphabet(&self) -> &Alphabet {
        match &self.format {
            BlockFormat::Scrambled { shape, .. } => &shape.alphabet,
            BlockFormat::Number(count) => count.encoding.alphabet(),
            BlockFormat::Dated(_) => Encoding::Decimal.alphabet(),
        }
    }

    pub(super) fn outline(&self) -> Outline {
        match &self.format {
            BlockFormat::Scrambled { shape, .. } => shape.outline(),
            BlockFormat::Number(count) => count.encoding.outline(),
            BlockFormat::Dated(format) => format.outline(),
        }
    }
}
