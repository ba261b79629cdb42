//! Clients that compose their IDs.

use rand::RngExt;
use sideflake::time::UnixMs;

use crate::world::{Composing, MINUTE, Process, SECOND, World};

/// One asks for its first strip or its next, or has filled a tick of its strip. That strip may be another sidecar's, as
/// after a restart.
pub fn compose(world: &mut World, sidecar: Process, generator: &str) {
    if !world.is_running(sidecar) || world.rng.random_bool(0.6) {
        return;
    }
    let strips = &world.ledger.book(&generator.parse().unwrap()).strips;
    let recent: Vec<_> = strips.iter().rev().take(3).map(|(_, strip)| Some(*strip)).chain([None]).collect();
    let (held, time) = (world.pick(&recent), world.clocks_of(sidecar).wall.0 + world.pick(&[0, 0, 0, 5, SECOND]));
    match held.and_then(|strip| strip.ids_at(UnixMs(time))).filter(|_| world.rng.random_bool(0.5)) {
        Some(ids) => {
            let (used, wait) = (world.pick(&[1, 40]), world.pick(&[0, 20]));
            if world.take_after(sidecar, generator, used, Some(ids.end - 1), wait).is_ok() {
                world.tally.outcome("batch taken after a strip");
            }
        }
        None => {
            let age = world.pick(&[0, 3 * SECOND, MINUTE]);
            world.strip(sidecar, generator, held.map_or(UnixMs(0), |strip| strip.end()), age);
        }
    }
}
