//! The TCP port: `/metrics`, `/livez` and `/readyz`, and never an ID.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::rc::{Rc, Weak};

use http::{Method, Request, Response, StatusCode, header};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use socket2::SockRef;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::{JoinHandle, spawn_local, yield_now};
use tokio::time::timeout;

use super::acceptor::Acceptor;
use super::limits::{self, ConnectionLimits};
use super::server::Server;
use super::socket::Socket;
use super::verdict::verdict;
use crate::runtime::{Fatal, Readiness};

const DEFAULT_PORT: u16 = 9463;

/// Without a host, as in `:9464`: all interfaces in a container, and loopback elsewhere.
pub async fn bind_metrics(address: Option<&str>, in_container: bool) -> io::Result<TcpListener> {
    let port = match address.map(|address| (address, address.strip_prefix(':').map(str::parse))) {
        None => DEFAULT_PORT,
        Some((_, Some(Ok(port)))) => port,
        Some((address, _)) => return TcpListener::bind(address).await,
    };
    if !in_container {
        return TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    }
    match bind_dual_stack(port) {
        Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await
        }
        bound => bound,
    }
}

fn bind_dual_stack(port: u16) -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v6()?;
    SockRef::from(&socket).set_only_v6(false)?;
    socket.set_reuseaddr(true)?;
    socket.bind(SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)))?;
    socket.listen(128)
}

/// `socket` is weak, so that an open connection does not keep it bound during the shutdown.
pub(super) async fn accept(listener: TcpListener, socket: Weak<Socket>, server: Rc<Server>) -> Fatal {
    let (mut acceptor, mut open) = (Acceptor::default(), VecDeque::<JoinHandle<()>>::new());
    loop {
        let (stream, _) = acceptor.next(async || listener.accept().await).await;
        open.retain(|connection| !connection.is_finished());
        // The oldest makes room, so that idle connections cannot lock the kubelet's probes out.
        let excess = (open.len() + 1).saturating_sub(ConnectionLimits::now().metrics);
        open.drain(..excess).for_each(|oldest| oldest.abort());
        let (socket, server) = (Weak::clone(&socket), Rc::clone(&server));
        open.push_back(spawn_local(async move {
            let service =
                service_fn(|request| std::future::ready(Ok::<_, Infallible>(answer(&request, &socket, &server))));
            let mut builder = http1::Builder::new();
            builder.keep_alive(false).half_close(true).max_buf_size(limits::HTTP_HEAD_BYTES);
            timeout(limits::METRICS_DEADLINE, builder.serve_connection(TokioIo::new(stream), service)).await.ok();
        }));
        // Lets it be answered before a burst of newer ones could push it out.
        yield_now().await;
    }
}

fn answer<B>(request: &Request<B>, socket: &Weak<Socket>, server: &Server) -> Response<String> {
    let sidecar = &server.sidecar;
    let socket_trouble = || socket.upgrade()?.restore().err().map(|error| format!("socket: {error}"));
    let mut content_type = "text/plain; charset=utf-8";
    let (status, body) = match request.uri().path() {
        _ if !matches!(*request.method(), Method::GET | Method::HEAD) => {
            (StatusCode::METHOD_NOT_ALLOWED, "use GET\n".into())
        }
        "/livez" => verdict(socket_trouble()),
        "/readyz" => {
            let readiness = if request.uri().query() == Some("startup") { Readiness::Startup } else { Readiness::All };
            verdict(socket_trouble().into_iter().chain(sidecar.obstacles(readiness)))
        }
        "/metrics" => {
            content_type = prometheus::TEXT_FORMAT;
            sidecar.metrics.connections.set(server.connections.used() as f64);
            sidecar.metrics.unsent_bytes.set(server.budget.used() as f64);
            sidecar.render_metrics().map_or_else(
                |error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
                |text| (StatusCode::OK, text),
            )
        }
        _ => (StatusCode::NOT_FOUND, "this port has /metrics, /livez and /readyz; IDs are on the Unix socket\n".into()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(content_type));
    if status == StatusCode::METHOD_NOT_ALLOWED {
        response.headers_mut().insert(header::ALLOW, header::HeaderValue::from_static("GET, HEAD"));
    }
    response
}
