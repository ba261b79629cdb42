//! The settings of each kind, read and checked.

use std::time::Duration;

use jiff::tz::TimeZone;
use serde_json::Value;

use super::kind::{BlockFormat, BlockKind, Blocks, Candidates, ChanceKind, CheckKind, CounterStore, Kind, SpanKind};
use super::reader::{Mapping, Reader, choose};
use super::value;
use crate::id::alphabet::Alphabet;
use crate::id::check_character::CheckCharacter;
use crate::id::code::{self, Scramble, Shape};
use crate::id::count::Count;
use crate::id::dated::Dated;
use crate::id::ff1::MIN_DOMAIN;
use crate::id::number::{COUNTER_SPACE, Encoding};
use crate::id::pattern::{self, Part};
use crate::id::snowflake::{Layout, Snowflake, Spelling};
use crate::id::wrapping::{Wrapping, is_literal};
use crate::refusal::quoted;
use crate::time::{UnixMs, duration_text};

const MAX_DENIED_WORDS: usize = 1000;
const LONGEST_PREFIX: usize = 32;

type ReadKind = fn(&mut Reader) -> Option<Kind>;

const KINDS: [(&str, ReadKind); 12] = [
    ("snowflake", snowflake),
    ("code", code),
    ("counter", counter),
    ("dated", dated),
    ("mulsid", mulsid),
    ("objectid", |_| Some(Kind::Span(SpanKind::ObjectId))),
    ("uuid4", |_| Some(Kind::Chance(ChanceKind::Uuid4))),
    ("uuid7", |_| Some(Kind::Chance(ChanceKind::Uuid7))),
    ("ulid", |_| Some(Kind::Chance(ChanceKind::Ulid))),
    ("typeid", |_| Some(Kind::Chance(ChanceKind::TypeId))),
    ("random", |reader| checked(reader, Candidates::Random)),
    ("hash", |reader| checked(reader, Candidates::Hashed)),
];

/// The outer `None` is an unknown kind, whose other keys cannot be judged.
pub(super) fn read(reader: &mut Reader) -> Option<Option<(Kind, Wrapping)>> {
    let kind = reader.scalar("kind", None, |text| choose(text, &KINDS))?(reader);
    let prefix = match reader.kept("kind").as_str() {
        // Its prefix is a part of its pattern.
        Some("dated") => Some(String::new()),
        Some("typeid") => reader.addition("prefix", "", typeid_prefix),
        _ => reader.addition("prefix", "", |text| match text.starts_with('-') {
            true => Err("it cannot start with -, or commands and spreadsheets would misread the IDs".into()),
            false => prefix(text),
        }),
    };
    let has_check = match reader.kept("kind").as_str() {
        Some("code" | "random" | "hash") => reader.switch("check"),
        _ => Some(false),
    };
    Some(kind.zip(prefix).zip(has_check).map(|((kind, prefix), has_check)| {
        let check = kind.shape_and_deny().filter(|_| has_check).map(|(shape, _)| CheckCharacter::new(&shape.alphabet));
        let width = kind.count().map_or(0, |count| count.digits);
        (kind, Wrapping { prefix, width, check, ..Wrapping::default() })
    }))
}

fn prefix(text: &str) -> Result<(String, String), String> {
    if text.len() > LONGEST_PREFIX || !text.chars().all(is_literal) {
        return Err(format!("{} is not up to {LONGEST_PREFIX} ASCII letters, digits and - _ . ~ / : #", quoted(text)));
    }
    Ok((text.to_owned(), text.to_owned()))
}

fn typeid_prefix(text: &str) -> Result<(String, String), String> {
    if text.len() > 63 || text.trim_matches('_') != text || !text.chars().all(|c| c.is_ascii_lowercase() || c == '_') {
        return Err(format!(
            "{} is not a TypeID's prefix: up to 63 letters a-z, with _ only between them; the _ after it is added",
            quoted(text)
        ));
    }
    Ok((with_underscore(text), text.to_owned()))
}

fn with_underscore(prefix: &str) -> String {
    if prefix.is_empty() { String::new() } else { format!("{prefix}_") }
}

// Each of these reads all its keys before it gives up, so that every problem is reported together.

