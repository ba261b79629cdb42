//! The two ways to wait.
//!
//! All other logic is written once, as futures. With [`Waiting::Blocking`] they are never pending, so [`finish`] can
//! run them without a runtime.

use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, MutexGuard};

use super::timer::{before, sleep_until, time_left};

#[derive(Clone, Copy)]
pub enum Waiting {
    Blocking,
    Async,
}

impl Waiting {
    pub async fn lock<T>(self, mutex: &Mutex<T>, deadline: Instant) -> Option<MutexGuard<'_, T>> {
        match self {
            // Inside a task, tokio would otherwise make it yield to a runtime that this thread is holding up.
            Self::Blocking => park_for(tokio::task::unconstrained(mutex.lock()), deadline),
            Self::Async => before(deadline, mutex.lock()).await,
        }
    }

    /// Reads once, and gives the stream back. Between reads it is in no runtime, so it outlives any of them, and a
    /// forked child that closes it does not disturb the parent's.
    pub async fn receive(
        self,
        mut stream: UnixStream,
        space: &mut [u8],
        deadline: Instant,
    ) -> io::Result<(UnixStream, usize)> {
        loop {
            let left = time_left(deadline).ok_or(ErrorKind::TimedOut)?;
            // The reply to a command that was sent ahead is mostly there.
            match stream.read(space) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                length => return Ok((stream, length?)),
            }
            match self {
                Self::Blocking => block_until_readable(&stream, left),
                Self::Async => {
                    let watched = tokio::net::UnixStream::from_std(stream)?;
                    before(deadline, watched.readable()).await.ok_or(ErrorKind::TimedOut)??;
                    stream = watched.into_std()?;
                }
            }
        }
    }

    pub async fn sleep(self, pause: Duration) {
        match self {
            Self::Blocking => thread::sleep(pause),
            Self::Async => sleep_until(Instant::now() + pause).await,
        }
    }
}

pub fn finish<T>(call: impl Future<Output = T>) -> T {
    match pin!(call).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => unreachable!("a blocking call was suspended"),
    }
}

/// It may return sooner, as after a signal.
fn block_until_readable(stream: &UnixStream, longest: Duration) {
    let mut wanted = libc::pollfd { fd: stream.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: it only writes to `wanted`.
    unsafe { libc::poll(&raw mut wanted, 1, (longest.as_millis() + 1).try_into().unwrap_or(libc::c_int::MAX)) };
}

fn park_for<T>(future: impl Future<Output = T>, deadline: Instant) -> Option<T> {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let (mut future, waker) = (pin!(future), Waker::from(Arc::new(Unpark(thread::current()))));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(result) => return Some(result),
            Poll::Pending => thread::park_timeout(time_left(deadline)?),
        }
    }
}
