//! The engine's part for generators that live in the external store: their claims, and the raising of their marks.

use std::time::Duration;

use rand::CryptoRng;

use super::agenda::{GeneratorIndex, Task};
use super::requests::retired;
use super::state::Engine;
use crate::refusal::{Code, Refusal};
use crate::reserve::{Action, Answers, Clearance, Doubts, Want};
use crate::time::Now;

/// Each takes a connection.
const NOTES_AT_ONCE: usize = 8;
const WAIT_FOR_A_NOTE: Duration = Duration::from_millis(50);

impl Engine {
    /// For kinds that are unique by check. All the requests that wait together share their calls.
    pub fn claim(
        &mut self,
        generator: GeneratorIndex,
        wants: Vec<Want>,
        now: Now,
        rng: &mut impl CryptoRng,
    ) -> Result<Answers, Refusal> {
        self.note_use(generator);
        self.agenda.wake(Task::Claims(generator));
        let keeper = self.issuers[generator.0].claims();
        keeper.ok_or_else(|| Code::BadRequest.because("this generator claims no codes"))?.ask(wants, now, rng)
    }

    /// Whether some mark has yet to be raised in this round.
    pub fn is_noting_marks(&self) -> bool {
        self.issuers.iter().flat_map(|issuer| &issuer.marks).any(|marks| marks.is_noting())
    }

    /// After each reading of the pool record, and at exit.
    pub(super) fn begin_external_round(&mut self) {
        for (index, issuer) in self.issuers.iter_mut().enumerate() {
            if let Some(marks) = &mut issuer.marks {
                marks.begin_round(self.is_releasing);
                self.agenda.wake(Task::Mark(GeneratorIndex(index)));
            }
            if let Some(keeper) = issuer.claims() {
                keeper.begin_round();
                self.agenda.wake(Task::Claims(GeneratorIndex(index)));
            }
        }
    }

    pub(super) fn poll_claims(&mut self, index: GeneratorIndex, now: Now) -> Action {
        let issuer = &mut self.issuers[index.0];
        let refusal = match (self.is_releasing, issuer.is_retired) {
            (true, _) => Code::StoreUnavailable.because("the sidecar is shutting down; retry shortly"),
            (_, true) => retired(issuer.name.as_str()),
            // All clusters share the claims, so a pool record that is a copy does them no harm.
            _ if issuer.is_active => return issuer.poll(&Clearance::Given(Doubts::default()), now),
            _ => return Action::Rest(None),
        };
        issuer.claims().into_iter().for_each(|keeper| keeper.refuse_all(&refusal));
        Action::Rest(None)
    }

    pub(super) fn poll_mark(&mut self, index: GeneratorIndex, now: Now) -> Action {
        let is_busy = self.agenda.calling().filter(|task| matches!(task, Task::Mark(_))).count() >= NOTES_AT_ONCE;
        match &mut self.issuers[index.0].marks {
            Some(marks) if is_busy && marks.is_noting() => Action::Rest(Some(now.uptime + WAIT_FOR_A_NOTE)),
            Some(marks) => marks.poll(),
            None => Action::Rest(None),
        }
    }
}
