//! HTTP/1.1 on the socket.

mod reply;
mod stream;

use std::convert::Infallible;
use std::io;
use std::rc::Rc;

use http::request::Parts;
use http::{Method, Request, StatusCode, header};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};
use tokio::net::UnixStream;

use super::batch::{Batch, Framing, reply_size};
use super::limits;
use super::server::Server;
use super::verdict::verdict;
use crate::client::Contents;
use crate::clock;
use crate::id::Decoded;
use crate::refusal::{Code, Refusal, quoted};
use crate::runtime::{Readiness, ServedGenerator, parse_count};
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
    match (path.strip_prefix("/v1/decode/").and_then(|rest| rest.split_once('/')), path) {
        (Some(_), _) | (_, "/v1/status" | "/v1/ready") if !is_read => reply::wrong_method("GET, HEAD"),
        (Some((name, id)), _) => {
            Box::pin(decode(name, id, server)).await.unwrap_or_else(|refusal| reply::problem(&refusal))
        }
        (_, "/v1/status") => reply::json(&server.sidecar.status(), &server.budget),
        (_, "/v1/ready") => {
            let (status, text) = verdict(server.sidecar.obstacles(Readiness::Startup));
            reply::text(status, text, &server.budget)
        }
        _ => {
            let paths = "/v1/ids/{generator}, /v1/decode/{generator}/{id}, /v1/status and /v1/ready";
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
    let count = head.uri.query().map_or(Ok(1), count_in)?;
    let content = if body.is_end_stream() { None } else { Box::pin(digest(body)).await? };
    let mut accepted = head.headers.get_all(header::ACCEPT).iter();
    let is_json = accepted.any(|accept| accept.to_str().is_ok_and(asks_for_json));

    let (size, mut charge) = (reply_size(generator, count), server.budget.open_charge());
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

fn count_in(query: &str) -> Result<u32, Refusal> {
    let mut count = None;
    for (key, value) in form_urlencoded::parse(query.as_bytes()) {
        if key != "count" || count.replace(parse_count(value.as_bytes())?).is_some() {
            return Err(Code::BadRequest
                .because(format!("unexpected parameter {}; the only one is count, given once", quoted(&key))));
        }
    }
    Ok(count.unwrap_or(1))
}

fn asks_for_json(accept: &str) -> bool {
    accept.split(',').any(|range| {
        let mut parts = range.split(';').map(str::trim);
        parts.next().is_some_and(|kind| kind.eq_ignore_ascii_case("application/json"))
            && !parts.any(|part| part.strip_prefix("q=").is_some_and(|weight| weight.parse() == Ok(0.0)))
    })
}

/// `None` for an empty body.
async fn digest(mut body: Incoming) -> Result<Option<[u8; 32]>, Refusal> {
    let (mut hasher, mut length) = (Sha256::new(), 0);
    loop {
        if length + body.size_hint().lower() > limits::HTTP_BODY_BYTES {
            return Err(Code::BadRequest.because("a body has at most 1 MiB; for larger content, send a digest of it"));
        }
        match body.frame().await {
            Some(Ok(frame)) => frame.data_ref().into_iter().for_each(|data| {
                length += data.len() as u64;
                hasher.update(data);
            }),
            Some(Err(_)) => return Err(Code::BadRequest.because("the body broke off; send the request again")),
            None => return Ok((length > 0).then(|| hasher.finalize().into())),
        }
    }
}

async fn decode(name: &str, id: &str, server: &Server) -> Result<HttpResponse, Refusal> {
    let (generator, id) =
        (server.sidecar.generator(name.as_bytes()).await?, percent_decode_str(id).decode_utf8_lossy());
    let Decoded { time, day, machine_id, sequence, counter, tail } = server.sidecar.decode(&generator, &id).await?;
    let contents = Contents {
        id: id.into(),
        time: time.map(|time| time.to_string()),
        unix_ms: time.map(|time| time.0),
        day: day.map(|day| day.to_string()),
        machine_id: machine_id.map(|machine| machine.0),
        sequence,
        counter: counter.map(|counter| counter.to_string()),
        tail,
    };
    Ok(reply::json(&contents, &server.budget))
}
