//! The share of every counter that one cluster takes.

use std::fmt;
use std::str::FromStr;

use crate::refusal::quoted;

/// The values that leave `index` when divided by `count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };
    const MAX_COUNT: u64 = 1024;

    /// The distance from one of its values to the next.
    pub fn stride(self) -> u64 {
        self.count
    }

    /// Its first value that is not below `value`.
    pub fn first_from(self, value: u64) -> u64 {
        value + (self.index + self.count - value % self.count) % self.count
    }

    /// Whether every value of `self` is one of `other`.
    pub fn is_within(self, other: Self) -> bool {
        self.count.is_multiple_of(other.count) && self.index % other.count == other.index
    }

    pub fn overlaps(self, other: Self) -> bool {
        let (mut divisor, mut rest) = (self.count, other.count);
        while rest > 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        self.index % divisor == other.index % divisor
    }

    /// The values that are in both, unless there are none or they are too fine a shard.
    pub fn common(self, other: Self) -> Option<Self> {
        let count = (self.count..=Self::MAX_COUNT).step_by(self.count as usize).find(|it| it % other.count == 0)?;
        self.parts(count / self.count).find(|part| part.is_within(other))
    }

    /// Its values that are not in `other`, unless they need too fine shards.
    pub fn without(self, other: Self) -> Option<Vec<Self>> {
        if self.is_within(other) {
            return Some(Vec::new());
        } else if !self.overlaps(other) {
            return Some(vec![self]);
        }
        let finer = self.common(other)?.count / self.count;
        let factor = (2..=finer).find(|factor| finer.is_multiple_of(*factor))?;
        Some(self.parts(factor).map(|part| part.without(other)).collect::<Option<Vec<_>>>()?.concat())
    }

    pub fn halves(self) -> Option<[Self; 2]> {
        let mut parts = self.parts(2).filter(|part| part.count <= Self::MAX_COUNT);
        Some([parts.next()?, parts.next()?])
    }

    /// Every shard that it is within.
    pub fn and_coarser(self) -> impl Iterator<Item = Self> {
        let counts = (1..=self.count).filter(move |count| self.count.is_multiple_of(*count));
        counts.map(move |count| Self { index: self.index % count, count })
    }

    fn parts(self, number: u64) -> impl Iterator<Item = Self> {
        (0..number).map(move |part| Self { index: self.index + part * self.count, count: self.count * number })
    }
}

impl Default for Shard {
    fn default() -> Self {
        Self::WHOLE
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('/').and_then(|(i, n)| Some((i.trim().parse().ok()?, n.trim().parse().ok()?)));
        match parts {
            Some((index, count)) if index < count && count <= Self::MAX_COUNT => Ok(Self { index, count }),
            _ => Err(format!(
                "{} is not a shard: write INDEX/COUNT, with INDEX below COUNT and COUNT at most {}, as in 0/2 and 1/2",
                quoted(text),
                Self::MAX_COUNT
            )),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
