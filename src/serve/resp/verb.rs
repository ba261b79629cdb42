//! The commands that this server knows.

use std::ops::RangeInclusive;

use super::parser::Command;
use crate::refusal::quoted;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Next,
    Incr,
    IncrBy,
    Hash,
    HashDigest,
    Take,
    Strip,
    Decode,
    Bound,
    Ping,
    Echo,
    Hello,
    Client,
    Select,
    Info,
    Multi,
    Exec,
    Discard,
    Quit,
}

/// Each with how many arguments it takes.
const VERBS: [(&str, Verb, RangeInclusive<usize>); 19] = [
    ("NEXT", Verb::Next, 1..=2),
    ("TAKE", Verb::Take, 4..=5),
    ("STRIP", Verb::Strip, 2..=3),
    ("INCR", Verb::Incr, 1..=1),
    ("INCRBY", Verb::IncrBy, 2..=2),
    ("HASH", Verb::Hash, 2..=2),
    ("HASHDIGEST", Verb::HashDigest, 2..=2),
    ("DECODE", Verb::Decode, 2..=2),
    ("BOUND", Verb::Bound, 2..=2),
    ("PING", Verb::Ping, 0..=1),
    ("ECHO", Verb::Echo, 1..=1),
    ("HELLO", Verb::Hello, 0..=6),
    ("CLIENT", Verb::Client, 1..=usize::MAX),
    ("SELECT", Verb::Select, 1..=1),
    ("INFO", Verb::Info, 0..=usize::MAX),
    ("MULTI", Verb::Multi, 0..=0),
    ("EXEC", Verb::Exec, 0..=0),
    ("DISCARD", Verb::Discard, 0..=0),
    ("QUIT", Verb::Quit, 0..=usize::MAX),
];

impl Verb {
    #[inline]
    pub fn of(command: &Command) -> Result<Self, String> {
        let word = command.words[0];
        match VERBS.iter().find(|(name, ..)| name.as_bytes().eq_ignore_ascii_case(word)) {
            Some((_, verb, arguments)) if arguments.contains(&(command.count - 1)) => Ok(*verb),
            Some((name, ..)) => Err(format!("wrong number of arguments for '{}' command", name.to_ascii_lowercase())),
            None => Err(format!(
                "unknown command {}; this is sideflake, so ask for NEXT generator [count]",
                quoted(&String::from_utf8_lossy(word))
            )),
        }
    }
}
