//! What clients may use. Together these bound the sidecar's memory.

use std::time::Duration;

use rustix::process::{Resource, getrlimit, setrlimit};

pub const CONNECTIONS: usize = 1024;
/// Connections past the limit that are being told so. Any more are closed at once.
pub const TURNED_AWAY: usize = 32;
pub const HTTP_HEAD_BYTES: usize = 8 * 1024;
/// A body is hashed as it arrives, so it takes no memory.
pub const HTTP_BODY_BYTES: u64 = 1024 * 1024;
pub const REDIS_COMMAND_BYTES: usize = 8 * 1024;
/// The commands between one MULTI and its EXEC, and the unsent replies of one connection.
pub const REDIS_PIPELINE_BYTES: usize = 2 * 1024 * 1024;
/// For the large replies and transactions of all connections together.
pub const UNSENT_BYTES: usize = 8 * 1024 * 1024;
/// A reply this small is never refused for want of memory.
pub const SMALL_REPLY_BYTES: usize = 4 * 1024;
/// The kernel holds unread replies too, and counts them against this container's memory. So only this many
/// connections at once get a large send buffer. Linux doubles both sizes.
pub const LARGE_SEND_BUFFERS: usize = 32;
pub const LARGE_SEND_BUFFER_BYTES: usize = 64 * 1024;
pub const SMALL_SEND_BUFFER_BYTES: usize = 4 * 1024;
/// A client that reads nothing for this long while a reply waits is disconnected.
pub const STALL: Duration = Duration::from_secs(10);

pub const METRICS_CONNECTIONS: usize = 32;
pub const METRICS_DEADLINE: Duration = Duration::from_secs(10);

/// For the stores, the runtime and the listeners.
const OWN_FILES: usize = 64;
const OPEN_FILES: usize = CONNECTIONS + TURNED_AWAY + METRICS_CONNECTIONS + OWN_FILES;

/// How many connections of each sort may be open and still leave file descriptors for the store.
pub(super) struct ConnectionLimits {
    pub connections: usize,
    pub turned_away: usize,
    pub metrics: usize,
}

impl ConnectionLimits {
    /// Worked out for each new connection, as the process's limit may change while it runs.
    pub fn now() -> Self {
        let files = getrlimit(Resource::Nofile).current.map_or(OPEN_FILES, |soft| soft.min(OPEN_FILES as u64) as usize);
        let sixteenth = (files / 16).max(1);
        let (turned_away, metrics) = (TURNED_AWAY.min(sixteenth), METRICS_CONNECTIONS.min(sixteenth + 1));
        let connections = files.saturating_sub(turned_away + metrics + OWN_FILES).max(files / 4);
        Self { connections, turned_away, metrics }
    }
}

/// The usual soft limit of 1,024 is too low for all connections.
pub(super) fn raise_open_files() {
    let (needed, mut limit) = (OPEN_FILES as u64, getrlimit(Resource::Nofile));
    if limit.current.is_some_and(|soft| soft < needed) {
        limit.current = Some(limit.maximum.unwrap_or(needed).min(needed));
        setrlimit(Resource::Nofile, limit).ok();
    }
}
