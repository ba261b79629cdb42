//! Standard output and standard error.

use std::io::Write;

/// Unlike `println!`, this does not panic on a closed pipe.
pub fn print(text: impl std::fmt::Display) -> anyhow::Result<()> {
    Ok(std::io::stdout().write_all(format!("{text}\n").as_bytes())?)
}

pub fn print_to_stderr(text: impl std::fmt::Display) {
    std::io::stderr().write_all(format!("{text}\n").as_bytes()).ok();
}
