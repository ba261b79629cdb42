//! The IDs of one request, written straight into its reply.

use crate::engine::Sink;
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
}

/// The most that any framing adds to an ID.
const OVERHEAD: usize = 7;

/// The most that `count` IDs can take in a reply.
pub fn reply_size(generator: &ServedGenerator, count: u32) -> usize {
    count as usize * (generator.kind.max_length() + OVERHEAD) + 16
}

pub struct Batch<'a> {
    out: &'a mut Vec<u8>,
    framing: Framing,
    missing: u32,
}

impl<'a> Batch<'a> {
    pub fn new(out: &'a mut Vec<u8>, framing: Framing, count: u32) -> Self {
        Self { out, framing, missing: count }
    }
}

impl Sink for Batch<'_> {
    #[inline(always)]
    fn missing(&self) -> u32 {
        self.missing
    }

    #[inline(always)]
    fn push(&mut self, id: &[u8]) {
        self.missing -= 1;
        let out = &mut *self.out;
        match (self.framing, id.len() as u8) {
            (Framing::Line, _) => {}
            (Framing::Json, _) => out.push(b'"'),
            (Framing::Bulk, length @ ..10) => out.extend_from_slice(&[b'$', b'0' + length, b'\r', b'\n']),
            (Framing::Bulk, length) => {
                out.extend_from_slice(&[b'$', b'0' + length / 10, b'0' + length % 10, b'\r', b'\n'])
            }
            (Framing::Integer, _) => out.push(b':'),
        }
        out.extend_from_slice(id);
        match self.framing {
            Framing::Line => out.push(b'\n'),
            Framing::Json => out.extend_from_slice(b"\","),
            Framing::Bulk | Framing::Integer => out.extend_from_slice(b"\r\n"),
        }
    }
}
