//! Which codes to try for a request.

use rand::rngs::StdRng;

use super::Want;
use crate::id::code::Shape;
use crate::id::denylist::Denylist;
use crate::id::wrapping::Wrapper;
use crate::record::Order;
use crate::refusal::Refusal;
use crate::reserve::TryLimit;

/// The candidates of one content. Stored codes depend on this never shrinking.
const HASH_ATTEMPTS: u8 = 32;
/// For one order. A call takes no further order once it has as many.
pub const MAX_CANDIDATES: usize = 30_000;

pub struct Candidates<'a> {
    pub shape: &'a Shape,
    pub wrapper: &'a mut Wrapper,
    pub denylist: Option<&'a Denylist>,
    pub used_ratio: f64,
    pub rng: &'a mut StdRng,
}

impl Candidates<'_> {
    pub fn order(&mut self, want: Want, round: u32) -> Result<Order, Refusal> {
        match want {
            Want::Content(digest) => Ok(self.hashed(digest)),
            Want::Random(count) => self.random(count, round),
        }
    }

    fn hashed(&mut self, digest: [u8; 32]) -> Order {
        let shape = self.shape;
        let (mut allowed, mut denied) =
            (String::with_capacity(usize::from(HASH_ATTEMPTS) * shape.length), String::new());
        for code in (0..HASH_ATTEMPTS).map(|attempt| shape.hashed(&digest, attempt)) {
            if self.denies(&code) { &mut denied } else { &mut allowed }.push_str(&code);
        }
        Order { wanted: 1, owner: Some(digest), allowed: allowed.len() / shape.length, candidates: allowed + &denied }
    }

    fn random(&mut self, count: u32, round: u32) -> Result<Order, Refusal> {
        // Enough that `count` of them are likely to be free, and more in each round.
        let free = (1.0 - self.used_ratio).max(1.0 / 64.0);
        let allowed = (((f64::from(count) * 1.1 + 2.0) / free) as usize * 3usize.pow(round)).min(MAX_CANDIDATES);
        let (mut tries, size) = (TryLimit::for_count(allowed as u32), allowed * self.shape.length);
        let mut candidates = String::with_capacity(size);
        while candidates.len() < size {
            tries.spend(1)?;
            candidates.extend(Some(self.shape.random(self.rng)).filter(|code| !self.denies(code)));
        }
        Ok(Order { wanted: count as usize, owner: None, allowed, candidates })
    }

    fn denies(&mut self, core: &str) -> bool {
        self.denylist.is_some_and(|list| list.denies(self.wrapper.wrap(core.as_bytes())))
    }
}
