//! Accepts connections on the socket, and tells HTTP from the Redis protocol by the first line.

use std::io;
use std::rc::Rc;

use socket2::SockRef;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::task::spawn_local;
use tokio::time::timeout;

use super::acceptor::Acceptor;
use super::limits::{self, ConnectionLimits};
use super::quota::Quota;
use super::server::Server;
use super::{Socket, http, resp};
use crate::refusal::Code;
use crate::reserve::MAX_WAIT;
use crate::runtime::Fatal;

pub(super) async fn accept(socket: Rc<Socket>, server: Rc<Server>) -> Fatal {
    let mut acceptor = Acceptor::default();
    let (large_buffers, turned_away) = (Quota::new(limits::LARGE_SEND_BUFFERS), Quota::new(limits::TURNED_AWAY));
    loop {
        let stream = acceptor.next(async || socket.accept().await).await;
        let (server, allowed) = (Rc::clone(&server), ConnectionLimits::now());
        if let Some(permit) = server.connections.take_one_within(allowed.connections) {
            let large = large_buffers.take(1);
            let size = if large.is_some() { limits::LARGE_SEND_BUFFER_BYTES } else { limits::SMALL_SEND_BUFFER_BYTES };
            SockRef::from(&stream).set_send_buffer_size(size).ok();
            spawn_local(async move {
                serve(stream, &server).await.ok();
                drop((permit, large));
            });
            continue;
        }
        server.sidecar.metrics.count_refusal("", Code::Overloaded);
        if let Some(permit) = turned_away.take_one_within(allowed.turned_away) {
            spawn_local(async move {
                timeout(MAX_WAIT, turn_away(stream, allowed.connections)).await.ok();
                drop(permit);
            });
        }
    }
}

/// A client's I/O error is its own affair: it ends the connection and is not logged.
async fn serve(mut stream: UnixStream, server: &Rc<Server>) -> io::Result<()> {
    let opening = read_opening(&mut stream).await?;
    // Boxed, so that a connection pays only for the protocol that it speaks.
    if is_http(&opening) {
        Box::pin(http::serve(stream, opening, server)).await
    } else {
        Box::pin(resp::serve(stream, opening, server)).await
    }
}

async fn turn_away(mut stream: UnixStream, limit: usize) -> io::Result<()> {
    let refusal = Code::Overloaded
        .because(format!("the socket takes {limit} connections at once; close idle ones, or use smaller pools"));
    let mut reply = Vec::new();
    if is_http(&read_opening(&mut stream).await?) {
        http::write_last_reply(&mut reply, &refusal)
    } else {
        resp::write_refusal(&mut reply, &refusal)
    }
    stream.write_all(&reply).await
}

/// Reads until the protocol shows.
async fn read_opening(stream: &mut UnixStream) -> io::Result<Vec<u8>> {
    let mut opening = Vec::with_capacity(256);
    while !(opening.starts_with(b"*")
        || opening.trim_ascii_start().contains(&b'\n')
        || opening.len() >= limits::HTTP_HEAD_BYTES)
    {
        if stream.read_buf(&mut opening).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(opening)
}

/// A request line has a path as its second word, or else ends with the HTTP version.
fn is_http(opening: &[u8]) -> bool {
    let line = opening.trim_ascii_start().split(|byte| *byte == b'\n').next().unwrap_or_default();
    let mut words = line.split(|byte| *byte == b' ').skip(1);
    words.next().is_some_and(|target| target.starts_with(b"/"))
        || words.last().is_some_and(|last| last.starts_with(b"HTTP/"))
}
