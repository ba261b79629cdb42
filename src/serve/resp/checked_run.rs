//! Pipelined single requests to a generator that is unique by check. A run of them costs one call to Redis.

use sha2::{Digest, Sha256};

use super::parser::{Command, parse};
use super::verb::Verb;
use crate::refusal::{Code, Refusal};
use crate::runtime::{ServedGenerator, Want};

/// What the run at the start of `input` asks for, up to `most` commands, and how many bytes it takes. A command that
/// would be refused ends the run.
pub fn find(generator: &ServedGenerator, input: &[u8], most: usize) -> (Vec<Want>, usize) {
    let (mut wants, mut used) = (Vec::new(), 0);
    while wants.len() < most
        && let Ok(Some(command)) = parse(&input[used..])
        && let Some(want) = want_of(&command, generator)
    {
        wants.push(want);
        used += command.raw.len();
    }
    (wants, used)
}

pub fn check_content(command: &Command) -> Result<(), Refusal> {
    match command.words[2].first() {
        None => Err(Code::BadRequest.because("the content is empty")),
        Some(b'"' | b'\'') if command.is_inline() => {
            Err(Code::BadRequest.because("an inline command has no quoting; send the content as a bulk string"))
        }
        Some(_) => Ok(()),
    }
}

fn want_of(command: &Command, generator: &ServedGenerator) -> Option<Want> {
    if command.words[1] != generator.name.as_str().as_bytes() {
        return None;
    }
    match (Verb::of(command).ok()?, generator.kind.takes_content()) {
        (Verb::Next, false) if command.count == 2 => Some(Want::Random(1)),
        (Verb::Hash, true) if check_content(command).is_ok() => {
            Some(Want::Content(Sha256::digest(command.words[2]).into()))
        }
        _ => None,
    }
}
