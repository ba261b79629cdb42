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
use super::wall::{self, Micros};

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

/// What can be asked for ahead.
#[derive(Clone, Copy, PartialEq)]
pub enum Ahead {
    Batch,
    Strip,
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
    owing: Option<(Ahead, Micros, UnixStream)>,
    /// Such replies, once they are read. Each is kept with the time of its command.
    early: [Option<(Micros, String)>; 2],
    inbox: Vec<u8>,
}

pub struct Turn<'a> {
    connection: &'a Connection,
    line: tokio::sync::MutexGuard<'a, Line>,
    call: &'a Call<'a>,
    pause: Duration,
}

impl Connection {
    pub async fn turn<'a>(&'a self, call: &'a Call<'a>) -> Result<Turn<'a>, Error> {
        let line = call.waiting.lock(&self.line, call.deadline).await.ok_or_else(|| self.why_late(call))?;
        Ok(Turn { connection: self, line, call, pause: FIRST_PAUSE })
    }

    /// Sends a command whose reply nobody will read.
    pub fn close_with(&mut self, socket: &Path, command: &[u8]) -> io::Result<()> {
        let Line { stream, owing, .. } = std::mem::take(self.line.get_mut());
        stream.or(owing.map(|(.., stream)| stream)).map_or_else(|| connect(socket), Ok)?.write_all(command)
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
    /// The reply, and when it was asked for; or `None`, after a pause, if the caller should try again. That is always
    /// safe: at worst, the IDs of a lost reply are never used.
    pub async fn try_to_ask<T>(
        &mut self,
        command: &[u8],
        read: fn(&str) -> Result<T, Error>,
    ) -> Result<Option<(Micros, T)>, Error> {
        let call = self.call;
        self.line.settle(call).await;
        time_left(call.deadline).ok_or_else(|| self.connection.why_late(call))?;
        let asked = wall::now();
        match self.line.exchange(call, command, read).await {
            Err(cause) if cause.kind() == ErrorKind::TimedOut => return Err(self.connection.why_late(call)),
            Err(cause) => self.connection.note(Some(call.unreachable(cause))),
            Ok(Err(error)) if error.is_temporary() => self.connection.note(Some(error)),
            Ok(settled) => {
                self.connection.note(None);
                self.pause = FIRST_PAUSE;
                return Ok(Some((asked, settled?)));
            }
        }
        call.waiting.sleep(self.pause.min(time_left(call.deadline).unwrap_or_default())).await;
        self.pause = LONGEST_PAUSE.min(2 * self.pause);
        Ok(None)
    }

    /// Sends a command whose reply nobody waits for yet, so it is not retried. No other reply may be owed.
    pub fn ask_ahead(&mut self, ahead: Ahead, command: &[u8]) {
        let asked = wall::now();
        self.line.owing = self.line.send(self.call, command).ok().map(|stream| (ahead, asked, stream));
    }

    pub fn expects(&self, ahead: Ahead) -> bool {
        self.line.owes(ahead) || self.line.early[ahead as usize].is_some()
    }

    /// That reply and when it was asked for, once, unless it was an error.
    pub async fn early_reply(&mut self, ahead: Ahead) -> Option<(Micros, String)> {
        if self.line.owes(ahead) {
            self.line.settle(self.call).await;
        }
        self.line.early[ahead as usize].take()
    }
}

impl Line {
    fn owes(&self, ahead: Ahead) -> bool {
        self.owing.as_ref().is_some_and(|(owed, ..)| *owed == ahead)
    }

    async fn settle(&mut self, call: &Call<'_>) {
        if let Some((ahead, asked, stream)) = self.owing.take()
            && let Ok(Ok(reply)) = self.receive(call, stream, |reply| Ok(reply.into())).await
        {
            self.early[ahead as usize] = Some((asked, reply));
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
    pub fn socket(&self) -> PathBuf {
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
