//! Each kind, sized for the needs. A candidate's settings go through the pool file's checks, and its figures come from
//! the kind that results.

use super::amount::in_words;
use super::{GUESSES, Needs, Wish};
use crate::id::code::{Pace, Shape};
use crate::id::dated::YEARS;
use crate::id::ff1::MIN_DOMAIN;
use crate::id::number::COUNTER_SPACE;
use crate::pool::{self, GeneratorSpec, Kind, Name, PoolFile, denied_share};
use crate::time::UnixMs;

/// The share of a counter that is planned to become IDs. The rest is for the blocks that restarts throw away.
const USEFUL_SHARE: f64 = 0.8;
/// Kinds that are unique by check retry more as their space fills.
const FULLEST: f64 = 0.5;
const DAY_SECONDS: f64 = 86_400.0;

#[derive(Clone, Debug)]
pub struct Candidate {
    pub name: Name,
    pub settings: String,
    pub kind: Kind,
    /// Of the last ID of the total.
    pub length: usize,
    /// How many IDs are left to issue.
    pub capacity: f64,
    /// How long it lasts at the rate.
    pub seconds: f64,
    /// The most IDs a second that the format lets one sidecar issue.
    pub sidecar_rate: Option<f64>,
    /// The chance that the total holds a duplicate.
    pub duplicate_chance: f64,
    /// How many guesses it takes to hit an ID, once the total is issued. `None` where IDs can be worked out.
    pub guesses: Option<f64>,
    pub is_sortable: bool,
    pub note: String,
}

/// In order of preference.
pub(super) fn all(needs: &Needs, now: UnixMs) -> Result<Vec<Candidate>, String> {
    let (alphabet, _) = pool::alphabet(needs.alphabet.trim())?;
    let shapes: Vec<_> =
        (1..=Shape::max_length(&alphabet)).map(|length| Shape { alphabet: alphabet.clone(), length }).collect();
    let sizer = Sizer { needs, now, shapes };
    let random = sizer.random();
    let hash = sizer.hash(&random);
    Ok(vec![
        sizer.leased("snowflake", "{kind: snowflake}", "a 64-bit integer; JavaScript must keep it as a string"),
        sizer.code(false),
        sizer.uuid7(
            "uuid7",
            "{kind: uuid7}",
            "shows its time; the next of the same millisecond is a 32-bit random step away",
        ),
        sizer.leased("snowflake62", "{kind: snowflake, encoding: base62}", "needs a case-sensitive column"),
        sizer.leased("tsid", "{kind: snowflake, encoding: crockford32}", "reads the same in either letter case"),
        sizer.leased("js53", "{kind: snowflake, layout: js53}", "an integer that JavaScript holds exactly"),
        sizer.leased("mulsid", "{kind: mulsid}", "needs a case-sensitive column"),
        sizer.uuid4(),
        sizer.by_chance("ulid", "{kind: ulid}", "shows its time; within a millisecond it counts up by one", 80),
        sizer.uuid7("typeid", "{kind: typeid, prefix: user}", "a uuid7 behind the name of its type"),
        sizer.code(true),
        sizer.leased("objectid", "{kind: objectid}", "sorts by whole seconds"),
        sizer.counter("counter", "{kind: counter}", 10),
        sizer.counter("counter62", "{kind: counter, encoding: base62}", 62),
        sizer.counter("counter36", "{kind: counter, encoding: base36}", 36),
        sizer.ticket(),
        sizer.dated("dated", "", DAY_SECONDS, "a day"),
        sizer.dated("monthly", r#", pattern: "ORD/{yyyy}/{MM}/{n}""#, 31.0 * DAY_SECONDS, "a month"),
        random,
        hash,
    ])
}

impl Candidate {
    /// Its line in the pool file.
    pub fn entry(&self) -> String {
        format!("{}: {}", self.name, self.settings)
    }

    fn new(name: &str, settings: &str, note: impl Into<String>) -> Self {
        let spec = read_spec(settings);
        Self {
            name: name.parse().expect("candidates have valid names"),
            settings: settings.into(),
            length: spec.outline().longest(),
            capacity: 0.0,
            seconds: f64::INFINITY,
            sidecar_rate: None,
            duplicate_chance: 0.0,
            guesses: None,
            is_sortable: false,
            note: note.into(),
            kind: spec.kind,
        }
    }
}

fn read_spec(settings: &str) -> GeneratorSpec {
    let pool = PoolFile::parse(&format!("generators: {{id: {settings}}}")).and_then(|file| file.check());
    pool.expect("candidates keep within the pool file's limits").generators["id"].clone()
}

struct Sizer<'a> {
    needs: &'a Needs,
    now: UnixMs,
    /// Every length of the alphabet, shortest first.
    shapes: Vec<Shape>,
}

