//! The Redis protocol on the socket, versions 2 and 3.

mod checked_run;
mod handshake;
mod lookup;
mod order;
mod outbox;
pub mod parser;
mod reply;
mod session;
mod strip;
mod transaction;
mod verb;

use std::io;

use tokio::io::{AsyncReadExt, Interest};
use tokio::net::UnixStream;
use tokio::task::yield_now;
use tokio::time::timeout_at;

use super::server::Server;
pub(super) use reply::write_refusal;
use session::Session;

const READ_BYTES: usize = 4 * 1024;

pub(super) async fn serve(mut socket: UnixStream, mut input: Vec<u8>, server: &Server) -> io::Result<()> {
    let mut session = Session::new(server);
    input.reserve_exact(READ_BYTES.saturating_sub(input.len()));
    loop {
        if input.len() == input.capacity() {
            // More is probably waiting, and other clients get their turn first.
            yield_now().await;
        }
        let used = session.execute_all(&input, &socket).await?;
        input.drain(..used);
        if input.len() == input.capacity() {
            input.reserve_exact(READ_BYTES);
        }
        if !session.is_over && !session.outbox.send_some(&socket)? {
            Box::pin(send_until_input(&mut session, &socket, &mut input)).await?;
        } else if session.is_over || read(&mut socket, &mut input, &session).await? == 0 {
            return session.outbox.send_all(&socket).await;
        }
    }
}

async fn read(socket: &mut UnixStream, input: &mut Vec<u8>, session: &Session<'_>) -> io::Result<usize> {
    match session.deadline() {
        Some(deadline) => Box::pin(timeout_at(deadline, socket.read_buf(input))).await?,
        None => socket.read_buf(input).await,
    }
}

/// Waits for the client to read its replies, or to send more.
async fn send_until_input(session: &mut Session<'_>, socket: &UnixStream, input: &mut Vec<u8>) -> io::Result<()> {
    // Nothing else here yields while the client keeps sending.
    yield_now().await;
    let ready = session.outbox.wait_for(Interest::READABLE | Interest::WRITABLE, socket).await?;
    match ready.is_readable().then(|| socket.try_read_buf(input)) {
        Some(Ok(0)) => session.is_over = true,
        Some(Err(error)) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
        _ => {}
    }
    Ok(())
}
