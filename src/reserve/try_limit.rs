//! Bounds the codes that one request may try, in case the denylist leaves hardly any.

use crate::refusal::{Code, Refusal};

pub struct TryLimit(u32);

impl TryLimit {
    pub fn for_count(count: u32) -> Self {
        Self(10_000 + 50 * count)
    }

    pub fn spend(&mut self, tries: u32) -> Result<(), Refusal> {
        let refusal = || Code::Exhausted.because("nearly every code is denied; remove short words from `deny`");
        self.0 = self.0.checked_sub(tries).ok_or_else(refusal)?;
        Ok(())
    }
}
