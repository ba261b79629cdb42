//! The client that makes one HTTP request for each call.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::net::UnixStream;

use super::error::{Error, Transport};
use super::replies::{Contents, Problem};
use super::timer::before;
use crate::refusal::Code;

const TIMEOUT: Duration = Duration::from_secs(5);

/// Asks any generator, with no buffer and no retry of a refusal. It needs a tokio runtime.
///
/// It keeps one connection, and opens another when the sidecar has restarted.
pub struct Client {
    socket: PathBuf,
    connection: Option<SendRequest<Full<Bytes>>>,
}

impl Client {
    /// Connects on first use.
    pub fn new(socket: impl Into<PathBuf>) -> Self {
        Self { socket: socket.into(), connection: None }
    }

    /// One ID, as a `String` or as a number.
    pub async fn next<T: FromStr>(&mut self, generator: &str) -> Result<T, Error> {
        only(self.batch(generator, 1).await?)
    }

    /// `count` IDs, all or none.
    pub async fn batch<T: FromStr>(&mut self, generator: &str, count: u32) -> Result<Vec<T>, Error> {
        ids(&self.call(Method::GET, format!("/v1/ids/{}?count={count}", escape(generator)), Bytes::new()).await?)
    }

    /// The code of `content`, from a generator of kind `hash`.
    pub async fn hash(&mut self, generator: &str, content: impl Into<Bytes>) -> Result<String, Error> {
        only(ids(&self.call(Method::POST, format!("/v1/ids/{}", escape(generator)), content.into()).await?)?)
    }

    pub async fn decode(&mut self, generator: &str, id: &str) -> Result<Contents, Error> {
        let body =
            self.call(Method::GET, format!("/v1/decode/{}/{}", escape(generator), escape(id)), Bytes::new()).await?;
        serde_json::from_slice(&body).map_err(|error| Error::Unexpected(error.to_string()))
    }

    /// The lowest ID that `time` can have. It is a date, a date and time, or Unix milliseconds.
    pub async fn bound<T: FromStr>(&mut self, generator: &str, time: &str) -> Result<T, Error> {
        let path = format!("/v1/bound/{}?time={}", escape(generator), escape(time));
        only(ids(&self.call(Method::GET, path, Bytes::new()).await?)?)
    }

    /// The reasons why the pod's start should still wait. There are none once the sidecar is ready.
    pub async fn obstacles(&mut self) -> Result<Vec<String>, Error> {
        let reply = self.send(Method::GET, "/v1/ready".into(), Bytes::new()).await?;
        let body = reply.body();
        if reply.status() == StatusCode::SERVICE_UNAVAILABLE && !body.is_empty() && refusal_in(&reply).is_none() {
            return Ok(String::from_utf8_lossy(body).lines().map(str::to_owned).collect());
        }
        accepted(reply).map(|_| Vec::new())
    }

    async fn call(&mut self, method: Method, path: String, body: Bytes) -> Result<Bytes, Error> {
        accepted(self.send(method, path, body).await?)
    }

    async fn send(&mut self, method: Method, path: String, body: Bytes) -> Result<Response<Bytes>, Error> {
        let request =
            Request::builder().method(method).uri(path).header(header::HOST, "sideflake").body(Full::new(body));
        let request = request.map_err(|error| Error::Refused(Code::BadRequest.because(error.to_string())))?;
        let was_connected = self.connection.is_some();
        let mut result = self.exchange(request.clone()).await;
        // Asking again is always safe: at worst the first answer's IDs become a gap.
        if was_connected && result.is_err() {
            result = self.exchange(request).await;
        }
        result.map_err(|cause| Error::Unreachable { socket: self.socket.clone(), cause })
    }

    async fn exchange(&mut self, request: Request<Full<Bytes>>) -> Result<Response<Bytes>, Transport> {
        let exchange = async {
            let mut sender = match self.connection.take() {
                Some(sender) => sender,
                None => {
                    let (sender, connection) =
                        http1::handshake(TokioIo::new(UnixStream::connect(&self.socket).await?)).await?;
                    tokio::spawn(connection);
                    sender
                }
            };
            sender.ready().await?;
            let (head, body) = sender.send_request(request).await?.into_parts();
            let body = body.collect().await?.to_bytes();
            self.connection = Some(sender);
            Ok(Response::from_parts(head, body))
        };
        before(Instant::now() + TIMEOUT, exchange).await.ok_or(io::Error::from(ErrorKind::TimedOut))?
    }
}

fn accepted(reply: Response<Bytes>) -> Result<Bytes, Error> {
    if reply.status() == StatusCode::OK {
        return Ok(reply.into_body());
    }
    Err(refusal_in(&reply).unwrap_or_else(|| Error::Unexpected(reply.status().to_string())))
}

fn refusal_in(reply: &Response<Bytes>) -> Option<Error> {
    let problem: Problem = serde_json::from_slice(reply.body()).ok()?;
    Some(Error::refusal(problem.code, problem.detail, reply.headers().contains_key(header::RETRY_AFTER)))
}

fn escape(segment: &str) -> String {
    utf8_percent_encode(segment, &const { NON_ALPHANUMERIC.remove(b'-') }).to_string()
}

fn ids<T: FromStr>(body: &[u8]) -> Result<Vec<T>, Error> {
    let mistyped = |id: &str| Error::Unexpected(format!("{id} is not a {}", std::any::type_name::<T>()));
    String::from_utf8_lossy(body).lines().map(|id| id.parse().map_err(|_| mistyped(id))).collect()
}

fn only<T>(mut ids: Vec<T>) -> Result<T, Error> {
    ids.pop().ok_or_else(|| Error::Unexpected("no ID".into()))
}