fn snowflake(reader: &mut Reader) -> Option<Kind> {
    let layout = match reader.raw("layout") {
        Some(Value::Object(given)) => custom_layout(reader, given).map(|layout| (layout, UnixMs::ORIGIN)),
        _ => reader.choice("layout", &Layout::NAMED.map(|(name, layout, epoch)| (name, (layout, epoch)))),
    };
    let default_epoch = layout.map_or(UnixMs::ORIGIN, |(_, epoch)| epoch).0.to_string();
    let epoch = reader.scalar("epoch", Some(&default_epoch), |text| match value::instant(text)? {
        epoch if epoch < UnixMs(0) => Err(format!("{epoch} is before 1970")),
        epoch => Ok((epoch, epoch.to_string())),
    });
    let spellings =
        [("decimal", Spelling::Decimal), ("base62", Spelling::Base62), ("crockford32", Spelling::Crockford32)];
    let spelling = reader.choice("encoding", &spellings);
    Some(Kind::Span(SpanKind::Snowflake(Snowflake { layout: layout?.0, epoch: epoch?, spelling: spelling? })))
}

fn custom_layout(outer: &mut Reader, given: &Mapping) -> Option<Layout> {
    let mut reader = outer.nested("layout", given);
    let time_bits = reader.number("time_bits", None, 1..=62);
    let machine_bits = reader.number("machine_bits", None, 0..=32);
    let sequence_bits = reader.number("sequence_bits", None, 1..=24);
    let tick = reader.scalar("tick", Some("1ms"), |text| {
        value::duration(text, Duration::from_millis(1)..=Duration::from_secs(1)).map(|tick| (tick, duration_text(tick)))
    });
    let machine_last = is_machine_last(&mut reader);
    let canonical = reader.finish();
    outer.keep("layout", canonical);
    let layout = Layout::new(time_bits? as u32, machine_bits? as u32, sequence_bits? as u32, tick?.as_millis() as i64);
    if layout.bits() > 64 {
        return outer.complain("layout", format!("it has {} bits, and an ID has at most 64", layout.bits()));
    }
    Some(Layout { machine_last: machine_last?, ..layout })
}

fn is_machine_last(reader: &mut Reader) -> Option<bool> {
    let Some(given) = reader.raw("order") else { return Some(false) };
    let machine_last = ["time", "sequence", "machine"];
    match value::list(given).map(|fields| fields.join(" ").to_ascii_lowercase()).as_deref() {
        Ok("time machine sequence") => Some(false),
        Ok(order) if order == machine_last.join(" ") => {
            reader.keep("order", machine_last);
            Some(true)
        }
        _ => reader.complain("order", "write [time, machine, sequence] or [time, sequence, machine], from high to low"),
    }
}

fn code(reader: &mut Reader) -> Option<Kind> {
    let (shape, deny) = (shape(reader), deny(reader));
    let scramble = match reader.choice("scramble", &[("ff1", false), ("multiply", true)]) {
        Some(true) => reader.number("multiplier", None, 1..=COUNTER_SPACE).map(Scramble::Multiply),
        chosen => chosen.map(|_| Scramble::Ff1),
    };
    let blocks = blocks(reader, "0", shape.as_ref().map(Shape::counter_space));
    let (shape, scramble) = (shape?, scramble?);
    let codes = shape.codes();
    match scramble {
        Scramble::Ff1 if codes < MIN_DOMAIN => reader
            .complain("length", format!("that gives {codes} codes, and FF1 needs a million; make the code longer")),
        Scramble::Multiply(_) if codes > COUNTER_SPACE.into() => {
            reader.complain("length", "multiply takes at most 2^63 codes; make the code shorter, or use ff1")
        }
        Scramble::Multiply(by) if code::inverse(by, shape.counter_space()).is_none() => reader.complain(
            "multiplier",
            format!("{by} is not coprime with the {codes} codes, so codes would repeat; pick a large prime"),
        ),
        _ => Some(Kind::Block(BlockKind {
            format: BlockFormat::Scrambled { shape, scramble, deny: deny? },
            blocks: blocks?,
        })),
    }
}

fn counter(reader: &mut Reader) -> Option<Kind> {
    let encodings = [("decimal", Encoding::Decimal), ("base62", Encoding::Base62), ("base36", Encoding::Base36)];
    let (encoding, blocks) = (reader.choice("encoding", &encodings), blocks(reader, "1", Some(COUNTER_SPACE)));
    let digits = reader.addition("digits", "1", |text| value::number(text, 1..=19).map(|digits| (digits, digits)));
    let deny = if reader.raw("deny").is_some() { deny(reader).map(Some) } else { Some(None) };
    let digits = digits.map(|digits| if digits == 1 { 0 } else { digits as usize });
    let format = BlockFormat::Number(Count { encoding: encoding?, digits: digits?, deny: deny? });
    Some(Kind::Block(BlockKind { format, blocks: blocks? }))
}

