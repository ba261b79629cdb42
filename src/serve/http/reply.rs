//! HTTP replies: IDs, JSON and RFC 9457 problems.

use std::io::Cursor;

use bytes::Buf;
use http::header::{self, HeaderValue};
use http::{Response, StatusCode};
use http_body_util::Full;
use serde::Serialize;

use crate::client::Problem;
use crate::refusal::{Code, Refusal};
use crate::serve::budget::Charge;
use crate::serve::quota::Quota;

const PROBLEM: &str = "application/problem+json";

pub type HttpResponse = Response<Full<Unsent>>;

/// A body that holds its share of the budget until hyper has written all of it.
pub struct Unsent {
    bytes: Cursor<Vec<u8>>,
    _charge: Option<Charge>,
}

impl Buf for Unsent {
    fn remaining(&self) -> usize {
        self.bytes.remaining()
    }

    fn chunk(&self) -> &[u8] {
        self.bytes.chunk()
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
    }
}

pub fn ids(text: Vec<u8>, charge: Charge, is_json: bool) -> HttpResponse {
    let content_type = if is_json {
        const { HeaderValue::from_static("application/json") }
    } else {
        const { HeaderValue::from_static("text/plain") }
    };
    with_body(text, Some(charge), content_type)
}

pub fn json(value: &impl Serialize, budget: &Quota) -> HttpResponse {
    charged(StatusCode::OK, json_line(value), "application/json", budget)
}

pub fn text(status: StatusCode, text: String, budget: &Quota) -> HttpResponse {
    charged(status, text, "text/plain; charset=utf-8", budget)
}

fn charged(status: StatusCode, text: String, content_type: &'static str, budget: &Quota) -> HttpResponse {
    let mut charge = Charge::new(budget);
    if let Err(refusal) = charge.cover(text.capacity()) {
        return problem(&refusal);
    }
    let mut reply = with_body(text.into(), Some(charge), HeaderValue::from_static(content_type));
    *reply.status_mut() = status;
    reply
}

pub fn problem(refusal: &Refusal) -> HttpResponse {
    let status = match refusal.code {
        Code::BadRequest => StatusCode::BAD_REQUEST,
        Code::UnknownGenerator => StatusCode::NOT_FOUND,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    problem_with_status(refusal, status)
}

pub fn problem_with_status(refusal: &Refusal, status: StatusCode) -> HttpResponse {
    let mut reply = with_body(problem_text(refusal, status).into(), None, HeaderValue::from_static(PROBLEM));
    *reply.status_mut() = status;
    if refusal.code.is_temporary() {
        reply.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
    }
    reply
}

pub fn wrong_method(allowed: &'static str) -> HttpResponse {
    let refusal = Code::BadRequest.because(format!("this path takes only {allowed}"));
    let mut reply = problem_with_status(&refusal, StatusCode::METHOD_NOT_ALLOWED);
    reply.headers_mut().insert(header::ALLOW, HeaderValue::from_static(allowed));
    reply
}

/// A whole 503, for a connection that hyper never gets.
pub fn write_last_reply(out: &mut Vec<u8>, refusal: &Refusal) {
    let status = StatusCode::SERVICE_UNAVAILABLE;
    let body = problem_text(refusal, status);
    let head =
        format!("content-type: {PROBLEM}\r\nretry-after: 1\r\nconnection: close\r\ncontent-length: {}", body.len());
    out.extend(format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}").bytes());
}

fn problem_text(refusal: &Refusal, status: StatusCode) -> String {
    json_line(&Problem {
        r#type: "about:blank".into(),
        title: status.canonical_reason().unwrap_or_default().into(),
        status: status.as_u16(),
        code: refusal.code.as_str().into(),
        detail: refusal.detail.clone(),
    })
}

fn json_line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("a reply's keys are strings") + "\n"
}

fn with_body(bytes: Vec<u8>, charge: Option<Charge>, content_type: HeaderValue) -> HttpResponse {
    let mut reply = Response::new(Full::new(Unsent { bytes: Cursor::new(bytes), _charge: charge }));
    reply.headers_mut().insert(header::CONTENT_TYPE, content_type);
    reply.headers_mut().insert(header::CACHE_CONTROL, const { HeaderValue::from_static("no-store") });
    reply
}
