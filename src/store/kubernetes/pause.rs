//! The time for which the API server has asked, with `Retry-After`, to be left alone.

use std::cell::Cell;
use std::time::Duration;

use http::response::Parts;
use http::{StatusCode, header};

use crate::clock;
use crate::time::Uptime;

/// A proxy that asks for an hour must not cost every sidecar its machine ID.
const LONGEST: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Pause {
    end: Cell<Uptime>,
}

impl Pause {
    pub fn left(&self) -> Duration {
        self.end.get().since(clock::uptime())
    }

    pub fn note(&self, reply: &Parts) {
        if let Some(wait) = wait_asked_by(reply) {
            self.end.set(self.end.get().max(clock::uptime() + wait.min(LONGEST)));
        }
    }
}

/// The header has either seconds or a date, which is by the server's clock.
fn wait_asked_by(reply: &Parts) -> Option<Duration> {
    if !matches!(reply.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
        return None;
    }
    let text = |name| reply.headers.get(name)?.to_str().ok();
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    let seconds = text(header::RETRY_AFTER)?.parse().ok().map(Duration::from_secs);
    seconds.or_else(|| date(header::RETRY_AFTER)?.duration_since(date(header::DATE)?).ok())
}
