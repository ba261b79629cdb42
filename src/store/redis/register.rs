//! Registrations of single codes.

use super::{Answer, Redis};
use crate::pool::Name;
use crate::record::{Seen, StoreError};

/// Asks for `wanted` of the first `allowed` candidates, or none.
pub struct CodeOrder<'a> {
    pub wanted: usize,
    /// A candidate that this owner already has, allowed or not, is returned instead.
    pub owner: &'a [u8],
    pub allowed: usize,
    /// Joined, with nothing between them.
    pub candidates: String,
}

/// One call. Without orders it only checks that registrations work.
pub struct Registration<'a> {
    /// What the sidecar has seen, and what the mark holds. Redis freezes the generator if it has less than either.
    pub known: [&'a Seen; 2],
    pub code_length: usize,
    pub orders: &'a [CodeOrder<'a>],
}

pub enum Registered {
    /// The joined codes of each order, which are empty if too few of its candidates were free.
    Codes(Seen, Vec<String>),
    /// The registrations are missing, or some are.
    Frozen,
}

impl Redis {
    pub async fn register(
        &self,
        history: &str,
        name: &Name,
        registration: &Registration<'_>,
    ) -> Result<Answer<Registered>, StoreError> {
        let key = self.key(name);
        let mut script = self.register.key(&key);
        script.arg(history);
        for seen in registration.known {
            script.arg(seen.mended).arg(seen.total).arg(seen.newest.as_deref().unwrap_or_default());
        }
        script.arg(registration.code_length);
        for order in registration.orders {
            script.arg(order.wanted).arg(order.owner).arg(order.allowed).arg(&order.candidates);
        }
        self.run(&script).await?.try_map(|(status, mended, total, newest, codes): (String, _, _, String, _)| {
            let newest = Some(newest).filter(|code| !code.is_empty());
            match status.as_str() {
                "ok" => Ok(Registered::Codes(Seen { mended, total, newest }, codes)),
                "newer" => Err(super::unusable(&key, "it has a newer format; upgrade sideflake")),
                "damaged" => Err(super::unusable(&key, super::DAMAGED)),
                _ => Ok(Registered::Frozen),
            }
        })
    }

    /// Marks codes as taken, whatever state the record is in.
    pub async fn register_listed(&self, name: &Name, codes: &[String]) -> Result<(), StoreError> {
        if codes.is_empty() {
            return Ok(());
        }
        let (key, mut pipeline) = (self.key(name), redis::pipe());
        for code in codes {
            pipeline.hset_nx(&key, code, "").ignore();
        }
        pipeline.exec_async(&mut self.connect().await?).await.map_err(|error| self.failure(&error))
    }

    /// Tells sidecars to accept the registrations as they now stand.
    pub async fn note_mend(&self, name: &Name) -> Result<(), StoreError> {
        self.run_once(script!("mend.lua"), name).await
    }
}