fn dated(reader: &mut Reader) -> Option<Kind> {
    let prefix = reader.scalar("prefix", Some(""), prefix);
    let zone = reader.scalar("timezone", Some("UTC"), |text| {
        let zone = TimeZone::get(text).ok().and_then(|zone| Some((zone.clone(), zone.iana_name()?.to_owned())));
        zone.ok_or_else(|| format!("{} is not a time zone: use an IANA name such as Europe/Warsaw", quoted(text)))
    });
    let digits = reader.number("digits", Some("9"), 1..=18);
    let blocks = blocks(reader, "1", digits.map(|digits| 10u64.pow(digits as u32)));
    let parse = |text: &str| pattern::parse(text, digits.unwrap_or(1) as usize);
    let (prefix, parts) = match reader.raw("pattern") {
        Some(_) => (prefix, reader.scalar("pattern", None, parse)),
        None => (prefix.as_deref().map(with_underscore), parse(pattern::DEFAULT).ok().map(|(parts, _)| parts)),
    };
    let format = BlockFormat::Dated(Dated { parts: [vec![Part::Text(prefix?)], parts?].concat(), zone: zone? });
    Some(Kind::Block(BlockKind { format, blocks: blocks? }))
}

fn mulsid(reader: &mut Reader) -> Option<Kind> {
    let modes = [
        ("leased", Kind::Span(SpanKind::Mulsid)),
        ("random", Kind::Chance(ChanceKind::RandomMulsid)),
        ("monotonic", Kind::Chance(ChanceKind::MonotonicMulsid)),
    ];
    reader.choice("mode", &modes)
}

fn checked(reader: &mut Reader, candidates: Candidates) -> Option<Kind> {
    let (shape, deny) = (shape(reader), deny(reader));
    Some(Kind::Check(CheckKind { candidates, shape: shape?, deny: deny? }))
}

fn blocks(reader: &mut Reader, default_start: &str, space: Option<u64>) -> Option<Blocks> {
    let start = reader.number("start", Some(default_start), 0..=space.unwrap_or(COUNTER_SPACE) - 1);
    let min_size = reader.number("block", Some("100"), 1..=1_000_000_000);
    let store = reader.choice("store", &[("pool", CounterStore::Pool), ("redis", CounterStore::External)]);
    Some(Blocks { start: start?, space: space?, min_size: min_size?, store: store? })
}

fn shape(reader: &mut Reader) -> Option<Shape> {
    let alphabet = reader.scalar("alphabet", Some("base62"), alphabet);
    let longest = alphabet.as_ref().map_or(code::MAX_LENGTH, Shape::max_length);
    let length = reader.number("length", Some("7"), 1..=longest as u64);
    Some(Shape { alphabet: alphabet?, length: length? as usize })
}

/// An alphabet as the pool file spells it, and its canonical spelling.
pub fn alphabet(text: &str) -> Result<(Alphabet, String), String> {
    match choose(text, &Alphabet::NAMED) {
        Ok((alphabet, name)) => Ok((alphabet, name.to_owned())),
        // "base32" has six different characters, but nobody means those as digits.
        Err(unknown) if is_like_a_name(text) => Err(format!("{unknown}; or list the characters themselves")),
        Err(unknown) => match Alphabet::custom(text) {
            Ok(alphabet) => Ok((alphabet, text.to_owned())),
            Err(problem) => Err(format!("{unknown}, and not a list of characters either: {problem}")),
        },
    }
}

fn is_like_a_name(text: &str) -> bool {
    const STEMS: [&str; 11] =
        ["base", "hex", "digit", "num", "dec", "binary", "octal", "alpha", "lower", "upper", "url"];
    let text = text.to_ascii_lowercase();
    STEMS.iter().any(|stem| text.starts_with(stem)) || ["0-9", "a-z", "a-f"].iter().any(|range| text.contains(range))
}

fn deny(reader: &mut Reader) -> Option<Vec<String>> {
    // `deny: free gratis` is one word, which no code could ever hold.
    let is_word =
        |word: &String| (2..=code::MAX_LENGTH).contains(&word.len()) && word.chars().all(Alphabet::can_be_digit);
    let mut words = match reader.raw("deny").map_or(Ok(Vec::new()), value::list) {
        Ok(words) if words.len() <= MAX_DENIED_WORDS => words,
        Ok(_) => return reader.complain("deny", format!("it takes at most {MAX_DENIED_WORDS} words")),
        Err(problem) => return reader.complain("deny", problem),
    };
    if let Some(word) = words.iter().find(|word| !is_word(word)) {
        let advice = "is not a word of 2 to 32 ASCII letters, digits and - _ . ~; write a list as [free, gratis]";
        return reader.complain("deny", format!("{} {advice}", quoted(word)));
    }
    words.iter_mut().for_each(|word| word.make_ascii_lowercase());
    words.sort();
    words.dedup();
    reader.keep("deny", words.clone());
    Some(words)
}
