//! Deadlines on the real clock. An app's tests may pause tokio's, which then jumps ahead whenever all tasks wait.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::mpsc;
use std::task::Poll;
use std::time::{Duration, Instant};

pub fn time_left(deadline: Instant) -> Option<Duration> {
    deadline.checked_duration_since(Instant::now()).filter(|left| !left.is_zero())
}

/// `None` if the deadline comes first.
pub async fn before<T>(deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
    let (mut work, mut timer) = (pin!(work), pin!(sleep_until(deadline)));
    poll_fn(|context| match work.as_mut().poll(context) {
        Poll::Ready(result) => Poll::Ready(Some(result)),
        Poll::Pending => timer.as_mut().poll(context).map(|()| None),
    })
    .await
}

pub async fn sleep_until(deadline: Instant) {
    while time_left(deadline).is_some() {
        let (earlier, tokios, later) = (Instant::now(), tokio::time::Instant::now().into_std(), Instant::now());
        if (earlier..=later).contains(&tokios) {
            tokio::time::sleep_until(deadline.into()).await;
        } else {
            // A blocking task also keeps the paused clock from jumping. It ends when this future is dropped.
            let (_waiting, dropped) = mpsc::channel::<()>();
            let _ =
                tokio::task::spawn_blocking(move || time_left(deadline).map(|left| dropped.recv_timeout(left))).await;
        }
    }
}
