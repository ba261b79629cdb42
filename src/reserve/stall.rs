//! Why there are no IDs at this instant, and whether a request should wait.

use std::time::Duration;

use crate::refusal::{Code, Refusal};

/// The longest that a request waits for what is about to arrive.
pub const MAX_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq, Eq)]
pub enum Stall {
    /// The clock will allow more after this long.
    Tick(Duration),
    /// A store call in flight may allow more. If it takes too long, this is the answer.
    Arriving(Refusal),
    Refused(Refusal),
}

/// When to try a request again.
#[derive(Clone, Copy, Debug)]
pub enum Wait {
    For(Duration),
    /// When any store call has ended, or after this long.
    ForReply(Duration),
}

impl Stall {
    /// What a request does that may wait for `left` longer.
    pub fn wait_within(self, left: Duration) -> Result<Wait, Refusal> {
        match self {
            Self::Tick(wait) if wait <= left => Ok(Wait::For(wait)),
            Self::Tick(_) => Err(Self::outpaced()),
            Self::Arriving(_) if !left.is_zero() => Ok(Wait::ForReply(left)),
            Self::Arriving(refusal) | Self::Refused(refusal) => Err(refusal),
        }
    }

    /// A wait for the next tick is no reason to call a generator unready.
    pub fn refusal(self) -> Option<Refusal> {
        match self {
            Self::Tick(_) => None,
            Self::Arriving(refusal) | Self::Refused(refusal) => Some(refusal),
        }
    }

    pub fn outpaced() -> Refusal {
        Code::Overloaded.because("this layout cannot make that many IDs within a second; retry, or ask for fewer")
    }
}
