//! Registrations of single codes, and how a sidecar notices that Redis has lost some.

use super::Redis;
use crate::pool::Name;
use crate::record::StoreError;

/// What one sidecar knows of a generator's registrations. Between two mends they only grow, so any less is a loss.
/// A later value compares as greater.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seen {
    /// When `advance` last listed codes, in Redis's milliseconds. Its list may lack codes that were never used.
    mended: u64,
    pub total: u64,
    /// This sidecar's last registration. It shows a loss even after others have registered enough to make up the total.
    newest: Option<String>,
}

impl Seen {
    /// Replies may be taken in out of order.
    pub fn merge(&mut self, other: Self) {
        let earlier = if other > *self { std::mem::replace(self, other) } else { other };
        if self.newest.is_none() && self.mended == earlier.mended {
            self.newest = earlier.newest;
        }
    }
}

/// Asks for `wanted` of the `allowed` codes, or none. The default asks for nothing, and only checks that registrations work.
#[derive(Clone, Copy, Default)]
pub struct Registration<'a> {
    pub wanted: usize,
    pub allowed: &'a [String],
    /// A code that this owner already has, even a `denied` one, is returned instead.
    pub owner: &'a [u8],
    pub denied: &'a [String],
}

#[derive(Debug)]
pub enum RegisterError {
    /// The registrations are missing, or some are.
    Frozen,
    Store(StoreError),
}

impl Redis {
    pub async fn register(
        &self,
        name: &Name,
        seen: &Seen,
        registration: Registration<'_>,
    ) -> Result<(Seen, Vec<String>), RegisterError> {
        let key = self.key(name);
        let mut script = self.register.key(&key);
        script.arg(seen.mended).arg(seen.total).arg(seen.newest.as_deref().unwrap_or_default());
        script
            .arg(registration.wanted)
            .arg(registration.owner)
            .arg(registration.allowed.len())
            .arg(registration.allowed)
            .arg(registration.denied);
        let (status, mended, total, codes): (String, _, _, Vec<String>) =
            self.run(&script).await.map_err(RegisterError::Store)?;
        let unusable = |problem| Err(RegisterError::Store(super::unusable(&key, problem)));
        match status.as_str() {
            "registered" => Ok((Seen { mended, total, newest: codes.last().cloned() }, codes)),
            "unchanged" => Ok((Seen { mended, total, newest: None }, codes)),
            "newer" => unusable("it has a newer format; upgrade sideflake"),
            "damaged" => unusable(super::DAMAGED),
            _ => Err(RegisterError::Frozen),
        }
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
        let (key, mut connection) = (self.key(name), self.connect().await?);
        let written = async {
            let (seconds, micros): (u64, u64) = redis::cmd("TIME").query_async(&mut connection).await?;
            redis::Cmd::hset(&key, "#mended", seconds * 1000 + micros / 1000).exec_async(&mut connection).await
        };
        written.await.map_err(|error| self.failure(&error))
    }
}

#[cfg(test)]
mod tests {
    use super::Seen;

    fn merged(first: &Seen, second: &Seen) -> Seen {
        let (mut one_way, mut other_way) = (first.clone(), second.clone());
        one_way.merge(second.clone());
        other_way.merge(first.clone());
        assert_eq!(one_way, other_way);
        one_way
    }

    fn seen(mended: u64, total: u64, newest: Option<&str>) -> Seen {
        Seen { mended, total, newest: newest.map(Into::into) }
    }

    #[test]
    fn the_newest_registration_outlives_replies_without_one() {
        assert_eq!(merged(&seen(0, 5, Some("b")), &seen(0, 9, None)), seen(0, 9, Some("b")));
        assert_eq!(merged(&seen(0, 5, Some("b")), &seen(0, 6, Some("a"))), seen(0, 6, Some("a")));
    }

    #[test]
    fn a_mend_replaces_all_that_came_before() {
        assert_eq!(merged(&seen(0, 9, Some("b")), &seen(1, 3, None)), seen(1, 3, None));
    }
}
