//! Accepts connections for a listener, and waits out its failures.

use std::io;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tracing::warn;

const PAUSE: Duration = Duration::from_millis(100);
/// With hardly any file descriptors left, nearly every connection ends one failure and starts the next.
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Acceptor {
    complained: Option<Instant>,
}

impl Acceptor {
    /// The next connection. A failure, such as running out of file descriptors, is waited out.
    pub async fn next<T>(&mut self, accept: impl AsyncFn() -> io::Result<T>) -> T {
        loop {
            match accept().await {
                Ok(accepted) => return accepted,
                Err(error) if self.complained.is_none_or(|then| then.elapsed() > COMPLAINT_INTERVAL) => {
                    self.complained = Some(Instant::now());
                    warn!("cannot accept connections for now: {error}");
                }
                Err(_) => {}
            }
            sleep(PAUSE).await;
        }
    }
}
