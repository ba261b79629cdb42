//! HTTP/1.1 on the socket.

mod lookup;
mod reply;
mod request;
mod stream;

use std::convert::Infallible;
use std::io;
use std::rc::Rc;

use http::request::Parts;
use http::{Method, Request, StatusCode};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::UnixStream;

use super::batch::{Batch, Framing, reply_size};
use super::budget::Charge;
use super::limits;
use super::server::Server;
use super::verdict::verdict;
use crate::clock;
use crate::refusal::{Code, Refusal, quoted};
use crate::runtime::{Readiness, ServedGenerator, parse_count};
use lookup::Lookup;
use reply::HttpResponse;
pub(super) use reply::write_last_reply;
use stream::Stream;

pub(super) async fn serve(stream: UnixStream, opening: Vec<u8>, server: &Rc<Server>) -> io::Result<()> {
    let service = service_fn(|request| async move { Ok::<_, Infallible>(route(request, server).await) });
    // No header time-out: hyper's would also close idle pooled connections.
    http1::Builder::new()
        .half_close(true)
        .auto_date_header(false)
        .header_read_timeout(None)
        .max_buf_size(limits::HTTP_HEAD_BYTES)
        .serve_connection(TokioIo::new(Stream::new(stream, opening)), service)
        .await
        .map_err(io::Error::other)
}

async fn route(request: Request<Incoming>, server: &Server) -> HttpResponse {
    let (head, body) = request.into_parts();
    let (path, is_read) = (head.uri.path(), matches!(head.method, Method::GET | Method::HEAD));
    if let Some(name) = path.strip_prefix("/v1/ids/") {
        if !matches!(head.method, Method::GET | Method::POST) {
            return reply::wrong_method("GET, POST");
        }
        return ids(name, &head, body, server).await;
    }
    if let Some(lookup) = Lookup::at(path) {
        return if is_read { Box::pin(lookup.answer(&head, server)).await } else { reply::wrong_method("GET, HEAD") };
    }
    match path {
        "/v1/status" | "/v1/ready" if !is_read => reply::wrong_method("GET, HEAD"),
        "/v1/status" => reply::json(&server.sidecar.status(), &server.budget),
        "/v1/ready" => {
            let (status, text) = verdict(server.sidecar.obstacles(Readiness::Startup));
            reply::text(status, text, &server.budget)
        }
        _ => {
            let paths =
                "/v1/ids/{generator}, /v1/decode/{generator}/{id}, /v1/bound/{generator}, /v1/status and /v1/ready";
            let refusal = Code::BadRequest.because(format!("there is no path {}; the paths are {paths}", quoted(path)));
            reply::problem_with_status(&refusal, StatusCode::NOT_FOUND)
        }
    }
}

async fn ids(name: &str, head: &Parts, body: Incoming, server: &Server) -> HttpResponse {
    let (sidecar, started) = (&server.sidecar, clock::uptime());
    let issued = match sidecar.generator(name.as_bytes()).await {
        Ok(generator) => issue(&generator, head, body, server).await.map_err(|refusal| (Some(generator), refusal)),
        Err(refusal) => Err((None, refusal)),
    };
    sidecar.metrics.request_duration.observe(clock::uptime().since(started).as_secs_f64());
    issued.unwrap_or_else(|(generator, refusal)| {
        sidecar.metrics.count_refusal(generator.as_ref().map_or("", |generator| generator.name.as_str()), refusal.code);
        reply::problem(&refusal)
    })
}

async fn issue(
    generator: &ServedGenerator,
    head: &Parts,
    body: Incoming,
    server: &Server,
) -> Result<HttpResponse, Refusal> {
    let count = request::parameter(head, "count")?.map_or(Ok(1), |count| parse_count(count.as_bytes()))?;
    let content = if body.is_end_stream() { None } else { Box::pin(request::digest(body)).await? };
    let is_json = request::asks_for_json(head);

    let (size, mut charge) = (reply_size(generator, count), Charge::new(&server.budget));
    charge.cover(size)?;
    let mut text = Vec::with_capacity(size);
    if is_json {
        text.extend_from_slice(br#"{"ids":["#);
    }
    let mut batch = Batch::new(&mut text, if is_json { Framing::Json } else { Framing::Line }, count);
    server.sidecar.issue(generator, content.as_ref(), &mut batch, &mut clock::now()).await?;
    if is_json {
        text.pop();
        text.extend_from_slice(b"]}");
    }
    if size > limits::SMALL_REPLY_BYTES {
        // Or a client that pipelines large batches would hold up all others.
        tokio::task::yield_now().await;
    }
    Ok(reply::ids(text, charge, is_json))
}
