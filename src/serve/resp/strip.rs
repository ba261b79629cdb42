//! `STRIP generator made [from_ms]`

use std::time::Duration;

use super::order::{count_at, number_at};
use super::parser::Command;
use crate::engine::Strip;
use crate::refusal::Refusal;
use crate::reserve::Track;
use crate::runtime::Sidecar;
use crate::time::UnixMs;

/// `age` is that of the connection.
pub async fn grant(sidecar: &Sidecar, command: &Command<'_>, age: Duration) -> Result<String, Refusal> {
    let made = count_at(command, 2, "made")?;
    let from = (command.count > 3).then(|| number_at(command, 3, "from_ms")).transpose()?;
    let from = from.map(|from| UnixMs(from.try_into().unwrap_or(i64::MAX)));
    let generator = sidecar.generator(command.words[1]).await?;
    let Some(Strip { start, tick_ms, ticks, first, stride, track }) = sidecar.strip(&generator, made, from, age) else {
        return Ok("none".into());
    };
    let Track { width, phase, step, modulus } = track;
    Ok(format!("strip {} {tick_ms} {ticks} {first} {stride} {width} {phase} {step} {modulus}", start.0))
}
