//! The sidecar's two listeners: the Unix socket for IDs, and a TCP port for metrics and probes.

mod acceptor;
mod batch;
mod budget;
mod connection;
mod http;
pub mod limits;
mod probes;
mod quota;
pub mod resp;
mod server;
mod socket;
mod verdict;

use std::rc::Rc;
use std::time::Duration;

pub use probes::bind_metrics;
pub use socket::{Socket, SocketError};
use tokio::net::TcpListener;
use tokio::task::LocalSet;
use tracing::info;

use crate::runtime::{Fatal, Sidecar};
use quota::Quota;
use server::Server;

const DRAIN_DEADLINE: Duration = Duration::from_millis(300);

/// Serves until `shutdown`, then releases the machine ID. If any part stops by itself, everything does.
pub async fn run(
    sidecar: Rc<Sidecar>,
    socket: Socket,
    metrics: TcpListener,
    shutdown: impl Future<Output = ()>,
) -> Result<(), Fatal> {
    limits::raise_open_files();
    let server = Rc::new(Server {
        sidecar,
        budget: Quota::new(limits::UNSENT_BYTES),
        connections: Quota::new(limits::CONNECTIONS),
    });
    let tasks = LocalSet::new();
    let supervisor = async {
        let mut parts = tokio::task::JoinSet::new();
        let sidecar = Rc::clone(&server.sidecar);
        parts.spawn_local(async move { sidecar.run().await });
        let socket = Rc::new(socket);
        parts.spawn_local(probes::accept(metrics, Rc::downgrade(&socket), Rc::clone(&server)));
        parts.spawn_local(keep_bound(Rc::clone(&socket), Rc::clone(&server.sidecar)));
        parts.spawn_local(connection::accept(socket, Rc::clone(&server)));
        let result = tokio::select! {
            () = shutdown => Ok(()),
            Some(ended) = parts.join_next() => Err(ended.unwrap_or(Fatal::TaskDied)),
        };
        info!("shutting down");
        parts.shutdown().await;
        server.sidecar.release().await;
        let drained = async {
            while server.budget.used() > 0 {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(DRAIN_DEADLINE, drained).await.ok();
        result
    };
    // Polled only when it is woken itself, not each time that a connection is.
    let mut supervisor = futures_util::stream::FuturesUnordered::from_iter([supervisor]);
    tasks.run_until(futures_util::StreamExt::next(&mut supervisor)).await.unwrap_or(Err(Fatal::TaskDied))
}

/// Looks at the socket when the sidecar is awake anyway, as the probes do. inotify would be sooner, but one user gets
/// only 128 instances on a node.
async fn keep_bound(socket: Rc<Socket>, sidecar: Rc<Sidecar>) -> Fatal {
    loop {
        sidecar.next_store_reply().await;
        socket.restore().ok();
    }
}
