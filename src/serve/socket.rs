//! Binds the Unix socket: replaces a dead or deleted one, and leaves a live one alone.

use std::cell::{Cell, RefCell};
use std::fs::{self, DirBuilder, File, Metadata, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use socket2::{Domain, SockAddr, Type};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Notify;
use tracing::warn;

pub struct Socket {
    path: PathBuf,
    binding: RefCell<Rc<Binding>>,
    /// The last try to bind it again failed, and was logged.
    is_away: Cell<bool>,
    rebound: Notify,
}

struct Binding {
    listener: UnixListener,
    file: Metadata,
    /// Keeps two sidecars that start together from each replacing the other's socket.
    lock: File,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {}: {cause}", path.display())]
pub struct SocketError {
    path: PathBuf,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("the path is too long for a socket, which takes at most 107 bytes (103 on macOS); pass a shorter --socket")]
    TooLong,
    #[error("another process is already serving there; stop it, or pass another --socket")]
    InUse,
    #[error("something that is not a socket is in the way; move it, or pass another --socket")]
    NotASocket,
    #[error("{0}; pass a --socket in a folder that this user can write (in a pod, an emptyDir volume)")]
    Io(#[from] io::Error),
}

impl Socket {
    pub fn bind(path: &Path) -> Result<Self, SocketError> {
        let binding = RefCell::new(Rc::new(Binding::new(path, None)?));
        Ok(Self { path: path.into(), binding, is_away: Cell::new(false), rebound: Notify::new() })
    }

    pub(super) async fn accept(&self) -> io::Result<UnixStream> {
        loop {
            let binding = Rc::clone(&self.binding.borrow());
            tokio::select! {
                biased;
                accepted = binding.listener.accept() => return accepted.map(|(stream, _)| stream),
                () = self.rebound.notified() => {}
            }
        }
    }

    /// Binds the path again if it no longer leads here. An error means that no new client can connect.
    pub(super) fn restore(&self) -> Result<(), SocketError> {
        let old = Rc::clone(&self.binding.borrow());
        if is_at(&self.path, &old.file) {
            return Ok(());
        }
        let new = Binding::new(&self.path, Some(&old.lock)).inspect_err(|error| {
            if !self.is_away.replace(true) {
                warn!("the socket was deleted or replaced: {error}");
            }
        })?;
        warn!(socket = %self.path.display(), "the socket was deleted, and is bound again");
        self.binding.replace(Rc::new(new));
        self.is_away.set(false);
        self.rebound.notify_one();
        Ok(())
    }
}

impl Binding {
    fn new(path: &Path, held: Option<&File>) -> Result<Self, SocketError> {
        Self::try_new(path, held).map_err(|cause| SocketError { path: path.into(), cause })
    }

    fn try_new(path: &Path, held: Option<&File>) -> Result<Self, Cause> {
        SocketAddr::from_pathname(path).map_err(|_| Cause::TooLong)?;
        if fs::symlink_metadata(path).is_ok_and(|found| !found.file_type().is_socket()) {
            return Err(Cause::NotASocket);
        }
        DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
        let lock_path = path.with_added_extension("lock");
        let lock = match held {
            // Opened anew, it would be locked against this very process.
            Some(held) if is_at(&lock_path, &held.metadata()?) => held.try_clone()?,
            _ => File::options().append(true).create(true).open(lock_path)?,
        };
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Cause::InUse,
            TryLockError::Error(error) => error.into(),
        })?;
        match knock(path) {
            Ok(()) => return Err(Cause::InUse),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Err(Cause::InUse),
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path)?,
            Err(_) => {}
        }
        let listener = UnixListener::bind(path)?;
        // Connecting takes write permission, and app containers run as other users. The folder decides who gets here.
        fs::set_permissions(path, Permissions::from_mode(0o666))?;
        Ok(Self { listener, file: fs::symlink_metadata(path)?, lock })
    }
}

fn is_at(path: &Path, file: &Metadata) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| (found.dev(), found.ino()) == (file.dev(), file.ino()))
}

/// Does not wait, or another server with a full backlog would hang the start.
fn knock(path: &Path) -> io::Result<()> {
    let socket = socket2::Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    socket.connect(&SockAddr::unix(path)?)
}

impl Drop for Socket {
    /// If the folder was emptied meanwhile, the path may be a successor's by now.
    fn drop(&mut self) {
        if is_at(&self.path, &self.binding.get_mut().file) {
            fs::remove_file(&self.path).ok();
        }
    }
}
