//! Turns a command's result into a message and an exit code.

use std::io::ErrorKind;
use std::process::ExitCode;

use crate::admin::AdminError;
use crate::client;
use crate::record::StoreError;
use crate::refusal::Code;

const FAILED: u8 = 1;
const WRONG_INPUT: u8 = 2;
const UNAVAILABLE: u8 = 3;
const UNSAFE: u8 = 4;

/// A flag or a file that cannot be used as it is.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongInput(pub String);

/// What still holds the pod's start back.
#[derive(Debug, thiserror::Error)]
#[error("not ready: {}", .0.join("\n"))]
pub struct NotReady(pub Vec<String>);

pub fn report(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    // The reader has all that it wanted, as with `| head`.
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let message = without_quoted_urls(&format!("{error:#}"));
    if tracing::dispatcher::has_been_set() {
        tracing::error!("{message}");
    } else {
        super::output::print_to_stderr(format_args!("sideflake: {message}"));
    }
    code_of(&error).into()
}

/// A Redis URL may have strayed into a file, as in `store: redis://...`, and messages put what they cite in quotes.
fn without_quoted_urls(message: &str) -> String {
    let cut = |part: &str| match part.split_once("://") {
        Some((scheme, _)) if scheme.starts_with("redis") && !scheme.contains(' ') => format!("{scheme}://..."),
        _ => part.to_owned(),
    };
    message.split('"').map(cut).collect::<Vec<_>>().join("\"")
}

fn code_of(error: &anyhow::Error) -> u8 {
    match (error.downcast_ref(), error.downcast_ref(), error.downcast_ref()) {
        _ if error.is::<WrongInput>() => WRONG_INPUT,
        _ if error.is::<NotReady>() => UNAVAILABLE,
        (Some(AdminError::Invalid(_)), ..) => WRONG_INPUT,
        (Some(AdminError::Unsafe(_)), ..) => UNSAFE,
        (Some(AdminError::Store(StoreError::Unavailable(_))), ..) | (_, Some(StoreError::Unavailable(_)), _) => {
            UNAVAILABLE
        }
        (.., Some(error)) if client::Error::is_temporary(error) => UNAVAILABLE,
        (.., Some(client::Error::Refused(refusal))) => match refusal.code {
            Code::BadRequest | Code::UnknownGenerator => WRONG_INPUT,
            _ => UNSAFE,
        },
        _ => FAILED,
    }
}
