//! Asking a sidecar for IDs.

use std::time::Duration;

use sideflake::engine::{Consumption, GeneratorGauges, GeneratorIndex, Portion};
use sideflake::refusal::Code;
use sideflake::reserve::{MAX_WAIT, Stall, Wait};
use sideflake::runtime::MAX_COUNT;

use super::process::Program;
use super::sidecar::Asked;
use super::{Id, Millis, Process, World, whole_millis};

impl World {
    /// Asks for `more` than a counting generator holds, in as many requests as that takes.
    pub fn use_up(&mut self, process: Process, generator: &str, more: u32) -> Result<Vec<Id>, Code> {
        let total = self.gauges(process, generator).ok_or(Code::UnknownGenerator)?.buffered.unwrap_or(0) as u32 + more;
        let counts = (0..total).step_by(MAX_COUNT as usize).map(|served| MAX_COUNT.min(total - served));
        Ok(counts.map(|count| self.ask(process, generator, count)).collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// A request that waits, as a real one does, for what is about to arrive.
    pub fn ask(&mut self, process: Process, generator: &str, count: u32) -> Result<Vec<Id>, Code> {
        self.ask_within(process, generator, count, whole_millis(MAX_WAIT))
    }

    pub fn ask_within(&mut self, process: Process, generator: &str, count: u32, wait: Millis) -> Result<Vec<Id>, Code> {
        self.request(process, generator, Asked::exactly(count), wait)
    }

    /// `TAKE`, by a client that has just used up `used` IDs.
    pub fn take(&mut self, process: Process, generator: &str, used: u32, wait: Millis) -> Result<Vec<Id>, Code> {
        self.take_after(process, generator, used, None, wait)
    }

    pub fn take_after(
        &mut self,
        process: Process,
        generator: &str,
        used: u32,
        after: Option<u64>,
        wait: Millis,
    ) -> Result<Vec<Id>, Code> {
        let index = self.retry_until(process, self.now + wait, |world| world.find(process, generator))?;
        let spec = self.sidecar(process).engine.generator(index).1;
        let Portion { count, .. } = Portion::of(spec, Consumption { used, elapsed: Duration::ZERO, waiting: 1, after });
        self.request(process, generator, Asked { needed: 1, after, ..Asked::exactly(count) }, wait)
    }

    fn request(&mut self, process: Process, generator: &str, mut asked: Asked, wait: Millis) -> Result<Vec<Id>, Code> {
        let (deadline, count) = (self.now + wait, asked.count);
        assert!(count <= MAX_COUNT, "the socket refuses a request for {count}");
        let answer = self.retry_until(process, deadline, |world| world.find(process, generator)).and_then(|index| {
            if self.fill(process, index, &mut asked).is_ok() {
                return Ok(());
            }
            self.sidecar(process).engine.begin_wait(index, count);
            let filled = self.retry_until(process, deadline, |world| world.fill(process, index, &mut asked));
            if self.is_running(process) {
                self.sidecar(process).engine.end_wait(index, count, filled.is_ok());
            }
            filled
        });
        self.note(|| {
            format!("{process} is asked for {count} of {generator}: {answer:?}, first {:?}", asked.ids.first())
        });
        self.tally.outcome(answer.map_or_else(Code::as_str, |()| "request served"));
        answer.map(|()| asked.ids)
    }

    pub fn find(&mut self, process: Process, generator: &str) -> Result<GeneratorIndex, Stall> {
        let now = self.clocks_of(process);
        let found = self.sidecar(process).engine.find(generator, now);
        self.wake_if_needed(process);
        found
    }

    /// One attempt, at this instant.
    pub fn fill(&mut self, process: Process, generator: GeneratorIndex, asked: &mut Asked) -> Result<(), Stall> {
        let now = self.clocks_of(process);
        let Program::Sidecar(sidecar) = process.among(&mut self.hosts) else { panic!("{process} has ended") };
        let filled = sidecar.fill(generator, asked, now, &mut self.ledger);
        self.wake_if_needed(process);
        filled
    }

    pub fn gauges(&mut self, process: Process, generator: &str) -> Option<GeneratorGauges> {
        let (index, now) = (self.find(process, generator).ok()?, self.clocks_of(process).wall);
        Some(self.sidecar(process).engine.gauges(index, now))
    }

    fn retry_until<T>(
        &mut self,
        process: Process,
        deadline: Millis,
        mut attempt: impl FnMut(&mut Self) -> Result<T, Stall>,
    ) -> Result<T, Code> {
        while self.is_running(process) {
            let stall = match attempt(self) {
                Ok(done) => return Ok(done),
                Err(stall) => stall,
            };
            let left = Duration::from_millis((deadline - self.now).max(0) as u64);
            match stall.wait_within(left).map_err(|refusal| refusal.code)? {
                Wait::For(wait) => self.run(whole_millis(wait)),
                Wait::ForReply(_) => {
                    let answers = self[process].answers;
                    while self[process].answers == answers && self.step(deadline) {}
                }
            }
        }
        Err(Code::NoLease)
    }
}
