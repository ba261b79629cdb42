//! The engine's side towards requests. Each is answered from memory, or told why not.

use std::time::Duration;

use rand::CryptoRng;

use super::agenda::{GeneratorIndex, Task};
use super::sink::Sink;
use super::state::Engine;
use crate::id::Decoded;
use crate::pool::Name;
use crate::refusal::{Code, Refusal, quoted};
use crate::reserve::{CALL_TIMEOUT, Stall};
use crate::time::{Now, duration_text};

const NAMES_SHOWN: usize = 12;
/// However many requests name an unknown generator, they cause one reading in this time.
const LOOKUP_INTERVAL: Duration = Duration::from_secs(2);

impl Engine {
    /// An unknown name prompts a reading of the pool record, in case the generator has just been added.
    pub fn find(&mut self, name: &str, now: Now) -> Result<GeneratorIndex, Stall> {
        if let Some(index) = self.indexes.get(name) {
            return Ok(*index);
        }
        self.follower.require_record()?;
        let is_due = self.lookup.is_none_or(|(_, asked)| now.uptime.since(asked) >= LOOKUP_INTERVAL);
        if is_due && self.follower.trouble().is_none() && !self.is_releasing && name.parse::<Name>().is_ok() {
            self.lookup = Some((self.follower.ask(CALL_TIMEOUT), now.uptime));
            self.agenda.wake(Task::Record);
        }
        let is_pending = self.lookup.is_some_and(|(ticket, _)| !self.follower.has_answered(ticket));
        Err(if is_pending { Stall::Arriving(self.unknown(name)) } else { Stall::Refused(self.unknown(name)) })
    }

    pub(super) fn unknown(&self, name: &str) -> Refusal {
        if let Some(reason) = self.follower.record().and_then(|record| record.unknown_generators.get(name)) {
            return Code::UnknownGenerator.because(format!("this sidecar cannot serve {name}: {reason}"));
        }
        if self.follower.record().and_then(|record| record.pool.generators.get(name)).is_some_and(|it| it.is_retired) {
            return retired(name);
        }
        // It may have been added since.
        if let Some(trouble) = self.follower.trouble() {
            let (name, cause) = (quoted(name), &trouble.refusal.detail);
            return Code::UnknownGenerator
                .because(format!("this sidecar knows no generator {name}, and cannot look for new ones: {cause}"));
        }
        let mut names: Vec<_> = self.indexes.keys().take(NAMES_SHOWN).map(Name::as_str).collect();
        names.extend((self.indexes.len() > NAMES_SHOWN).then_some("the others in /v1/status"));
        Code::UnknownGenerator.because(format!(
            "pool {} has no generator {}; use one of {}, or add it with `sideflake apply`",
            self.setup.pool,
            quoted(name),
            names.join(", ")
        ))
    }

    /// A generator that the pod has not named is kept ready from its first use on.
    #[inline]
    pub(super) fn note_use(&mut self, generator: GeneratorIndex) {
        if !self.issuers[generator.0].is_active {
            self.activate(generator);
        }
    }

    /// Adds what can be issued at `now`. `Ok` means that the sink has all that it needs. Kinds that are unique by
    /// check need `claim`.
    #[inline]
    pub fn fill(
        &mut self,
        generator: GeneratorIndex,
        sink: &mut impl Sink,
        now: Now,
        rng: &mut impl CryptoRng,
    ) -> Result<(), Stall> {
        self.note_use(generator);
        self.check_prerequisites(generator, now)?;
        let issuer = &mut self.issuers[generator.0];
        let filled = issuer.fill(sink, self.spans.as_mut(), self.setup.process, now, rng);
        if issuer.blocks().is_some_and(|keeper| keeper.is_due(now)) {
            self.agenda.wake(Task::Counter(generator));
        }
        if sink.needed() == 0 { Ok(()) } else { filled }
    }

    /// Whether one ID could be issued at `now`.
    pub fn check(&mut self, generator: GeneratorIndex, now: Now) -> Result<(), Stall> {
        self.check_prerequisites(generator, now)?;
        self.issuers[generator.0].check(self.spans.as_ref(), now)
    }

    /// A request begins to wait for `count` IDs, so the next block must cover them. Call `end_wait` whatever follows.
    pub fn begin_wait(&mut self, generator: GeneratorIndex, count: u32) {
        if let Some(keeper) = self.issuers[generator.0].blocks() {
            keeper.begin_wait(count.into());
            self.agenda.wake(Task::Counter(generator));
        }
    }

    pub fn end_wait(&mut self, generator: GeneratorIndex, count: u32, is_served: bool) {
        self.issuers[generator.0].blocks().into_iter().for_each(|keeper| keeper.end_wait(count.into(), is_served));
    }

    pub fn decode(&mut self, generator: GeneratorIndex, id: &str) -> Result<Decoded, Stall> {
        let issuer = &mut self.issuers[generator.0];
        issuer.require_key(&self.keys).inspect_err(|_| self.agenda.wake(Task::Key))?;
        issuer.decode(id).map_err(Stall::Refused)
    }

    #[inline]
    pub(super) fn check_prerequisites(&mut self, generator: GeneratorIndex, now: Now) -> Result<(), Stall> {
        let issuer = &mut self.issuers[generator.0];
        if issuer.is_retired {
            return Err(Stall::Refused(retired(issuer.name.as_str())));
        }
        issuer.require_key(&self.keys)?;
        if issuer.spec.kind.bears_time() { self.check_clock(now) } else { Ok(()) }
    }

    #[inline]
    fn check_clock(&mut self, now: Now) -> Result<(), Stall> {
        self.observe_clock(now);
        let Some(jump) = self.clock.ahead_by() else { return Ok(()) };
        let refusal = Code::ClockAhead.because(format!(
            "the clock jumped {} ahead and the store's clock has not confirmed it; check the node's time sync",
            duration_text(jump)
        ));
        let is_settled = self.follower.has_answered(self.clock_ticket);
        Err(if is_settled { Stall::Refused(refusal) } else { Stall::Arriving(refusal) })
    }
}

pub(super) fn retired(name: &str) -> Refusal {
    Code::UnknownGenerator
        .because(format!("generator {name} is retired; to bring it back, apply a pool file that has it"))
}
