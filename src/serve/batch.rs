//! The IDs of one request, written straight into its reply.

use crate::engine::{Portion, Sink};
use crate::runtime::ServedGenerator;

/// What goes around each ID. No ID has a character that any of these would have to escape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    Line,
    /// A JSON string and a comma.
    Json,
    /// A bulk string of the Redis protocol.
    Bulk,
    /// An integer of the Redis protocol.
    Integer,
    /// A word of `TAKE`.
    Word,
    /// Two words of `TAKE`: a decimal ID, and how many consecutive ones it stands for.
    Run,
}

/// The most that any framing adds to an ID.
const OVERHEAD: usize = 7;

/// The most that `count` IDs can take in a reply.
pub fn reply_size(generator: &ServedGenerator, count: u32) -> usize {
    count as usize * (generator.max_length + OVERHEAD) + 16
}

pub struct Batch<'a> {
    out: &'a mut Vec<u8>,
    framing: Framing,
    missing: u32,
    /// How many of its count it can do without.
    spare: u32,
    after: Option<u64>,
}

impl<'a> Batch<'a> {
    pub fn new(out: &'a mut Vec<u8>, framing: Framing, count: u32) -> Self {
        Self { out, framing, missing: count, spare: 0, after: None }
    }

    /// Content with one ID, if no more are at hand.
    pub fn of_portion(out: &'a mut Vec<u8>, framing: Framing, Portion { count, after, .. }: Portion) -> Self {
        Self { out, framing, missing: count, spare: count - 1, after }
    }
}

impl Sink for Batch<'_> {
    #[inline(always)]
    fn missing(&self) -> u32 {
        self.missing
    }

    #[inline(always)]
    fn needed(&self) -> u32 {
        self.missing.saturating_sub(self.spare)
    }

    #[inline(always)]
    fn after(&self) -> Option<u64> {
        self.after
    }

    #[inline]
    fn push_run(&mut self, first: u64, count: u32) {
        let mut number = itoa::Buffer::new();
        if self.framing != Framing::Run {
            return (first..first + u64::from(count)).for_each(|id| self.push([&[], number.format(id).as_bytes()]));
        }
        self.missing -= count;
        for word in [first, count.into()] {
            self.out.push(b' ');
            self.out.extend_from_slice(number.format(word).as_bytes());
        }
    }

    #[inline(always)]
    fn push(&mut self, [front, rest]: [&[u8]; 2]) {
        self.missing -= 1;
        let out = &mut *self.out;
        match (self.framing, (front.len() + rest.len()) as u8) {
            (Framing::Line, _) => {}
            (Framing::Json, _) => out.push(b'"'),
            (Framing::Bulk, length @ ..10) => out.extend_from_slice(&[b'$', b'0' + length, b'\r', b'\n']),
            (Framing::Bulk, length) => {
                out.extend_from_slice(&[b'$', b'0' + length / 10, b'0' + length % 10, b'\r', b'\n'])
            }
            (Framing::Integer, _) => out.push(b':'),
            (Framing::Word | Framing::Run, _) => out.push(b' '),
        }
        if !front.is_empty() {
            out.extend_from_slice(front);
        }
        out.extend_from_slice(rest);
        match self.framing {
            Framing::Line => out.push(b'\n'),
            Framing::Json => out.extend_from_slice(b"\","),
            Framing::Bulk | Framing::Integer => out.extend_from_slice(b"\r\n"),
            Framing::Word => {}
            Framing::Run => out.extend_from_slice(b" 1"),
        }
    }
}
