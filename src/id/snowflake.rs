//! Snowflake IDs: time, machine ID and sequence in one 64-bit number.

use super::alphabet::Alphabet;
use super::grid::{Grid, MachineId, Slot, Tick};
use super::number::{self, Encoding};
use super::outline::Outline;
use super::{Decoded, Malformed};
use crate::time::UnixMs;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub time_bits: u32,
    pub machine_bits: u32,
    pub sequence_bits: u32,
    pub tick_ms: i64,
    /// Sonyflake's order: the machine ID takes the lowest bits.
    pub machine_last: bool,
}

impl Layout {
    /// Each with the epoch that comes with it.
    pub const NAMED: [(&'static str, Self, UnixMs); 5] = [
        ("default", Self::new(41, 10, 12, 1), UnixMs::ORIGIN),
        ("twitter", Self::new(41, 10, 12, 1), UnixMs(1_288_834_974_657)),
        ("discord", Self::new(42, 10, 12, 1), UnixMs(1_420_070_400_000)),
        ("sonyflake", Self { machine_last: true, ..Self::new(39, 16, 8, 10) }, UnixMs(1_409_529_600_000)),
        ("js53", Self::new(38, 8, 7, 10), UnixMs::ORIGIN),
    ];

    pub const fn new(time_bits: u32, machine_bits: u32, sequence_bits: u32, tick_ms: i64) -> Self {
        Self { time_bits, machine_bits, sequence_bits, tick_ms, machine_last: false }
    }

    pub fn bits(&self) -> u32 {
        self.time_bits + self.low_bits()
    }

    fn low_bits(&self) -> u32 {
        self.machine_bits + self.sequence_bits
    }

    /// How far the machine ID and the sequence are shifted.
    fn shifts(&self) -> (u32, u32) {
        if self.machine_last { (0, self.machine_bits) } else { (self.sequence_bits, 0) }
    }
}

/// All but decimal have a fixed length, so that their texts sort as the numbers do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    Decimal,
    Base62,
    /// TSID's.
    Crockford32,
}

const BASE62_LENGTH: usize = 11;
const CROCKFORD32_LENGTH: usize = 13;

impl Spelling {
    fn fixed(self) -> Option<(&'static Alphabet, usize)> {
        match self {
            Self::Decimal => None,
            Self::Base62 => Some((const { &Alphabet::SORTED62 }, BASE62_LENGTH)),
            Self::Crockford32 => Some((const { &Alphabet::CROCKFORD32 }, CROCKFORD32_LENGTH)),
        }
    }

    pub fn alphabet(self) -> &'static Alphabet {
        self.fixed().map_or(Encoding::Decimal.alphabet(), |(alphabet, _)| alphabet)
    }

    pub fn outline(self) -> Outline {
        let fixed = |(alphabet, length): (&Alphabet, usize)| Outline::any_of(alphabet.digits(), length..=length);
        self.fixed().map_or_else(|| Encoding::Decimal.outline(), fixed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Snowflake {
    pub layout: Layout,
    pub epoch: UnixMs,
    pub spelling: Spelling,
}

impl Snowflake {
    pub fn grid(&self) -> Grid {
        Grid {
            epoch: self.epoch,
            tick_ms: self.layout.tick_ms,
            // A 64-bit layout stops short of the sign bit.
            ticks: 1 << self.layout.time_bits.min(63 - self.layout.low_bits()),
            machines: 1 << self.layout.machine_bits,
            sequences: 1 << self.layout.sequence_bits,
        }
    }

    #[inline]
    pub fn pack(&self, slot: Slot) -> u64 {
        let (machine_shift, sequence_shift) = self.layout.shifts();
        (slot.tick.0 as u64) << self.layout.low_bits()
            | u64::from(slot.machine.0) << machine_shift
            | u64::from(slot.sequence) << sequence_shift
    }

    #[inline]
    pub fn unpack(&self, id: u64) -> Slot {
        let (grid, (machine_shift, sequence_shift)) = (self.grid(), self.layout.shifts());
        Slot {
            tick: Tick((id >> self.layout.low_bits()) as i64),
            machine: MachineId((id >> machine_shift & (grid.machines - 1)) as u32),
            sequence: (id >> sequence_shift) as u32 & (grid.sequences - 1),
        }
    }

    #[inline]
    pub fn write(&self, slot: Slot, emit: impl FnOnce(&[u8])) {
        let number = self.pack(slot);
        // An arm each, so that the compiler knows the radix and the length.
        match self.spelling {
            Spelling::Decimal => number::write(number, Encoding::Decimal, emit),
            Spelling::Base62 => emit(&fixed_text::<BASE62_LENGTH>(&Alphabet::SORTED62, number)),
            Spelling::Crockford32 => emit(&fixed_text::<CROCKFORD32_LENGTH>(&Alphabet::CROCKFORD32, number)),
        }
    }

    /// The first tick whose IDs are all above any that `smaller` can have.
    pub fn tick_above(&self, smaller: &Layout) -> Tick {
        Tick(1 << smaller.bits().saturating_sub(self.layout.low_bits()))
    }

    pub fn decode(&self, text: &str) -> Result<Decoded, Malformed> {
        let id = match self.spelling.fixed() {
            None => number::read(text, Encoding::Decimal)?,
            Some((alphabet, length)) => {
                alphabet.read(text.as_bytes()).filter(|_| text.len() == length).ok_or_else(|| {
                    Malformed::expected(format!("a 64-bit number in {length} characters of {}", alphabet.digits()))
                })?
            }
        };
        if u128::from(id) >> self.layout.bits() != 0 {
            return Err(Malformed::expected(format!("a number of at most {} bits", self.layout.bits())));
        }
        let slot = self.unpack(id);
        Ok(Decoded {
            time: Some(self.grid().start(slot.tick)),
            machine_id: Some(slot.machine),
            sequence: Some(slot.sequence),
            ..Decoded::default()
        })
    }
}

/// Faster than `Alphabet::write`, which cannot divide by a constant.
#[inline(always)]
fn fixed_text<const LENGTH: usize>(alphabet: &Alphabet, mut number: u64) -> [u8; LENGTH] {
    let (mut text, digits) = ([0; LENGTH], alphabet.digits().as_bytes());
    for place in text.iter_mut().rev() {
        *place = digits[(number % alphabet.radix()) as usize];
        number /= alphabet.radix();
    }
    text
}
