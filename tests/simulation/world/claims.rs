//! Asking a sidecar for codes that it must claim. Several requests may wait at once.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sideflake::pool::Name;
use sideflake::refusal::Code;
use sideflake::reserve::{Answers, MAX_WAIT, Want};

use super::{Id, Millis, Process, World, whole_millis};

pub struct Claiming {
    process: Process,
    pub generator: Name,
    want: Want,
    answers: Answers,
    deadline: Millis,
}

impl World {
    pub fn claim(&mut self, process: Process, generator: &str, want: Want) -> Result<Vec<Id>, Code> {
        let mut request = self.begin_claim(process, generator, want)?;
        loop {
            match self.end_claim(&mut request) {
                Some(answer) => return answer,
                None => _ = self.step(request.deadline),
            }
        }
    }

    pub fn begin_claim(&mut self, process: Process, generator: &str, want: Want) -> Result<Claiming, Code> {
        let index = self.find(process, generator).map_err(|_| Code::StoreUnavailable)?;
        let (now, mut rng) = (self.clocks_of(process), StdRng::seed_from_u64(self.rng.random()));
        let answers = self.sidecar(process).engine.claim(index, vec![want], now, &mut rng);
        self.wake_if_needed(process);
        let (generator, deadline) = (generator.parse().unwrap(), self.now + whole_millis(MAX_WAIT));
        Ok(Claiming { process, generator, want, answers: answers.map_err(|refusal| refusal.code)?, deadline })
    }

    /// `None` while it waits. One content may get its code again, and no other may.
    pub fn end_claim(&mut self, request: &mut Claiming) -> Option<Result<Vec<Id>, Code>> {
        let Claiming { process, generator, want, answers, deadline } = request;
        let answer = match answers.try_recv() {
            Ok(mut answers) => answers.remove(0).map_err(|refusal| refusal.code),
            Err(_) if self.now < *deadline => return None,
            Err(_) => Err(Code::StoreUnavailable),
        };
        self.note(|| format!("{process} was asked to claim for {generator}: {answer:?}"));
        self.tally.outcome(answer.as_ref().map_or_else(|code| code.as_str(), |_| "codes claimed"));
        Some(answer.map(|codes| {
            let count = if let Want::Random(count) = want { *count as usize } else { 1 };
            let ids: Vec<_> = codes.as_bytes().chunks(codes.len() / count).map(Id::new).collect();
            for id in &ids {
                let is_again = matches!(want, Want::Content(digest) if !self.contents.insert((*id, *digest)));
                if !is_again {
                    self.ledger.book(generator).enter(*id, *process);
                }
            }
            ids
        }))
    }
}
