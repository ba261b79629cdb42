//! Answers requests: at once from memory, or after a short wait for what is about to arrive.

use std::cell::RefCell;
use std::rc::Rc;

use tokio::time::{Instant, sleep, timeout_at};

use super::batch::{Batch, Framing};
use super::claims::Claimer;
use super::generator::Source;
use super::{Generator, Sidecar};
use crate::clock;
use crate::id::Decoded;
use crate::pool::Name;
use crate::refusal::{Code, Refusal, quoted};
use crate::reserve::{BlockKeeper, MAX_WAIT, Stall, Ticker};
use crate::time::Now;

pub const MAX_COUNT: u32 = 10_000;
const NAMES_SHOWN: usize = 12;

#[derive(Clone, Copy, Debug)]
pub struct Order<'a> {
    pub count: u32,
    /// The SHA-256 of the content, for `hash`.
    pub content: Option<&'a [u8; 32]>,
    pub framing: Framing,
}

pub fn parse_count(text: &[u8]) -> Result<u32, Refusal> {
    let count = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
    count.filter(|count| (1..=MAX_COUNT).contains(count)).ok_or_else(|| {
        let given = quoted(&String::from_utf8_lossy(text));
        Code::BadRequest.because(format!("count must be a whole number from 1 to {MAX_COUNT}, not {given}"))
    })
}

impl Generator {
    /// The most that `count` IDs can take in a reply.
    pub fn reply_size(&self, count: u32) -> usize {
        count as usize * (self.kind.max_length() + Framing::OVERHEAD) + 16
    }
}

impl Sidecar {
    pub async fn generator(&self, name: &[u8]) -> Result<Rc<Generator>, Refusal> {
        let find = || self.generators.borrow().get(str::from_utf8(name).ok()?).cloned();
        if let Some(generator) = find() {
            return Ok(generator);
        }
        Box::pin(self.wait_until(|| self.check_pool())).await?;
        find().ok_or_else(|| {
            let generators = self.generators.borrow();
            let mut names: Vec<_> = generators.keys().take(NAMES_SHOWN).map(Name::as_str).collect();
            names.extend((generators.len() > NAMES_SHOWN).then_some("the others in /v1/status"));
            Code::UnknownGenerator.because(format!(
                "pool {} has no generator {}; use one of {}, or add it with `sideflake apply`",
                self.pool,
                quoted(&String::from_utf8_lossy(name)),
                names.join(", ")
            ))
        })
    }

    /// Appends all the IDs to `out`, or none. `now` may be a little old; it is renewed if time has to pass.
    #[inline]
    pub async fn issue(
        &self,
        generator: &Generator,
        order: Order<'_>,
        out: &mut Vec<u8>,
        now: &mut Now,
    ) -> Result<(), Refusal> {
        let mut batch = Batch::new(out, order.framing, order.count);
        let is_immediate = match &generator.source {
            Source::Span { turn, .. } => order.count <= Ticker::SMALL_REQUEST || turn.try_lock().is_ok(),
            source => !matches!(source, Source::Claims(_)),
        };
        if !is_immediate
            || order.content.is_some()
            || generator.fill(&mut batch, &mut self.span.borrow_mut(), *now).is_err()
        {
            let filled = Box::pin(self.fill_slowly(generator, order, &mut batch)).await;
            *now = clock::now();
            if let Err(refusal) = filled {
                batch.discard();
                return Err(refusal);
            }
        }
        generator.issued.inc_by(order.count.into());
        Ok(())
    }

    /// Appends as many of `count` IDs as need no waiting, and returns how many that is. They answer a request each.
    #[inline]
    pub fn issue_ready(&self, generator: &Generator, count: u32, out: &mut Vec<u8>, now: Now) -> u32 {
        if matches!(generator.source, Source::Claims(_)) {
            return 0;
        }
        let mut batch = Batch::new(out, Framing::Bulk, count);
        generator.fill(&mut batch, &mut self.span.borrow_mut(), now).ok();
        let issued = count - batch.missing;
        generator.issued.inc_by(issued.into());
        issued
    }

