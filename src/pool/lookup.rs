//! From an ID to what it holds, and from a time to an ID. Neither needs a sidecar.

use super::{GeneratorSpec, Name, value};
use crate::client::Contents;
use crate::id::code::Coder;
use crate::id::number::MAX_EXACT_INTEGER;
use crate::id::{Decoded, Malformed, denylist};
use crate::refusal::{Code, Refusal, quoted};
use crate::time::UnixMs;

impl GeneratorSpec {
    /// Takes any text that has this generator's form. A `code` tells its counter only with its `coder`.
    pub fn read_id(&self, text: &str, coder: Option<&Coder>) -> Result<Decoded, Malformed> {
        let (kind, wrapping) = (&self.kind, &self.wrapping);
        let body = kind.normalise(wrapping.strip_prefix(text, kind.has_one_case())?);
        let core = wrapping.core_of(&body);
        let decoded = kind.decode(core, coder).map_err(|problem| match wrapping.check {
            Some(_) => Malformed(format!("{problem}, and then a check character")),
            None => problem,
        })?;
        let id = wrapping.around(core);
        match wrapping.check {
            _ if id[wrapping.prefix.len()..] == body => Ok(Decoded { id, ..decoded }),
            Some(_) => Err(Malformed("its check character does not fit, so it has a typing error".into())),
            None => {
                Err(Malformed::expected(format!("a number that is padded with zeros to {} digits", wrapping.width)))
            }
        }
    }

    /// Takes only what this generator could have issued.
    pub fn decode(&self, name: &Name, text: &str, coder: Option<&Coder>) -> Result<Decoded, Refusal> {
        // The pool file's words may have come after the code was issued. The built-in ones cannot.
        let is_denied = |id: &str| denylist::is_built_in(&id.as_bytes()[self.wrapping.prefix.len()..]);
        let checked = self.read_id(text, coder).and_then(|decoded| match self.kind.blocks() {
            Some(blocks) if decoded.counter.is_some_and(|counter| counter < blocks.start) => {
                Err(Malformed(format!("its counter is below the start, {}", blocks.start)))
            }
            _ if self.kind.shape_and_deny().is_some() && is_denied(&decoded.id) => {
                Err(Malformed("it spells a denied word".into()))
            }
            _ => Ok(decoded),
        });
        checked
            .map_err(|problem| Code::BadRequest.because(format!("{} is not an ID of {name}: {problem}", quoted(text))))
    }

    /// The lowest ID that `time` can have.
    pub fn bound(&self, name: &Name, time: &str) -> Result<String, Refusal> {
        let refuse = |problem: String| Code::BadRequest.because(problem);
        if !self.kind.sorts_by_time() {
            return Err(refuse(format!("the IDs of {name} do not sort by time, so a time has no lowest one")));
        }
        let time = value::instant(time.trim()).map_err(|problem| refuse(format!("time: {problem}")))?;
        let core = self.kind.bound(time).ok_or_else(|| refuse(format!("the IDs of {name} end before {time}")))?;
        Ok(self.wrapping.around(&core))
    }
}

impl From<Decoded> for Contents {
    fn from(Decoded { id, time, day, machine_id, sequence, counter, tail, uuid }: Decoded) -> Self {
        Self {
            id,
            time: time.and_then(UnixMs::rfc3339),
            // A layout may reach further than a number in JSON can.
            unix_ms: time.map(|time| time.0).filter(|millis| millis.unsigned_abs() <= MAX_EXACT_INTEGER),
            day: day.map(|day| day.to_string()),
            machine_id: machine_id.map(|machine| machine.0),
            sequence,
            counter: counter.map(|counter| counter.to_string()),
            tail,
            uuid: uuid.map(|uuid| uuid.to_string()),
        }
    }
}
