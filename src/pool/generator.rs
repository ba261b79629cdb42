//! One entry of `generators`, read and checked.

use std::time::Duration;

use jiff::tz::TimeZone;
use serde_json::Value;

use super::kind::{BlockFormat, BlockKind, Blocks, Candidates, ChanceKind, CheckKind, CounterStore, Kind, SpanKind};
use super::reader::{Mapping, Reader, choose};
use super::value;
use crate::id::alphabet::Alphabet;
use crate::id::code::{self, Scramble, Shape};
use crate::id::dated::Dated;
use crate::id::ff1::MIN_DOMAIN;
use crate::id::number::{COUNTER_SPACE, Encoding};
use crate::id::snowflake::{Layout, Snowflake};
use crate::refusal::quoted;
use crate::time::{UnixMs, duration_text};

const MAX_DENIED_WORDS: usize = 1000;
const ENCODINGS: [(&str, Encoding); 2] = [("decimal", Encoding::Decimal), ("base62", Encoding::Base62)];

#[derive(Clone, Debug, PartialEq)]
pub struct GeneratorSpec {
    pub kind: Kind,
    /// Every setting in canonical form, defaults too, so that a later default cannot change a stored generator. A
    /// setting that 0.1.0 lacks must be left out at its default, or 0.1.0's sidecars could not read the pool.
    pub(super) fields: Mapping,
}

type ReadKind = fn(&mut Reader) -> Option<Kind>;

const KINDS: [(&str, ReadKind); 11] = [
    ("snowflake", snowflake),
    ("code", code),
    ("counter", counter),
    ("dated", dated),
    ("mulsid", mulsid),
    ("objectid", |_| Some(Kind::Span(SpanKind::ObjectId))),
    ("uuid4", |_| Some(Kind::Chance(ChanceKind::Uuid4))),
    ("uuid7", |_| Some(Kind::Chance(ChanceKind::Uuid7))),
    ("ulid", |_| Some(Kind::Chance(ChanceKind::Ulid))),
    ("random", |reader| checked(reader, Candidates::Random)),
    ("hash", |reader| checked(reader, Candidates::Hashed)),
];

impl GeneratorSpec {
    pub(super) fn read(reader: Reader) -> Option<Self> {
        let (kind, fields) = Self::read_settings(reader);
        Some(Self { kind: kind?, fields })
    }

    /// The settings that are sound come back even when others are not.
    pub(super) fn read_settings(mut reader: Reader) -> (Option<Kind>, Mapping) {
        match reader.scalar("kind", None, |text| choose(text, &KINDS)) {
            Some(read_kind) => (read_kind(&mut reader), reader.finish()),
            None => (None, Mapping::new()),
        }
    }

    pub fn kind_name(&self) -> &str {
        self.fields["kind"].as_str().unwrap_or_default()
    }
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
    let encoding = reader.choice("encoding", &ENCODINGS);
    Some(Kind::Span(SpanKind::Snowflake(Snowflake { layout: layout?.0, epoch: epoch?, encoding: encoding? })))
}

fn custom_layout(outer: &mut Reader, given: &Mapping) -> Option<Layout> {
    let mut reader = outer.nested("layout", given);
    let time_bits = reader.number("time_bits", None, 1..=62);
    let machine_bits = reader.number("machine_bits", None, 0..=24);
    let sequence_bits = reader.number("sequence_bits", None, 1..=24);
    let tick = reader.scalar("tick", Some("1ms"), |text| {
        value::duration(text, Duration::from_millis(1)..=Duration::from_secs(1)).map(|tick| (tick, duration_text(tick)))
    });
    let canonical = reader.finish();
    outer.keep("layout", canonical);
    let layout = Layout::new(time_bits? as u32, machine_bits? as u32, sequence_bits? as u32, tick?.as_millis() as i64);
    if layout.bits() > 63 {
        return outer.complain("layout", format!("it has {} bits; a positive 64-bit number holds 63", layout.bits()));
    }
    Some(layout)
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
    let (encoding, blocks) = (reader.choice("encoding", &ENCODINGS), blocks(reader, "1", Some(COUNTER_SPACE)));
    Some(Kind::Block(BlockKind { format: BlockFormat::Number(encoding?), blocks: blocks? }))
}

fn dated(reader: &mut Reader) -> Option<Kind> {
    let prefix = reader.scalar("prefix", Some(""), |text| {
        if text.len() > 32 || !text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err(format!("{} is not up to 32 ASCII letters, digits and - _ .", quoted(text)));
        }
        Ok((text.to_owned(), text.to_owned()))
    });
    let zone = reader.scalar("timezone", Some("UTC"), |text| {
        let zone = TimeZone::get(text).ok().and_then(|zone| Some((zone.clone(), zone.iana_name()?.to_owned())));
        zone.ok_or_else(|| format!("{} is not a time zone: use an IANA name such as Europe/Warsaw", quoted(text)))
    });
    let digits = reader.number("digits", Some("9"), 1..=18);
    let blocks = blocks(reader, "1", digits.map(|digits| 10u64.pow(digits as u32)));
    let format = BlockFormat::Dated(Dated { prefix: prefix?, digits: digits? as usize, zone: zone? });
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
    let store = reader.choice("store", &[("pool", CounterStore::Pool), ("redis", CounterStore::Redis)]);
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
