//! What a command for IDs asks for, and what its reply has around them.

use std::time::Duration;

use sha2::{Digest, Sha256};

use super::parser::Command;
use super::reply::{enclose_in_bulk, write_header};
use super::verb::Verb;
use crate::engine::{Consumption, Portion};
use crate::id::number::MAX_EXACT_INTEGER;
use crate::refusal::{Code, Refusal, quoted};
use crate::runtime::{ServedGenerator, parse_count};
use crate::serve::batch::{Batch, Framing, reply_size};

pub enum Order {
    One,
    Integer,
    Many(u32),
    /// The code of the content with this SHA-256.
    Content([u8; 32]),
    Portion(Portion),
}

impl Order {
    #[inline]
    pub fn of(verb: Verb, command: &Command, generator: &ServedGenerator) -> Result<Self, Refusal> {
        let argument = command.words[2];
        match verb {
            Verb::Next if command.count == 2 => Ok(Self::One),
            Verb::Next => parse_count(argument).map(Self::Many),
            Verb::Take => consumption(command).map(|it| Self::Portion(Portion::of(&generator.spec, it))),
            Verb::Hash => digest_of_content(command).map(Self::Content),
            Verb::HashDigest => given_digest(argument).map(Self::Content),
            Verb::IncrBy if argument != b"1" => {
                Err(Code::BadRequest
                    .because("INCRBY takes only 1, as IDs are not consecutive; use NEXT generator count"))
            }
            _ if generator.spec.is_small_integer() => Ok(Self::Integer),
            _ => Err(inexact(generator)),
        }
    }

    /// The room that its reply needs, if that can be more than any short one.
    #[inline]
    pub fn size(&self, generator: &ServedGenerator) -> usize {
        match *self {
            Self::Many(count) | Self::Portion(Portion { count, .. }) => reply_size(generator, count),
            Self::One | Self::Integer | Self::Content(_) => 0,
        }
    }

    #[inline]
    pub fn content(&self) -> Option<&[u8; 32]> {
        if let Self::Content(digest) = self { Some(digest) } else { None }
    }

    #[inline]
    pub fn begin_reply<'a>(&self, generator: &ServedGenerator, out: &'a mut Vec<u8>) -> Batch<'a> {
        match *self {
            Self::One | Self::Content(_) => Batch::new(out, Framing::Bulk, 1),
            Self::Integer => Batch::new(out, Framing::Integer, 1),
            Self::Many(count) => {
                write_header(out, b'*', count as usize);
                Batch::new(out, Framing::Bulk, count)
            }
            Self::Portion(portion @ Portion { lifetime, asks_ahead, .. }) => {
                let (form, framing) =
                    if generator.spec.is_integer() { (b" runs", Framing::Run) } else { (b" text", Framing::Word) };
                out.extend_from_slice(itoa::Buffer::new().format(lifetime.as_millis() as u64).as_bytes());
                out.extend_from_slice(if asks_ahead { b" now" } else { b" later" });
                out.extend_from_slice(form);
                Batch::of_portion(out, framing, portion)
            }
        }
    }

    /// The reply began at `start`.
    #[inline]
    pub fn end_reply(&self, generator: &ServedGenerator, out: &mut Vec<u8>, start: usize) -> Result<(), Refusal> {
        match self {
            Self::Integer if !is_exact(&out[start..]) => return Err(inexact(generator)),
            Self::Portion(_) => enclose_in_bulk(out, start),
            _ => {}
        }
        Ok(())
    }
}

pub fn digest_of_content(command: &Command) -> Result<[u8; 32], Refusal> {
    match command.words[2].first() {
        None => Err(empty_content()),
        Some(b'"' | b'\'') if command.is_inline() => {
            Err(Code::BadRequest.because("an inline command has no quoting; send the content as a bulk string"))
        }
        Some(_) => Ok(Sha256::digest(command.words[2]).into()),
    }
}

fn given_digest(text: &[u8]) -> Result<[u8; 32], Refusal> {
    let mut digest = [0; 32];
    hex::decode_to_slice(text, &mut digest)
        .map_err(|_| Code::BadRequest.because("the digest must be a SHA-256 in 64 hexadecimal digits"))?;
    if digest == *Sha256::digest([]) { Err(empty_content()) } else { Ok(digest) }
}

fn empty_content() -> Refusal {
    Code::BadRequest.because("the content is empty")
}

fn consumption(command: &Command) -> Result<Consumption, Refusal> {
    Ok(Consumption {
        used: count_at(command, 2, "used")?,
        elapsed: Duration::from_micros(number_at(command, 3, "micros")?),
        waiting: count_at(command, 4, "waiting")?,
        after: (command.count > 5).then(|| number_at(command, 5, "after")).transpose()?,
    })
}

pub fn number_at(command: &Command, place: usize, name: &str) -> Result<u64, Refusal> {
    let text = String::from_utf8_lossy(command.words[place]);
    text.parse().map_err(|_| Code::BadRequest.because(format!("{name} must be a whole number, not {}", quoted(&text))))
}

pub fn count_at(command: &Command, place: usize, name: &str) -> Result<u32, Refusal> {
    number_at(command, place, name).map(|count| count.try_into().unwrap_or(u32::MAX))
}

fn is_exact(integer_reply: &[u8]) -> bool {
    let digits = integer_reply[1..].trim_ascii_end();
    digits.iter().fold(0, |number, digit| number * 10 + u64::from(digit - b'0')) < MAX_EXACT_INTEGER
}

fn inexact(generator: &ServedGenerator) -> Refusal {
    let name = &generator.name;
    Code::BadRequest
        .because(format!("INCR gives only decimal IDs below 2^53, as some clients round larger ones; use NEXT {name}"))
}
