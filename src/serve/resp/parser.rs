//! Cuts commands of the Redis protocol out of a buffer: arrays of bulk strings, or inline lines.

use crate::serve::limits::REDIS_COMMAND_BYTES;

/// No command of this server takes more. Further words are counted, not kept.
const KEPT_WORDS: usize = 6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Command<'a> {
    /// The first words; empty where there are fewer.
    pub words: [&'a [u8]; KEPT_WORDS],
    /// How many words there are. An empty line or array has none.
    pub count: usize,
    /// All the bytes that the command took.
    pub raw: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("a command has at most {} KiB", REDIS_COMMAND_BYTES / 1024)]
    TooLarge,
    #[error("expected an array of bulk strings, or a line of words")]
    Malformed,
}

/// The first command in `input`, or `None` until all of it is there.
#[inline]
pub fn parse(input: &[u8]) -> Result<Option<Command<'_>>, ParseError> {
    // Looking no further than the limit gives the same answer however the input was split.
    let window = &input[..input.len().min(REDIS_COMMAND_BYTES)];
    let command = if window.starts_with(b"*") { array(window)? } else { inline(window) };
    if command.is_none() && window.len() == REDIS_COMMAND_BYTES { Err(ParseError::TooLarge) } else { Ok(command) }
}

impl<'a> Command<'a> {
    pub fn is_inline(&self) -> bool {
        !self.raw.starts_with(b"*")
    }

    #[inline]
    fn push(&mut self, word: &'a [u8]) {
        if let Some(place) = self.words.get_mut(self.count) {
            *place = word;
        }
        self.count += 1;
    }
}

#[inline]
fn inline(input: &[u8]) -> Option<Command<'_>> {
    let raw = &input[..=input.iter().position(|byte| *byte == b'\n')?];
    let mut command = Command { raw, ..Command::default() };
    raw.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).for_each(|word| command.push(word));
    Some(command)
}

#[inline]
fn array(input: &[u8]) -> Result<Option<Command<'_>>, ParseError> {
    let Some((count, mut rest)) = header(input, b'*')? else { return Ok(None) };
    let mut command = Command::default();
    for _ in 0..count {
        let Some((length, body)) = header(rest, b'$')? else { return Ok(None) };
        match body.split_at_checked(length) {
            Some((word, [b'\r', b'\n', after @ ..])) => {
                command.push(word);
                rest = after;
            }
            None | Some((_, [] | [b'\r'])) => return Ok(None),
            Some(_) => return Err(ParseError::Malformed),
        }
    }
    Ok(Some(Command { raw: &input[..input.len() - rest.len()], ..command }))
}

/// A marker, a number and a line end; then what follows.
#[inline]
fn header(input: &[u8], marker: u8) -> Result<Option<(usize, &[u8])>, ParseError> {
    let mut rest = match input {
        [first, rest @ ..] if *first == marker => rest,
        [] => return Ok(None),
        _ => return Err(ParseError::Malformed),
    };
    let mut number = None;
    loop {
        match (rest, number) {
            ([digit @ b'0'..=b'9', after @ ..], _) => {
                number = Some(number.unwrap_or(0) * 10 + usize::from(digit - b'0'));
                if number > Some(REDIS_COMMAND_BYTES) {
                    return Err(ParseError::TooLarge);
                }
                rest = after;
            }
            ([b'\r', b'\n', after @ ..], Some(number)) => return Ok(Some((number, after))),
            ([], _) | ([b'\r'], Some(_)) => return Ok(None),
            _ => return Err(ParseError::Malformed),
        }
    }
}
