//! The IDs of one refill.

use std::ops::Range;
use std::vec::IntoIter;

use super::error::Error;
use super::protocol::unexpected;
use super::wall::{MILLISECOND, Micros};

pub const LONGEST_RUN: u64 = 1 << 16;

/// `u64` or `i64` for decimal IDs, or `String` for any.
pub trait Id: Sized {
    /// `integer` is below 2^63.
    fn from_integer(integer: u64) -> Self;

    fn from_text(_: String) -> Result<Self, Error> {
        Err(Error::Unexpected(format!("this generator's IDs are text, not {}", std::any::type_name::<Self>())))
    }
}

impl Id for u64 {
    fn from_integer(integer: u64) -> Self {
        integer
    }
}

impl Id for i64 {
    fn from_integer(integer: u64) -> Self {
        integer as i64
    }
}

impl Id for String {
    fn from_integer(integer: u64) -> Self {
        integer.to_string()
    }

    fn from_text(text: String) -> Result<Self, Error> {
        Ok(text)
    }
}

/// It has runs of integers or texts, never both.
#[derive(Default)]
pub struct Batch {
    pub lifetime: Micros,
    /// Whether to ask for the next one at once.
    pub asks_ahead: bool,
    /// Of its integers, or 0.
    pub highest: u64,
    run: Range<u64>,
    later_runs: IntoIter<Range<u64>>,
    texts: IntoIter<String>,
    size: u64,
}

impl Batch {
    /// The reply to `TAKE`.
    pub fn read(reply: &str) -> Result<Self, Error> {
        let mut words = reply.split(' ');
        let mut read = || {
            let lifetime = Micros::from(words.next()?.parse::<u32>().ok()?) * MILLISECOND;
            let asks_ahead = words.next().filter(|when| matches!(*when, "now" | "later"))? == "now";
            Some(Self { lifetime, asks_ahead, ..Self::of(words.next()?, &mut words)? })
        };
        read().ok_or_else(|| unexpected(reply))
    }

    /// A bound is read as a batch of one, since it has the same two forms.
    pub fn read_bound<T: Id>(reply: &str) -> Result<T, Error> {
        let batch = reply.split_once(' ').and_then(|(form, id)| match form {
            "integer" => Self::of("runs", [id, "1"]),
            _ => Self::of(form, [id]),
        });
        batch.and_then(|mut batch| batch.pop()).unwrap_or_else(|| Err(unexpected(reply)))
    }

    #[inline]
    pub fn pop<T: Id>(&mut self) -> Option<Result<T, Error>> {
        if self.run.is_empty() {
            self.run = self.later_runs.next().unwrap_or_default();
        }
        match self.run.next() {
            Some(integer) => Some(Ok(T::from_integer(integer))),
            None => self.texts.next().map(T::from_text),
        }
    }

    /// The rest of the run that the last ID came from.
    #[inline]
    pub fn take_run(&mut self) -> Range<u64> {
        std::mem::replace(&mut self.run.start, self.run.end)..self.run.end
    }

    /// The last `count` IDs of that run were not used after all.
    #[inline]
    pub fn put_back(&mut self, count: u64) {
        self.run.start -= count;
    }

    /// Adds to `taken` until it has `count`, or there are no more.
    pub fn move_ids<T: Id>(&mut self, taken: &mut Vec<T>, count: usize) -> Result<(), Error> {
        taken.reserve((count - taken.len()).min(self.left() as usize));
        while taken.len() < count
            && let Some(id) = self.pop()
        {
            taken.push(id?);
        }
        Ok(())
    }

    #[inline]
    pub fn is_spent(&self) -> bool {
        self.run.is_empty() && self.later_runs.len() + self.texts.len() == 0
    }

    pub fn used(&self) -> u64 {
        self.size - self.left()
    }

    fn left(&self) -> u64 {
        let runs = self.later_runs.as_slice().iter().chain([&self.run]);
        runs.map(|run| run.end - run.start).sum::<u64>() + self.texts.len() as u64
    }

    fn of<'a>(form: &str, words: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let (mut words, mut runs, mut texts) = (words.into_iter(), Vec::new(), Vec::new());
        while let Some(word) = words.next() {
            match form {
                "text" if !word.is_empty() => texts.push(word.to_owned()),
                "runs" => {
                    let (first, count) = (word.parse::<u64>().ok()?, words.next()?.parse::<u64>().ok()?);
                    let fits = |end: &u64| *end <= 1 << 63 && (1..=LONGEST_RUN).contains(&count);
                    runs.push(first..first.checked_add(count).filter(fits)?);
                }
                _ => return None,
            }
        }
        let highest = runs.iter().map(|run| run.end - 1).max().unwrap_or(0);
        let batch = Self { highest, later_runs: runs.into_iter(), texts: texts.into_iter(), ..Self::default() };
        Some(Self { size: batch.left(), ..batch }).filter(|batch| batch.size > 0)
    }
}
