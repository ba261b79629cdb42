//! Pipelined single requests to a generator that is unique by check. A run of them costs one call to the store.

use super::order::digest_of_content;
use super::parser::{Command, parse};
use super::verb::Verb;
use crate::reserve::Want;
use crate::runtime::ServedGenerator;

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

fn want_of(command: &Command, generator: &ServedGenerator) -> Option<Want> {
    if !generator.answers_to(command.words[1]) {
        return None;
    }
    match (Verb::of(command).ok()?, generator.spec.kind.takes_content()) {
        (Verb::Next, false) if command.count == 2 => Some(Want::Random(1)),
        (Verb::Hash, true) => digest_of_content(command).ok().map(Want::Content),
        _ => None,
    }
}