    pub async fn decode(&self, generator: &Generator, id: &str) -> Result<Decoded, Refusal> {
        self.wait_until(|| generator.check_key()).await?;
        generator.decode(id)
    }

    async fn fill_slowly(&self, generator: &Generator, order: Order<'_>, batch: &mut Batch<'_>) -> Result<(), Refusal> {
        check_content(generator, order)?;
        let deadline = Instant::now() + MAX_WAIT;
        let (mut _turn, mut _waiting) = (None, None);
        match (&generator.source, generator.kind.checked_shape()) {
            (Source::Claims(claims), Some(shape)) => {
                let codes =
                    Claimer { sidecar: self, generator, claims }.codes(shape, order.count, order.content).await?;
                codes.iter().for_each(|code| batch.push(code.as_bytes()));
                return Ok(());
            }
            (Source::Span { turn, .. }, _) if order.count > Ticker::SMALL_REQUEST => {
                _turn = Some(timeout_at(deadline, turn.lock()).await.map_err(|_| outpaced())?);
            }
            (Source::Blocks(keeper), _) => _waiting = Some(Waiting::begin(keeper, batch.missing.into())),
            _ => {}
        }
        self.wait_with_deadline(deadline, || generator.fill(batch, &mut self.span.borrow_mut(), clock::now())).await
    }

    pub(super) fn check_pool(&self) -> Result<(), Stall> {
        let span = self.span.borrow();
        match (span.record(), span.trouble()) {
            (Some(_), _) => Ok(()),
            (None, Some(trouble)) => Err(Stall::Refused(trouble.clone())),
            (None, None) => {
                Err(Stall::Arriving(Code::StoreUnavailable.because("the pool record has not arrived; retry shortly")))
            }
        }
    }

    async fn wait_until(&self, attempt: impl FnMut() -> Result<(), Stall>) -> Result<(), Refusal> {
        self.wait_with_deadline(Instant::now() + MAX_WAIT, attempt).await
    }

    async fn wait_with_deadline(
        &self,
        deadline: Instant,
        mut attempt: impl FnMut() -> Result<(), Stall>,
    ) -> Result<(), Refusal> {
        loop {
            match attempt() {
                Ok(()) => return Ok(()),
                Err(Stall::Refused(refusal)) => {
                    self.report_clock();
                    return Err(refusal);
                }
                Err(Stall::Tick(wait)) if Instant::now() + wait > deadline => return Err(outpaced()),
                Err(Stall::Tick(wait)) => sleep(wait).await,
                Err(Stall::Arriving(refusal)) => {
                    self.wake_span.notify_one();
                    timeout_at(deadline, self.changed.notified()).await.map_err(|_| refusal)?;
                }
            }
        }
    }
}

fn check_content(generator: &Generator, order: Order) -> Result<(), Refusal> {
    let name = &generator.name;
    let problem = match (generator.kind.takes_content(), order.content) {
        (true, None) => format!("{name} makes a code from content: POST it as the body, or send HASH {name} CONTENT"),
        (true, Some(_)) if order.count > 1 => format!("{name} gives one code for one content; leave out the count"),
        (false, Some(_)) => format!("{name} is not of kind hash and takes no content; ask for more IDs with ?count=N"),
        _ => return Ok(()),
    };
    Err(Code::BadRequest.because(problem))
}

fn outpaced() -> Refusal {
    Code::Overloaded.because("this layout cannot make that many IDs within a second; retry, or ask for fewer")
}

/// Counts a request among those that the next block must cover, for as long as it waits.
struct Waiting<'a> {
    keeper: &'a RefCell<BlockKeeper>,
    count: u64,
}

impl<'a> Waiting<'a> {
    fn begin(keeper: &'a RefCell<BlockKeeper>, count: u64) -> Self {
        keeper.borrow_mut().begin_wait(count);
        Self { keeper, count }
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.keeper.borrow_mut().end_wait(self.count);
    }
}
