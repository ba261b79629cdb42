//! Commands and replies in the Redis protocol.

use std::io::Write;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::error::Error;
use super::replies::Contents;
use crate::refusal::{Code, quoted};

const LONGEST_COMMAND: usize = 8192;
const NUMERIC_MEMBERS: [&str; 4] = ["unix_ms", "machine_id", "sequence", "tail"];

pub fn encode(words: &[&[u8]]) -> Result<Vec<u8>, Error> {
    let mut command = Vec::with_capacity(128);
    let _ = write!(command, "*{}\r\n", words.len());
    for word in words {
        let _ = write!(command, "${}\r\n", word.len());
        command.extend(word.iter().chain(b"\r\n"));
    }
    if command.len() > LONGEST_COMMAND {
        return Err(Error::Refused(Code::BadRequest.because("the generator's name or the ID is too long")));
    }
    Ok(command)
}

pub fn encode_numbers(verb: &str, name: &str, numbers: impl IntoIterator<Item = u64>) -> Result<Vec<u8>, Error> {
    let numbers: Vec<_> = numbers.into_iter().map(|number| number.to_string()).collect();
    encode(&[verb, name].into_iter().chain(numbers.iter().map(String::as_str)).map(str::as_bytes).collect::<Vec<_>>())
}

/// The text of a reply, or `None` until all of it has arrived.
pub fn read_reply(received: &[u8]) -> Option<Result<&str, Error>> {
    let end = received.windows(2).position(|pair| pair == b"\r\n")?;
    let (head, rest) = (String::from_utf8_lossy(&received[..end]), &received[end + 2..]);
    if let (Some(refusal), []) = (head.strip_prefix('-'), rest) {
        let (code, detail) = refusal.split_once(' ').unwrap_or((refusal, ""));
        let temporary = detail.strip_suffix(" [retry]");
        return Some(Err(Error::refusal(code.to_lowercase(), temporary.unwrap_or(detail).into(), temporary.is_some())));
    }
    let text = match head.strip_prefix('$').and_then(|length| length.parse::<u32>().ok()) {
        Some(length) => match rest.split_at_checked(length as usize)? {
            (_, [] | [_]) => return None,
            (text, b"\r\n") => str::from_utf8(text).ok(),
            _ => None,
        },
        None => None,
    };
    Some(text.ok_or_else(|| unexpected(&String::from_utf8_lossy(received))))
}

pub fn read_code(reply: &str) -> Result<String, Error> {
    if reply.is_empty() || reply.contains(' ') { Err(unexpected(reply)) } else { Ok(reply.into()) }
}

pub fn read_contents(reply: &str) -> Result<Contents, Error> {
    let (mut words, mut members) = (reply.split(' '), Map::new());
    while let (Some(name), Some(value)) = (words.next(), words.next()) {
        let number = value.parse::<i64>().ok().filter(|_| NUMERIC_MEMBERS.contains(&name));
        members.insert(name.into(), number.map_or_else(|| value.into(), Value::from));
    }
    serde_json::from_value(members.into()).map_err(|_| unexpected(reply))
}

/// The SHA-256, in hexadecimal.
pub fn digest(content: &[u8]) -> String {
    let digits = Sha256::digest(content).into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

/// A time before 1970 is negative, for the sidecar to judge.
pub fn unix_ms(time: SystemTime) -> String {
    match time.duration_since(UNIX_EPOCH) {
        Ok(since) => since.as_millis().to_string(),
        Err(early) => format!("-{}", early.duration().as_millis()),
    }
}

pub fn unexpected(reply: &str) -> Error {
    Error::Unexpected(quoted(reply))
}
