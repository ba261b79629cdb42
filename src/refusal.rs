//! Why a request got no IDs: a stable code for programs and a detail for people.

/// The stable `code` of an error reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Code {
    BadRequest,
    UnknownGenerator,
    NoLease,
    ClockBackward,
    ClockAhead,
    StoreUnavailable,
    Overloaded,
    CounterFrozen,
    Exhausted,
}

impl Code {
    pub const ALL: [Self; 9] = [
        Self::BadRequest,
        Self::UnknownGenerator,
        Self::NoLease,
        Self::ClockBackward,
        Self::ClockAhead,
        Self::StoreUnavailable,
        Self::Overloaded,
        Self::CounterFrozen,
        Self::Exhausted,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::BadRequest => "bad_request",
            Self::UnknownGenerator => "unknown_generator",
            Self::NoLease => "no_lease",
            Self::ClockBackward => "clock_backward",
            Self::ClockAhead => "clock_ahead",
            Self::StoreUnavailable => "store_unavailable",
            Self::Overloaded => "overloaded",
            Self::CounterFrozen => "counter_frozen",
            Self::Exhausted => "exhausted",
        }
    }

    /// Whether the same request may succeed soon, with nobody stepping in.
    pub fn is_temporary(self) -> bool {
        matches!(
            self,
            Self::NoLease | Self::ClockBackward | Self::ClockAhead | Self::StoreUnavailable | Self::Overloaded
        )
    }

    pub fn because(self, detail: impl Into<String>) -> Refusal {
        Refusal { code: self, detail: detail.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {detail}", code.as_str())]
pub struct Refusal {
    pub code: Code,
    pub detail: String,
}

/// Users' text as it may appear in a message: quoted, escaped and short.
pub fn quoted(text: &str) -> String {
    let shown: String = text.chars().take(80).collect();
    let ellipsis = if shown.len() < text.len() { "..." } else { "" };
    format!("{shown:?}{ellipsis}")
}
