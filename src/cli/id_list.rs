//! Reads a column of IDs as people export it: bare, as CSV, or in the table that `psql` or `mysql` draws.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::exit::WrongInput;
use super::input;
use crate::admin::Line;

/// Far above any ID. It keeps a file without line ends from filling the memory.
const MAX_LINE_BYTES: usize = 4096;
const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

pub struct IdList {
    path: PathBuf,
    source: BufReader<Box<dyn Read>>,
    lines_read: usize,
    is_after_return: bool,
    /// The next rows, which tell a header from an ID.
    ahead: VecDeque<Row>,
    is_in_table: bool,
}

enum Row {
    Cell(Line),
    /// `------`, as under the header of `psql`. It could also be a code, in an alphabet that has `-`.
    Dashes(Line),
    /// `+------+`
    Border,
    /// `(3 rows)` or `3 rows in set (0.00 sec)`
    Footer,
}

impl IdList {
    pub fn open(path: &Path) -> Result<Self, WrongInput> {
        Ok(Self {
            path: path.into(),
            source: BufReader::new(Box::new(input::open(path)?)),
            lines_read: 0,
            is_after_return: false,
            ahead: VecDeque::new(),
            is_in_table: false,
        })
    }

    fn next_id(&mut self) -> Result<Option<Line>, String> {
        loop {
            while self.ahead.len() < 3
                && let Some(text) = self.read_line().map_err(|error| input::unreadable(&self.path, &error).0)?
            {
                self.ahead.extend(row(self.lines_read, &text)?);
            }
            match self.ahead.pop_front() {
                None => return Ok(None),
                Some(Row::Border) => {}
                Some(Row::Footer) => self.is_in_table = false,
                Some(Row::Cell(line) | Row::Dashes(line)) => {
                    let is_first = !std::mem::replace(&mut self.is_in_table, true);
                    let is_ruled_off = match (self.ahead.front(), self.ahead.get(1)) {
                        (Some(Row::Dashes(rule)), _) => rule.text.len() > line.text.len(),
                        (Some(Row::Border), Some(Row::Cell(_))) => true,
                        _ => false,
                    };
                    if !(is_first && is_ruled_off) {
                        return Ok(Some(line));
                    }
                    self.ahead.pop_front();
                }
            }
        }
    }

    /// A line ends with LF, CR or both.
    fn read_line(&mut self) -> io::Result<Option<String>> {
        let mut line = Vec::new();
        while line.len() <= MAX_LINE_BYTES {
            let bytes = self.source.fill_buf()?;
            if bytes.is_empty() && line.is_empty() {
                return Ok(None);
            }
            if std::mem::take(&mut self.is_after_return) && bytes.starts_with(b"\n") {
                self.source.consume(1);
                continue;
            }
            let length = bytes.iter().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(bytes.len());
            let end = bytes.get(length).copied();
            line.extend_from_slice(&bytes[..length]);
            self.source.consume(length + usize::from(end.is_some()));
            self.is_after_return = end == Some(b'\r');
            if end.is_some() || length == 0 {
                break;
            }
        }
        self.lines_read += 1;
        Ok(Some(String::from_utf8_lossy(&line).into_owned()))
    }
}

impl Iterator for IdList {
    type Item = Result<Line, String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_id().transpose()
    }
}

/// `None` for a blank line, and for Excel's note of its separator.
fn row(number: usize, raw: &str) -> Result<Option<Row>, String> {
    let is_padding = |c: char| c.is_whitespace() || SEPARATORS.contains(&c) || "\"'=\u{feff}\u{200b}".contains(c);
    let line = Line { number, text: raw.trim_matches(is_padding).to_owned() };
    let text = line.text.as_str();
    if raw.contains('\0') {
        Err(format!("line {number} is not text; save the column as CSV in UTF-8"))
    } else if raw.len() > MAX_LINE_BYTES {
        Err(format!("{line} is too long; give one ID a line"))
    } else if text.contains(SEPARATORS) {
        Err(format!("{line} has several columns, or separators in a number; export only the IDs, as text"))
    } else if text.is_empty() || (number == 1 && raw.starts_with("sep=")) {
        Ok(None)
    } else if text.bytes().all(|byte| byte == b'-') {
        Ok(Some(Row::Dashes(line)))
    } else if text.bytes().all(|byte| matches!(byte, b'-' | b'+')) {
        Ok(Some(Row::Border))
    } else if is_footer(text) {
        Ok(Some(Row::Footer))
    } else {
        Ok(Some(Row::Cell(line)))
    }
}

fn is_footer(text: &str) -> bool {
    let after_count = |text: &'_ str| {
        let (count, rest) = text.split_once(' ')?;
        count.parse::<u64>().is_ok().then(|| rest.to_owned())
    };
    match text.strip_prefix('(') {
        // In whatever language `psql` speaks.
        Some(inner) => after_count(inner).is_some_and(|rest| rest.ends_with(')')),
        None => after_count(text).is_some_and(|rest| rest.starts_with("row in set") || rest.starts_with("rows in set")),
    }
}
