//! The answer to a probe, on the port and on the socket alike.

use http::StatusCode;

/// `ok`, or a line for each obstacle.
pub fn verdict(obstacles: impl IntoIterator<Item = String>) -> (StatusCode, String) {
    let lines: String = obstacles.into_iter().map(|obstacle| obstacle + "\n").collect();
    if lines.is_empty() { (StatusCode::OK, "ok\n".into()) } else { (StatusCode::SERVICE_UNAVAILABLE, lines) }
}
