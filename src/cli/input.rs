//! Files named on the command line. `-` is standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::exit::WrongInput;
use crate::pool::{MAX_FILE_BYTES, PoolFile};
use crate::record::{Export, Request};

const MAX_EXPORT_BYTES: usize = 4 * 1024 * 1024;

/// Reads UTF-8, or what a byte order mark says.
pub fn open(path: &Path) -> Result<impl Read + use<>, WrongInput> {
    Ok(DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes(path)?))
}

fn bytes(path: &Path) -> Result<Box<dyn Read>, WrongInput> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).map_err(|error| unreadable(path, &error))?))
}

pub fn text(path: &Path, limit: usize) -> Result<String, WrongInput> {
    read_up_to(&mut open(path)?, path, limit)
}

/// For text that is passed on: bytes that are not UTF-8 are an error, where `text` replaces them.
pub fn exact_text(path: &Path, limit: usize) -> Result<String, WrongInput> {
    read_up_to(
        &mut DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes(path)?),
        path,
        limit,
    )
}

fn read_up_to(source: &mut dyn Read, path: &Path, limit: usize) -> Result<String, WrongInput> {
    let text = io::read_to_string(source.take(limit as u64 + 1)).map_err(|error| unreadable(path, &error))?;
    if text.len() > limit {
        return Err(WrongInput(format!("{} is larger than the limit of {} KiB", path.display(), limit / 1024)));
    }
    Ok(text)
}

/// No path is a file with no settings.
pub fn pool_file(path: Option<&Path>) -> Result<PoolFile, WrongInput> {
    let Some(path) = path else { return Ok(PoolFile::default()) };
    let text = text(path, MAX_FILE_BYTES)?;
    // As a failed command leaves it. A pool made from it would keep the default machine IDs for good.
    if text.trim().is_empty() {
        return Err(WrongInput(format!(
            "the pool file {} is empty; for the defaults, leave out --config",
            path.display()
        )));
    }
    PoolFile::parse(&text)
        .map_err(|problems| WrongInput(format!("the pool file {} is not valid:{problems}", path.display())))
}

pub fn export(path: &Path) -> Result<Export, WrongInput> {
    document(path, "export", Export::from_json)
}

pub fn request(path: &Path) -> Result<Request, WrongInput> {
    document(path, "request", Request::from_json)
}

fn document<T>(path: &Path, what: &str, parse: fn(&str) -> Result<T, String>) -> Result<T, WrongInput> {
    let text = text(path, MAX_EXPORT_BYTES)?;
    let parsed =
        if text.is_empty() { Err("it is empty; see why the command before failed".into()) } else { parse(&text) };
    parsed.map_err(|problem| WrongInput(format!("cannot use the {what} {}: {problem}", path.display())))
}

pub fn unreadable(path: &Path, error: &io::Error) -> WrongInput {
    let advice = if error.kind() == io::ErrorKind::InvalidData { "save it as UTF-8" } else { "check the path" };
    WrongInput(format!("cannot read {}: {error}; {advice}", path.display()))
}
