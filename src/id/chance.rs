//! Kinds that are unique by chance. Time and randomness come in as arguments.

use std::collections::HashSet;
use std::time::Duration;

use rand::{CryptoRng, RngExt};
use ulid::Ulid;
use uuid::{Builder, Uuid, Variant};

use super::alphabet::Alphabet;
use super::grid::Tick;
use super::outline::Outline;
use super::{Decoded, Malformed, mulsid};
use crate::time::UnixMs;

/// IDs keep rising through a shorter step back of the clock. After a longer one they follow the clock, or one wrong
/// reading would hold them in the future until the clock got there.
const LONGEST_HOLD: Duration = Duration::from_mins(10);

pub enum Chance {
    Uuid4,
    Uuid7(Rising),
    TypeId(Rising),
    Ulid(Rising),
    MonotonicMulsid(Rising),
    RandomMulsid(Drawn),
}

impl Chance {
    pub fn write(&mut self, now: UnixMs, rng: &mut impl CryptoRng, emit: impl FnOnce(&[u8])) {
        match self {
            Self::Uuid4 => write_uuid(Builder::from_random_bytes(rng.random()).into_uuid(), emit),
            Self::Uuid7(rising) => write_uuid(next_uuid7(rising, now, rng), emit),
            Self::TypeId(rising) => emit(&typeid_suffix(next_uuid7(rising, now, rng))),
            Self::Ulid(rising) => {
                let (tick, tail) = rising.at(now).advance(Tick(now.0), 1 << 80, 1, rng);
                emit(Ulid::from_parts(tick.0 as u64, tail).array_to_str(&mut [0; 26]).as_bytes())
            }
            Self::MonotonicMulsid(rising) => {
                let (tick, tail) = rising.at(now).advance(mulsid::GRID.tick_at(now), mulsid::TAILS.into(), 1, rng);
                emit(&mulsid::text(tick, tail as u32))
            }
            Self::RandomMulsid(drawn) => {
                let Tails { newest, drawn } = drawn.at(now);
                let crowded = drawn.len() as u32 > mulsid::TAILS / 4;
                let tick = mulsid::GRID.tick_at(now).max(if crowded { newest.next() } else { *newest });
                if tick != std::mem::replace(newest, tick) {
                    drawn.clear();
                }
                loop {
                    let tail = rng.random_range(0..mulsid::TAILS);
                    if drawn.insert(tail) {
                        return emit(&mulsid::text(tick, tail));
                    }
                }
            }
        }
    }
}

fn next_uuid7(rising: &mut Rising, now: UnixMs, rng: &mut impl CryptoRng) -> Uuid {
    // Random steps keep one UUID from giving the next away.
    let step = u128::from(rng.random::<u32>()) + 1;
    let (tick, tail) = rising.at(now).advance(Tick(now.0), 1 << 74, step, rng);
    uuid7(tick, tail)
}

pub fn uuid7(tick: Tick, tail: u128) -> Uuid {
    let (version, variant) = (7 << 76, 0b10 << 62);
    Uuid::from_u128((tick.0 as u128) << 80 | version | (tail >> 62) << 64 | variant | (tail % (1 << 62)))
}

/// A TypeID spells its UUID as a ULID would, in lower case.
pub fn typeid_suffix(uuid: Uuid) -> [u8; 26] {
    let mut text = [0; 26];
    Ulid(uuid.as_u128()).array_to_str(&mut text);
    text.make_ascii_lowercase();
    text
}

pub fn uuid_outline(version: &str) -> Outline {
    let hex = |length| Outline::any_of("0123456789abcdef-", length..=length);
    hex(14).then(Outline::literal(version)).then(hex(21))
}

pub fn ulid_outline(case: fn(&str) -> String) -> Outline {
    Outline::any_of(&case(Alphabet::CROCKFORD32.digits()), 26..=26)
}

fn write_uuid(uuid: Uuid, emit: impl FnOnce(&[u8])) {
    emit(uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer()).as_bytes())
}

pub type Rising = Memory<Last>;
pub type Drawn = Memory<Tails>;

/// What a generator remembers of its IDs, until the clock steps back by more than `LONGEST_HOLD`.
#[derive(Default)]
pub struct Memory<T> {
    /// The clock's, not the IDs': those may run ahead under load, which is no reason to forget them.
    latest: UnixMs,
    state: T,
}

impl<T: Default> Memory<T> {
    fn at(&mut self, now: UnixMs) -> &mut T {
        if self.latest.since(now) > LONGEST_HOLD {
            *self = Self::default();
        }
        self.latest = self.latest.max(now);
        &mut self.state
    }
}

/// The tails drawn in the newest tick: 238,328 are so few that one batch would repeat some.
#[derive(Default)]
pub struct Tails {
    newest: Tick,
    drawn: HashSet<u32>,
}

/// A time and a random tail that together rise strictly.
#[derive(Default)]
pub struct Last(Option<(Tick, u128)>);

impl Last {
    fn advance(&mut self, now: Tick, tails: u128, step: u128, rng: &mut impl CryptoRng) -> (Tick, u128) {
        *self.0.insert(match self.0 {
            Some((tick, tail)) if tick >= now && tail + step < tails => (tick, tail + step),
            Some((tick, _)) if tick >= now => (tick.next(), rng.random_range(0..tails)),
            _ => (now, rng.random_range(0..tails)),
        })
    }
}

pub fn decode_uuid(text: &str, version: usize) -> Result<Decoded, Malformed> {
    let uuid = Uuid::try_parse(text).ok().filter(|uuid| version_of(uuid) == Some(version));
    let uuid = uuid.ok_or_else(|| Malformed::expected(format!("a UUID of version {version}")))?;
    Ok(Decoded { time: time_of(&uuid), ..Decoded::default() })
}

/// New TypeIDs spell a UUID of version 7, but any 128 bits are valid.
pub fn decode_typeid_suffix(text: &str) -> Result<Decoded, Malformed> {
    let uuid = Uuid::from_u128(read_ulid(text)?.0);
    Ok(Decoded { uuid: Some(uuid), time: time_of(&uuid), ..Decoded::default() })
}

pub fn decode_ulid(text: &str) -> Result<Decoded, Malformed> {
    Ok(Decoded { time: Some(UnixMs(read_ulid(text)?.timestamp_ms() as i64)), ..Decoded::default() })
}

/// In other variants, those bits mean something else.
fn version_of(uuid: &Uuid) -> Option<usize> {
    (uuid.get_variant() == Variant::RFC4122).then(|| uuid.get_version_num())
}

fn time_of(uuid: &Uuid) -> Option<UnixMs> {
    /// Versions 1 and 6 count in steps of 100 ns from 1582-10-15.
    const GREGORIAN_START: i64 = -12_219_292_800_000;
    match version_of(uuid)? {
        1 | 6 => Some(UnixMs(GREGORIAN_START + (uuid.get_timestamp()?.to_gregorian().0 / 10_000) as i64)),
        7 => Some(UnixMs((uuid.as_u128() >> 80) as i64)),
        _ => None,
    }
}

fn read_ulid(text: &str) -> Result<Ulid, Malformed> {
    let ulid = Ulid::from_string(text).ok().filter(|_| text < "8");
    ulid.ok_or_else(|| Malformed::expected("26 Crockford characters, of which the first is at most 7"))
}
