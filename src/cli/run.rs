//! `sideflake run`. The sidecar lives in this process, so it cannot outlast it, even after a SIGKILL.

use std::ffi::OsString;
use std::fs::Permissions;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitCode};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use rustix::process::{Pid, Signal, getpgid, getpgrp, kill_process};
use tokio::time::{Instant, sleep};
use tracing::{Level, error};

use super::exit::NotReady;
use super::serve::Serve;
use super::settings::Settings;
use super::signals::{Caught, Relay};
use crate::pool::value;
use crate::runtime::{Readiness, Sidecar};
use crate::serve;

// As in a shell.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;
const SIGNALLED: i32 = 128;

/// Run a command with a sidecar of its own, and exit with the command's code
#[derive(Args)]
#[command(
    after_help = "The sidecar has a new socket unless you pass --socket. The command finds it in SIDEFLAKE_SOCKET.\n\n\
        Examples:\n  sideflake run -- pytest\n  sideflake run --store kubernetes --namespace shop -- ./import-orders",
    mut_arg("metrics_addr", |flag| flag.default_value("127.0.0.1:0").help("For /metrics, /livez and /readyz"))
)]
pub struct Run {
    #[command(flatten)]
    serve: Serve,
    /// Give up if the sidecar is not ready after this long
    #[arg(long, env = "SIDEFLAKE_READY_TIMEOUT", default_value = "1m", value_name = "DURATION",
        value_parser = |text: &str| value::duration(text, Duration::from_millis(1)..=Duration::from_hours(24)))]
    ready_timeout: Duration,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Run {
    /// Only a flag names the socket. An inherited variable would give every run the same one.
    pub async fn run(self, settings: &Settings, has_socket_flag: bool) -> Result<ExitCode> {
        // Standard error is the command's too.
        self.serve.start_logging(Level::WARN);
        let mut signals = Relay::start()?;
        let folder = tempfile::Builder::new().prefix("sideflake-").permissions(Permissions::from_mode(0o700)).tempdir();
        let folder = folder.context("cannot make a folder for the socket; check TMPDIR")?;
        let path =
            std::path::absolute(if has_socket_flag { settings.socket()? } else { folder.path().join("socket") })?;
        let bound = self.serve.bind(settings, &path).await?;

        let (sidecar, mut outcome) = (Rc::clone(&bound.sidecar), Ok(ExitCode::FAILURE));
        let job = async { outcome = self.supervise(&sidecar, &path, &mut signals).await };
        serve::run(bound.sidecar, bound.socket, bound.metrics, job).await?;
        outcome
    }

    async fn supervise(&self, sidecar: &Sidecar, socket: &Path, signals: &mut Relay) -> Result<ExitCode> {
        let deadline = Instant::now() + self.ready_timeout;
        loop {
            tokio::select! {
                biased;
                caught = signals.next() => if caught.signal != Signal::CHILD {
                    return Ok(code_after(caught.signal.as_raw()));
                },
                () = sleep(Duration::from_millis(5)) => {}
            }
            match sidecar.obstacles(Readiness::Startup) {
                obstacles if obstacles.is_empty() => break,
                obstacles if Instant::now() > deadline => return Err(NotReady(obstacles).into()),
                _ => {}
            }
        }
        match Command::new(&self.command[0]).args(&self.command[1..]).env("SIDEFLAKE_SOCKET", socket).spawn() {
            Ok(child) => Ok(Job(child).finish(signals).await?),
            Err(cause) => {
                error!("cannot run {}: {cause}", self.command[0].display());
                Ok(if cause.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN }.into())
            }
        }
    }
}

/// The running command.
struct Job(Child);

impl Job {
    async fn finish(mut self, signals: &mut Relay) -> io::Result<ExitCode> {
        let pid = Pid::from_child(&self.0);
        loop {
            if let Some(status) = self.0.try_wait()? {
                let code = status.code().map(|code| ExitCode::from(code as u8));
                return Ok(code.or(status.signal().map(code_after)).unwrap_or(ExitCode::FAILURE));
            }
            let Caught { signal, is_from_keyboard } = signals.next().await;
            // A terminal signals the whole group, and many programs take a second Ctrl-C as "skip the clean-up".
            let has_it_already = is_from_keyboard && getpgid(Some(pid)) == Ok(getpgrp());
            if signal != Signal::CHILD && !has_it_already {
                kill_process(pid, signal).ok();
            }
        }
    }
}

impl Drop for Job {
    /// If the sidecar fails, the command must not go on unattended.
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            kill_process(Pid::from_child(&self.0), Signal::TERM).ok();
        }
    }
}

fn code_after(signal: i32) -> ExitCode {
    ExitCode::from((SIGNALLED + signal) as u8)
}
