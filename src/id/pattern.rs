//! The pattern of a dated ID, such as `ORD/{yyyy}/{MM}/{n}`.

use super::wrapping::is_literal;
use crate::refusal::quoted;

pub const DEFAULT: &str = "{yy}{MM}{dd}_{n}";
const LONGEST: usize = 48;

/// In the order that makes IDs sort by time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Year,
    Month,
    Day,
    Number,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Text(String),
    /// With its number of digits.
    Digits(Field, usize),
}

/// The parts, and the pattern's canonical spelling. `digits` is the width of `{n}`.
pub fn parse(pattern: &str, digits: usize) -> Result<(Vec<Part>, String), String> {
    let known = [
        ("{yyyy}", Field::Year, 4),
        ("{yy}", Field::Year, 2),
        ("{MM}", Field::Month, 2),
        ("{dd}", Field::Day, 2),
        ("{n}", Field::Number, digits),
    ];
    if pattern.len() > LONGEST {
        return Err(format!("it has more than {LONGEST} characters"));
    }
    let (mut parts, mut canonical, mut fields, mut rest) = (Vec::new(), String::new(), Vec::new(), pattern);
    while !rest.is_empty() {
        let starts_with = |name: &str| rest.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
        let text = &rest[..rest.find(|c| !is_literal(c)).unwrap_or(rest.len())];
        let (part, spelling) = match known.into_iter().find(|(name, ..)| starts_with(name)) {
            Some((name, field, _)) if fields.contains(&field) => return Err(format!("{name} repeats a field")),
            Some((name, field, width)) => {
                fields.push(field);
                (Part::Digits(field, width), name)
            }
            None if !text.is_empty() => (Part::Text(text.into()), text),
            None => {
                return Err(format!(
                    "cannot read it from {}; use {{yyyy}}, {{yy}}, {{MM}}, {{dd}}, {{n}}, ASCII letters, digits and \
                     - _ . ~ / : #",
                    quoted(rest)
                ));
            }
        };
        parts.push(part);
        canonical += spelling;
        rest = &rest[spelling.len()..];
    }
    check_cannot_repeat(&fields)?;
    Ok((parts, canonical))
}

fn check_cannot_repeat(fields: &[Field]) -> Result<(), &'static str> {
    match [Field::Year, Field::Month, Field::Day, Field::Number].map(|field| fields.contains(&field)) {
        [.., false] => Err("it needs {n}, or all IDs of a period would be the same"),
        [false, false, false, _] => {
            Err("it has no date; for numbers that never start again, use `counter` with a prefix")
        }
        [false, ..] => Err("it needs {yyyy} or {yy}, or its IDs would repeat next year"),
        [_, false, true, _] => Err("{dd} needs {MM}, or its IDs would repeat next month"),
        _ => Ok(()),
    }
}

impl Part {
    pub fn length(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Digits(_, digits) => *digits,
        }
    }
}