impl Sizer<'_> {
    fn leased(&self, name: &str, settings: &str, note: &str) -> Candidate {
        let candidate = Candidate::new(name, settings, note);
        let grid = candidate.kind.grid().expect("leased kinds have a grid");
        let sidecar_rate = f64::from(grid.sequences) / grid.tick_length().as_secs_f64();
        let seconds = self.seconds_until(grid.runs_out());
        let integers = candidate.kind.integers();
        let length =
            integers.map_or(candidate.length, |snowflake| digits(2f64.powi(snowflake.layout.bits() as i32), 10));
        let capacity = sidecar_rate * seconds * f64::from(self.needs.sidecars);
        Candidate { length, capacity, seconds, sidecar_rate: Some(sidecar_rate), is_sortable: true, ..candidate }
    }

    fn code(&self, has_check: bool) -> Candidate {
        let left = |shape: &Shape| {
            let space = shape.counter_space();
            (space - Pace { space }.at(self.now)) as f64
        };
        let (shape, capacity) = self.shortest(MIN_DOMAIN, USEFUL_SHARE, left);
        let note = format!(
            "of {} codes, a hundredth goes each year from 2026 to 2126, used or not. A restart wastes up to\n  \
             20 minutes of a sidecar's traffic, 200 codes or 30 seconds of that pace; LASTS leaves a fifth for that",
            in_words(shape.codes() as f64)
        );
        Candidate {
            capacity,
            seconds: (USEFUL_SHARE * capacity / self.needs.rate)
                .min(self.seconds_until(UnixMs::ORIGIN + Pace::LIFETIME)),
            guesses: Some(self.guesses(shape)),
            ..match has_check {
                false => Candidate::new("code", &self.shaped("code", shape), note),
                true => {
                    let settings = self.shaped("code", shape).replace('}', ", check: true}");
                    Candidate::new("voucher", &settings, "a code with one more character, which shows typing errors")
                }
            }
        }
    }

    fn random(&self) -> Candidate {
        let (shape, capacity) = self.shortest(0, FULLEST, |shape| shape.codes() as f64);
        let note = format!(
            "random {}-character codes start colliding near {}, so each is checked in Redis,\n  \
             which must keep them all; LASTS is until half the space is taken",
            shape.length,
            in_words((shape.codes() as f64).sqrt().round())
        );
        Candidate {
            capacity,
            seconds: FULLEST * capacity / self.needs.rate,
            guesses: Some(self.guesses(shape)),
            ..Candidate::new("random", &self.shaped("random", shape), note)
        }
    }

    fn hash(&self, random: &Candidate) -> Candidate {
        let shape = random.kind.checked_shape().expect("a random generator has a shape");
        let note = "the same content gets the same code, which anyone can work out; Redis keeps them all";
        let hash = Candidate::new("hash", &self.shaped("hash", shape), note);
        Candidate { capacity: random.capacity, seconds: random.seconds, ..hash }
    }

    /// The shortest shape that holds the total in `share` of what is `left` and not denied, or else the longest.
    fn shortest(&self, fewest_codes: u128, share: f64, left: impl Fn(&Shape) -> f64) -> (&Shape, f64) {
        let guesses = if self.needs.wishes.contains(&Wish::Unguessable) { GUESSES } else { 0.0 };
        let capacity = |shape| left(shape) * (1.0 - denied_share(shape, &[]));
        let holds_total = |capacity: f64| share * capacity >= self.needs.total;
        let fitting = self.shapes.iter().find(|shape| {
            shape.codes() >= fewest_codes
                && self.guesses(shape) >= guesses
                && holds_total(left(shape))
                && holds_total(capacity(shape))
        });
        let shape = fitting.or(self.shapes.last()).expect("every alphabet has a shape");
        (shape, capacity(shape))
    }

    fn guesses(&self, shape: &Shape) -> f64 {
        shape.codes() as f64 / self.needs.total
    }

    fn shaped(&self, kind: &str, shape: &Shape) -> String {
        let alphabet = match self.needs.alphabet.as_str() {
            "base62" => String::new(),
            other => format!(", alphabet: {other:?}"),
        };
        format!("{{kind: {kind}, length: {}{alphabet}}}", shape.length)
    }

    fn counter(&self, name: &str, settings: &str, radix: u32) -> Candidate {
        let capacity = COUNTER_SPACE as f64;
        Candidate {
            length: digits((self.needs.total / USEFUL_SHARE).min(capacity), radix),
            capacity,
            seconds: USEFUL_SHARE * capacity / self.needs.rate,
            ..Candidate::new(name, settings, "grows from one character; has gaps, and shows your volume")
        }
    }

    /// `period` is in seconds.
    fn dated(&self, name: &str, pattern: &str, period: f64, each: &str) -> Candidate {
        // Tenfold, since periods differ and one cannot borrow from another.
        let digits = digits(10.0 * (self.needs.rate * period).min(self.needs.total), 10).clamp(6, 18);
        let a_period = 10f64.powi(digits as i32);
        let settings = format!("{{kind: dated{pattern}, digits: {digits}}}");
        let candidate =
            Candidate::new(name, &settings, format!("{} {each}; a prefix adds to the length", in_words(a_period)));
        let calendar = candidate.kind.calendar().expect("a dated generator has a calendar");
        let until_end = self.seconds_until(calendar.start_of(jiff::civil::date(YEARS.end() + 1, 1, 1)));
        let until_full = USEFUL_SHARE * a_period / self.needs.rate;
        Candidate {
            capacity: a_period * until_end / period,
            seconds: if until_full < period { until_full } else { until_end },
            ..candidate
        }
    }

    fn ticket(&self) -> Candidate {
        let width = self.counter("ticket", "{kind: counter}", 10).length;
        let settings = format!("{{kind: counter, prefix: T-, digits: {width}}}");
        let padded = self.counter("ticket", &settings, 10);
        Candidate {
            length: "T-".len() + width,
            note: "a counter padded with zeros; any kind takes a prefix".into(),
            ..padded
        }
    }

    fn uuid4(&self) -> Candidate {
        let (capacity, total) = (2f64.powi(122), self.needs.total);
        Candidate {
            capacity,
            seconds: capacity / self.needs.rate,
            duplicate_chance: birthday(total * total / 2.0, capacity),
            guesses: Some(capacity / total),
            ..Candidate::new("uuid4", "{kind: uuid4}", "shows nothing, and scatters a database index")
        }
    }

    fn uuid7(&self, name: &str, settings: &str, note: &str) -> Candidate {
        Candidate { guesses: Some(2f64.powi(32)), ..self.by_chance(name, settings, note, 74) }
    }

    /// 48 bits of milliseconds, then `random_bits`. Only IDs of one millisecond can collide.
    fn by_chance(&self, name: &str, settings: &str, note: &str, random_bits: i32) -> Candidate {
        let candidate = Candidate::new(name, settings, note);
        let (tails, seconds) = (2f64.powi(random_bits), self.seconds_until(UnixMs(1 << 48)));
        let pairs = self.needs.total * (self.needs.rate / 1000.0).min(self.needs.total) / 2.0;
        let duplicate_chance = birthday(pairs, tails);
        Candidate { capacity: tails * seconds * 1000.0, seconds, duplicate_chance, is_sortable: true, ..candidate }
    }

    fn seconds_until(&self, end: UnixMs) -> f64 {
        end.since(self.now).as_secs_f64()
    }
}

/// The chance that any of `pairs` is alike, where each is one time in `values`.
fn birthday(pairs: f64, values: f64) -> f64 {
    -(-pairs / values).exp_m1()
}

fn digits(number: f64, radix: u32) -> usize {
    (number as u128).max(1).ilog(radix.into()) as usize + 1
}
