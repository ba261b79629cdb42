//! Judges whether a list's highest value is a counted one. An advance follows that value alone and cannot be undone, so
//! one header, word slug or foreign code would spoil the generator for good. A survey has the same size for any list.

use std::collections::{BTreeMap, BTreeSet};

use super::list::Line;
use crate::id::code::Shape;
use crate::pool::BlockKind;

/// How many of the highest values are kept.
const KEPT: usize = 32;
/// A value is far from another at this many times its size.
const FAR: u64 = 1000;
/// This many values within a hundredth of the highest are a run of counted IDs.
const RUN: usize = 10;
/// Codes count as the generator's own if foreign ones would lie so close together less often than this.
const NEGLIGIBLE: f64 = 1e-4;

/// What is kept of the values of one lane.
pub(super) struct Survey {
    count: u64,
    first: (u64, Line),
    /// From the first value to the nearest other.
    first_gap: u64,
    highest: (u64, Line),
    top: BTreeSet<u64>,
    /// For each length in bits: how many values have it, and the highest of them.
    sizes: BTreeMap<u32, (u64, u64)>,
    highest_non_word: Option<u64>,
}

impl Survey {
    pub fn new(value: u64, line: Line) -> Self {
        Self {
            count: 1,
            first_gap: u64::MAX,
            top: [value].into(),
            sizes: [(value.leading_zeros(), (1, value))].into(),
            highest_non_word: (!is_word(&line.text)).then_some(value),
            first: (value, line.clone()),
            highest: (value, line),
        }
    }

    pub fn add(&mut self, value: u64, line: Line) {
        self.count += 1;
        self.first_gap = self.first_gap.min(value.abs_diff(self.first.0));
        if self.top.insert(value) && self.top.len() > KEPT {
            self.top.pop_first();
        }
        let (count, highest) = self.sizes.entry(value.leading_zeros()).or_default();
        (*count, *highest) = (*count + 1, value.max(*highest));
        // Too many counted IDs of two letters look like words, so only a header is taken for one.
        if line.text.len() < 3 || !is_word(&line.text) {
            self.highest_non_word = self.highest_non_word.max(Some(value));
        }
        if value > self.highest.0 {
            self.highest = (value, line);
        }
    }

    /// The value after the highest.
    pub fn end(&self) -> u64 {
        self.highest.0 + 1
    }

    /// For IDs that show their value. `reached` is where the counter is known to have come.
    pub fn objection_to_numbers(&self, reached: u64) -> Option<String> {
        let (highest, line) = (self.highest.0, &self.highest.1);
        let above_others = |other: u64| highest / 2 > other.max(reached).max(62);
        let is_lone_word = self.count == 1 && line.text.len() > 5 && is_word(&line.text);
        // Slugs such as promo1 to promo9 make a run too, but they start with a letter.
        let is_run = self.top.range(highest - highest / 100..).count() >= RUN
            && line.text.rsplit('_').next().is_some_and(|digits| digits.starts_with(|c: char| c.is_ascii_digit()));
        let is_far =
            self.count > 1 && highest > BlockKind::SMALL && highest / FAR > self.median().max(reached) && !is_run;
        let cause = if highest < reached {
            return None;
        } else if line.is_null() {
            "is how a database writes a missing value"
        } else if is_lone_word || self.highest_non_word.is_some_and(above_others) {
            "looks like a header or a word, not like a counted ID"
        } else if is_far {
            "stands far above the other IDs"
        } else {
            return None;
        };
        Some(format!("{line} {cause}, and would raise the counter to {}; remove such lines", self.end()))
    }

    /// For scrambled codes. The value of a foreign one is anywhere in the space with the same chance, while a
    /// generator's own lie close to each other, or close to `reached`.
    pub fn objection_to_codes(&self, shape: &Shape, reached: u64) -> Option<String> {
        let space = shape.counter_space();
        let (first, line) = (&self.first.1, &self.highest.1);
        let lowercase = shape.alphabet.digits().bytes().filter(u8::is_ascii_lowercase).count();
        let words_are_rare = (lowercase as f64 / shape.alphabet.radix() as f64).powi(shape.length as i32) < 0.005;
        let is_header = words_are_rare
            && first.text.bytes().all(|byte| byte.is_ascii_lowercase())
            && self.first_gap > space / 100_000;
        if is_header {
            return Some(format!("{first} looks like a header, not like a code; remove that line"));
        }
        (self.highest.0 >= reached && !self.are_own_codes(space, reached)).then(|| {
            format!(
                "{line} was probably not made by this generator, and passing it would use up {:.1}% of its codes; \
                 remove such lines, and keep another system's codes apart by length",
                100.0 * self.end() as f64 / space as f64
            )
        })
    }

    fn are_own_codes(&self, space: u64, reached: u64) -> bool {
        let highest = self.highest.0;
        let skipped = highest - reached;
        // A gap that needs no explaining. In a small space, a few unused blocks are a larger share.
        let slight = |room: u64| (room / 10_000).max(5000).min(room / 200);
        if self.count == 1 && skipped <= ((space - reached) / 20).min(100 * BlockKind::SMALL) {
            return true;
        }
        if skipped <= slight(space - reached) {
            return true;
        }
        let mut below: Vec<_> = self.top.range(reached..highest).rev().copied().collect();
        if below.len() + 1 < KEPT {
            below.push(reached);
        }
        // The chance that foreign codes above `value` would all end at `highest` or below.
        let share = |value: u64| (highest - value) as f64 / (space - value) as f64;
        let chances = below.iter().zip(1..).map(|(value, above)| share(*value).powi(above));
        let (gap, room) = (highest - below[0], space - below[0]);
        let usual_gap = below.windows(2).map(|pair| pair[0] - pair[1]).max().unwrap_or(0);
        chances.fold(1.0, f64::min) < NEGLIGIBLE && gap <= slight(room).max(usual_gap.saturating_mul(10).min(room / 20))
    }

    /// At least the lower median, and under twice that.
    fn median(&self) -> u64 {
        let mut seen = 0;
        let mut sizes = self.sizes.values().rev();
        let middle = sizes.find(|(count, _)| {
            seen += count;
            2 * seen >= self.count
        });
        middle.map_or(0, |(_, highest)| *highest)
    }
}

/// As in `slug`, `Slug` and `SLUG`.
fn is_word(text: &str) -> bool {
    let is_in_case = |is_case: fn(&u8) -> bool| text.bytes().skip(1).all(|byte| is_case(&byte));
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && (is_in_case(u8::is_ascii_lowercase) || is_in_case(u8::is_ascii_uppercase))
}
