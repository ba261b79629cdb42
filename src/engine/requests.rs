//! The engine's side towards requests. Each is answered from memory, or told why not.

use rand::CryptoRng;

use super::agenda::{GeneratorIndex, Task};
use super::issuer::Sink;
use super::state::Engine;
use crate::id::Decoded;
use crate::pool::Name;
use crate::refusal::{Code, quoted};
use crate::reserve::Stall;
use crate::time::{Now, duration_text};

const NAMES_SHOWN: usize = 12;

impl Engine {
    pub fn find(&self, name: &str) -> Result<GeneratorIndex, Stall> {
        if let Some(index) = self.indexes.get(name) {
            return Ok(*index);
        }
        if let Some(reason) = self.follower.require_record()?.unknown_generators.get(name) {
            return Err(Stall::Refused(
                Code::UnknownGenerator.because(format!("this sidecar cannot serve {name}: {reason}")),
            ));
        }
        let mut names: Vec<_> = self.indexes.keys().take(NAMES_SHOWN).map(Name::as_str).collect();
        names.extend((self.indexes.len() > NAMES_SHOWN).then_some("the others in /v1/status"));
        Err(Stall::Refused(Code::UnknownGenerator.because(format!(
            "pool {} has no generator {}; use one of {}, or add it with `sideflake apply`",
            self.setup.pool,
            quoted(name),
            names.join(", ")
        ))))
    }

    /// Adds what can be issued at `now`. `Ok` means that the sink has all that it needs. Not for kinds that are unique
    /// by check.
    #[inline]
    pub fn fill(
        &mut self,
        generator: GeneratorIndex,
        sink: &mut impl Sink,
        now: Now,
        rng: &mut impl CryptoRng,
    ) -> Result<(), Stall> {
        self.check_prerequisites(generator, now)?;
        let issuer = &mut self.issuers[generator.0];
        let filled = issuer.fill(sink, self.spans.as_mut(), self.setup.process, now, rng);
        if issuer.blocks().is_some_and(|keeper| keeper.is_due(now)) {
            self.agenda.wake(Task::Counter(generator));
        }
        filled
    }

    /// Whether one ID could be issued at `now`.
    pub fn check(&mut self, generator: GeneratorIndex, now: Now) -> Result<(), Stall> {
        self.check_prerequisites(generator, now)?;
        self.issuers[generator.0].check(self.spans.as_ref(), now)
    }

    /// A request begins to wait for `count` IDs, so the next block must cover them. Call `end_wait` whatever follows.
    pub fn begin_wait(&mut self, generator: GeneratorIndex, count: u32) {
        self.issuers[generator.0].blocks().into_iter().for_each(|keeper| keeper.begin_wait(count.into()));
    }

    pub fn end_wait(&mut self, generator: GeneratorIndex, count: u32) {
        self.issuers[generator.0].blocks().into_iter().for_each(|keeper| keeper.end_wait(count.into()));
    }

    pub fn decode(&mut self, generator: GeneratorIndex, id: &str) -> Result<Decoded, Stall> {
        let issuer = &mut self.issuers[generator.0];
        issuer.require_key(&self.keys)?;
        issuer.decode(id).map_err(Stall::Refused)
    }

    pub fn denies(&self, generator: GeneratorIndex, code: &str) -> bool {
        self.issuers[generator.0].denies(code)
    }

    #[inline]
    fn check_prerequisites(&mut self, generator: GeneratorIndex, now: Now) -> Result<(), Stall> {
        let issuer = &mut self.issuers[generator.0];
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
