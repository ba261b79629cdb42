//! One connection that callers take turns on, with its retries.

use std::io::{self, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use socket2::{Domain, SockAddr, Socket, Type};

use super::error::Error;
use super::protocol::read_reply;
use super::timer::time_left;
use super::waiting::Waiting;

/// Where the socket is in a pod.
pub const POD_SOCKET: &str = "/run/sideflake/sideflake.sock";
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
const READ_SIZE: usize = 1 << 16;

/// The terms of one call.
pub struct Call<'a> {
    pub socket: Option<&'a Path>,
    pub began: Instant,
    pub deadline: Instant,
    pub waiting: Waiting,
}

#[derive(Default)]
pub struct Connection {
    line: tokio::sync::Mutex<Line>,
    failure: Mutex<Option<(Instant, Error)>>,
}

#[derive(Default)]
struct Line {
    stream: Option<UnixStream>,
    /// In place of `stream`, while the reply to a command that was sent ahead is unread.
    owing: Option<(Instant, UnixStream)>,
    /// That reply, once it is read. Each is kept with the time of its command.
    early: Option<(Instant, String)>,
    inbox: Vec<u8>,
}

pub struct Turn<'a> {
    connection: &'a Connection,
    line: tokio::sync::MutexGuard<'a, Line>,
    call: &'a Call<'a>,
}

impl Connection {
    pub async fn turn<'a>(&'a self, call: &'a Call<'a>) -> Result<Turn<'a>, Error> {
        let line = call.waiting.lock(&self.line, call.deadline).await.ok_or_else(|| self.why_late(call))?;
        Ok(Turn { connection: self, line, call })
    }

    /// What held up the caller ahead has held up this one too.
    fn why_late(&self, call: &Call) -> Error {
        match &*self.failure.lock().unwrap_or_else(PoisonError::into_inner) {
            Some((at, error)) if *at >= call.began => error.duplicate(),
            _ => call.unreachable(ErrorKind::TimedOut.into()),
        }
    }

    fn note(&self, failure: Option<Error>) {
        *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = failure.map(|error| (Instant::now(), error));
    }
}

impl Turn<'_> {
    /// The reply, and when it was asked for. Asking again is always safe: at worst, the IDs of a lost reply are never
    /// used.
    pub async fn ask<T>(
        &mut self,
        mut command: impl FnMut() -> Result<Vec<u8>, Error>,
        read: fn(&str) -> Result<T, Error>,
    ) -> Result<(Instant, T), Error> {
        let (call, mut pause) = (self.call, FIRST_PAUSE);
        self.line.settle(call).await;
        while time_left(call.deadline).is_some() {
            let asked = Instant::now();
            match self.line.exchange(call, &command()?, read).await {
                Err(cause) if cause.kind() == ErrorKind::TimedOut => break,
                Err(cause) => self.connection.note(Some(call.unreachable(cause))),
                Ok(Err(error)) if error.is_temporary() => self.connection.note(Some(error)),
                Ok(settled) => {
                    self.connection.note(None);
                    return Ok((asked, settled?));
                }
            }
            call.waiting.sleep(pause.min(time_left(call.deadline).unwrap_or_default())).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
        Err(self.connection.why_late(call))
    }

    /// Sends a command whose reply nobody waits for yet, so it is not retried.
    pub fn ask_ahead(&mut self, command: &[u8]) {
        self.line.owing = Some(Instant::now()).zip(self.line.send(self.call, command).ok());
    }

    /// That reply and when it was asked for, once, if it was a good one.
    pub async fn early_reply<T>(&mut self, read: fn(&str) -> Result<T, Error>) -> Option<(Instant, T)> {
        self.line.settle(self.call).await;
        let (asked, reply) = self.line.early.take()?;
        Some((asked, read(&reply).ok()?))
    }
}

impl Line {
    async fn settle(&mut self, call: &Call<'_>) {
        if let Some((asked, stream)) = self.owing.take()
            && let Ok(Ok(reply)) = self.receive(call, stream, |reply| Ok(reply.into())).await
        {
            self.early = Some((asked, reply));
        }
    }

    async fn exchange<T>(
        &mut self,
        call: &Call<'_>,
        command: &[u8],
        read: fn(&str) -> Result<T, Error>,
    ) -> io::Result<Result<T, Error>> {
        let stream = self.send(call, command)?;
        self.receive(call, stream, read).await
    }

    fn send(&mut self, call: &Call<'_>, command: &[u8]) -> io::Result<UnixStream> {
        let mut stream = self.stream.take().map_or_else(|| connect(&call.socket()), Ok)?;
        stream.write_all(command)?;
        Ok(stream)
    }

    /// The stream is put back only after a good reply, so no later call can read this one's.
    async fn receive<T>(
        &mut self,
        call: &Call<'_>,
        mut stream: UnixStream,
        read: fn(&str) -> Result<T, Error>,
    ) -> io::Result<Result<T, Error>> {
        let mut filled = 0;
        loop {
            if filled == self.inbox.len() {
                self.inbox.resize(filled + READ_SIZE, 0);
            }
            let length;
            (stream, length) = call.waiting.receive(stream, &mut self.inbox[filled..], call.deadline).await?;
            if length == 0 {
                return Err(io::Error::other("the connection was closed"));
            }
            filled += length;
            if let Some(reply) = read_reply(&self.inbox[..filled]) {
                let result = reply.and_then(read);
                self.stream = result.is_ok().then_some(stream);
                return Ok(result);
            }
        }
    }
}

impl Call<'_> {
    fn socket(&self) -> PathBuf {
        let named = || std::env::var_os("SIDEFLAKE_SOCKET").filter(|path| !path.is_empty());
        self.socket.map_or_else(|| named().unwrap_or(POD_SOCKET.into()).into(), Path::to_owned)
    }

    fn unreachable(&self, cause: io::Error) -> Error {
        Error::Unreachable { socket: self.socket(), cause: cause.into() }
    }
}

/// A blocking `connect` would wait without limit while the sidecar's backlog is full.
fn connect(path: &Path) -> io::Result<UnixStream> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    socket.connect(&SockAddr::unix(path)?)?;
    Ok(OwnedFd::from(socket).into())
}
