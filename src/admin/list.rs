//! A list of IDs, as `advance --past-ids` takes it.

use std::fmt;

use crate::refusal::quoted;

/// Read once and never held whole, since it may be larger than memory.
pub type Lines<'a> = &'a mut dyn Iterator<Item = Result<Line, String>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    pub number: usize,
    pub text: String,
}

impl Line {
    /// Whether it is how a database writes a missing value.
    pub(super) fn is_null(&self) -> bool {
        ["NULL", "null", "\\N"].contains(&self.text.as_str())
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.number, quoted(&self.text))
    }
}

/// The lines that the generator can never issue, and that therefore change nothing.
#[derive(Debug, Default)]
pub(super) struct PassedOver {
    count: u64,
    pub first: Option<Line>,
}

impl PassedOver {
    pub fn add(&mut self, line: Line) {
        self.count += 1;
        self.first.get_or_insert(line);
    }

    pub fn note(&self) -> Option<String> {
        let first = self.first.as_ref()?;
        Some(match self.count {
            1 => format!("1 line cannot collide and is passed over ({first})"),
            count => format!("{count} lines cannot collide and are passed over (the first is {first})"),
        })
    }
}
