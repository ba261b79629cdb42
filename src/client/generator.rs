//! The client that keeps a few IDs in a buffer.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::batch::{Batch, Id};
use super::buffer::Buffer;
use super::connection::Call;
use super::error::Error;
use super::fork::PerProcess;
use super::protocol::{digest, encode, read_code, read_contents, unix_ms};
use super::replies::Contents;
use super::waiting::Waiting::{self, Async, Blocking};
use super::waiting::finish;

const TIMEOUT: Duration = Duration::from_secs(15);
/// `Duration::MAX` would overflow an `Instant`.
const LONGEST_TIMEOUT: Duration = Duration::from_hours(365 * 24);

/// The IDs of one of the pool's generators. Threads, tasks and forked children may share it, and so do its clones.
///
/// The async calls need a tokio runtime, and may be cancelled at any point. Each has a `blocking_` twin that needs none.
#[derive(Clone)]
pub struct Generator {
    name: String,
    socket: Option<PathBuf>,
    is_buffered: bool,
    timeout: Duration,
    buffer: Arc<PerProcess<Buffer>>,
}

impl Generator {
    /// Connects on first use.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), socket: None, is_buffered: true, timeout: TIMEOUT, buffer: Arc::default() }
    }

    /// By default `SIDEFLAKE_SOCKET`, or else the pod's. Like each setting, it gives a generator with a new buffer.
    pub fn socket(self, socket: impl Into<PathBuf>) -> Self {
        Self { socket: Some(socket.into()), buffer: Arc::default(), ..self }
    }

    /// With `false`, each ID is made after its call began.
    pub fn buffered(self, is_buffered: bool) -> Self {
        Self { is_buffered, buffer: Arc::default(), ..self }
    }

    /// How long a call rides out restarts and temporary refusals. 15 seconds by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: timeout.min(LONGEST_TIMEOUT), buffer: Arc::default(), ..self }
    }

    pub async fn next<T: Id>(&self) -> Result<T, Error> {
        match self.buffer.get().pop() {
            Some(id) => id,
            // Boxed, so that the future of every call need not have room for a refill.
            None => Box::pin(self.take_one(Async)).await,
        }
    }

    /// `count` IDs, all or none.
    pub async fn batch<T: Id>(&self, count: u32) -> Result<Vec<T>, Error> {
        self.take(Async, count).await
    }

    /// The code of `content`, from a generator of kind `hash`.
    pub async fn hash(&self, content: impl AsRef<[u8]>) -> Result<String, Error> {
        self.look_up(Async, "HASHDIGEST", digest(content.as_ref()).as_bytes(), read_code).await
    }

    pub async fn decode(&self, id: impl Display) -> Result<Contents, Error> {
        let id = id.to_string();
        self.look_up(Async, "DECODE", id.as_bytes(), read_contents).await
    }

    /// The lowest ID that `time` can have, for range queries. It is not an issued ID.
    pub async fn bound<T: Id>(&self, time: SystemTime) -> Result<T, Error> {
        self.look_up(Async, "BOUND", unix_ms(time).as_bytes(), Batch::read_bound).await
    }

    #[inline]
    pub fn blocking_next<T: Id>(&self) -> Result<T, Error> {
        self.buffer.get().pop().unwrap_or_else(|| finish(self.take_one(Blocking)))
    }

    pub fn blocking_batch<T: Id>(&self, count: u32) -> Result<Vec<T>, Error> {
        finish(self.take(Blocking, count))
    }

    pub fn blocking_hash(&self, content: impl AsRef<[u8]>) -> Result<String, Error> {
        finish(self.look_up(Blocking, "HASHDIGEST", digest(content.as_ref()).as_bytes(), read_code))
    }

    pub fn blocking_decode(&self, id: impl Display) -> Result<Contents, Error> {
        finish(self.look_up(Blocking, "DECODE", id.to_string().as_bytes(), read_contents))
    }

    pub fn blocking_bound<T: Id>(&self, time: SystemTime) -> Result<T, Error> {
        finish(self.look_up(Blocking, "BOUND", unix_ms(time).as_bytes(), Batch::read_bound))
    }

    async fn take_one<T: Id>(&self, waiting: Waiting) -> Result<T, Error> {
        Ok(self.buffer.get().take(self.begin(waiting), &self.name, self.is_buffered, Vec::new(), 1).await?.remove(0))
    }

    async fn take<T: Id>(&self, waiting: Waiting, count: u32) -> Result<Vec<T>, Error> {
        let (buffer, count) = (self.buffer.get(), count as usize);
        match buffer.at_hand(count)? {
            taken if taken.len() == count => Ok(taken),
            taken => buffer.take(self.begin(waiting), &self.name, self.is_buffered, taken, count).await,
        }
    }

    async fn look_up<T>(
        &self,
        waiting: Waiting,
        verb: &str,
        argument: &[u8],
        read: fn(&str) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let call = self.begin(waiting);
        let mut turn = self.buffer.get().connection.turn(&call).await?;
        let command = encode(&[verb.as_bytes(), self.name.as_bytes(), argument])?;
        loop {
            if let Some((_, reply)) = turn.try_to_ask(&command, read).await? {
                return Ok(reply);
            }
        }
    }

    fn begin(&self, waiting: Waiting) -> Call<'_> {
        let began = Instant::now();
        Call { socket: self.socket.as_deref(), began, deadline: began + self.timeout, waiting }
    }
}

impl fmt::Debug for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Generator").field("name", &self.name).field("socket", &self.socket).finish_non_exhaustive()
    }
}
