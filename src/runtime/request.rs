//! Answers requests: at once from memory, or after a short wait for what is about to arrive.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::generator::ServedGenerator;
use super::sidecar::Sidecar;
use crate::client::Contents;
use crate::clock;
use crate::engine::{Engine, GeneratorIndex, Sink, Strip};
use crate::pool::Kind;
use crate::refusal::{Code, Refusal, quoted};
use crate::reserve::{ClaimKeeper, Codes, MAX_WAIT, Stall, Ticker, Wait, Want};
use crate::time::{Now, UnixMs};

pub const MAX_COUNT: u32 = 10_000;

/// The SHA-256 of the content, for `hash`.
type Content<'a> = Option<&'a [u8; 32]>;

pub fn parse_count(text: &[u8]) -> Result<u32, Refusal> {
    let count = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
    count.filter(|count| (1..=MAX_COUNT).contains(count)).ok_or_else(|| {
        let given = quoted(&String::from_utf8_lossy(text));
        Code::BadRequest.because(format!("count must be a whole number from 1 to {MAX_COUNT}, not {given}"))
    })
}

impl Sidecar {
    pub async fn generator(&self, name: &[u8]) -> Result<Rc<ServedGenerator>, Refusal> {
        let find = || self.generators.borrow().get(str::from_utf8(name).ok()?).cloned();
        if let Some(generator) = find() {
            return Ok(generator);
        }
        let name = String::from_utf8_lossy(name);
        Box::pin(self.retry_until(Instant::now() + MAX_WAIT, |engine| engine.find(&name, clock::now()))).await?;
        Ok(find().expect("the upkeep task adds a generator before it yields"))
    }

    /// Fills `sink`. After an error, the caller discards what is in it. `now` may be a little old; it is renewed if
    /// time has to pass.
    #[inline]
    pub async fn issue(
        &self,
        generator: &ServedGenerator,
        content: Content<'_>,
        sink: &mut impl Sink,
        now: &mut Now,
    ) -> Result<(), Refusal> {
        let count = sink.missing();
        let is_immediate = match generator.spec.kind {
            Kind::Span(_) => count <= Ticker::SMALL_REQUEST || generator.turn.try_lock().is_ok(),
            Kind::Block(_) | Kind::Chance(_) => true,
            Kind::Check(_) => false,
        };
        if !is_immediate || content.is_some() || self.fill(generator.index, sink, *now).is_err() {
            let filled = Box::pin(self.fill_slowly(generator, content, sink)).await;
            *now = clock::now();
            filled?;
        }
        generator.issued.inc_by((count - sink.missing()).into());
        Ok(())
    }

    /// Adds as many IDs as need no waiting, and returns how many that is. They answer a request each.
    #[inline]
    pub fn issue_ready(&self, generator: &ServedGenerator, sink: &mut impl Sink, now: Now) -> u32 {
        let count = sink.missing();
        if !matches!(generator.spec.kind, Kind::Check(_)) {
            self.fill(generator.index, sink, now).ok();
        }
        let issued = count - sink.missing();
        generator.issued.inc_by(issued.into());
        issued
    }

    /// For kinds that are unique by check: answers single requests in order, mostly with one call to the store.
    pub async fn issue_checked(&self, generator: &ServedGenerator, wants: Vec<Want>) -> Vec<Codes> {
        let answers = self.claim(generator, wants).await;
        generator.issued.inc_by(answers.iter().flatten().count() as u64);
        answers
    }

    async fn claim(&self, generator: &ServedGenerator, wants: Vec<Want>) -> Vec<Codes> {
        let count = wants.len();
        let refusal =
            match self.with_engine(|engine| engine.claim(generator.index, wants, clock::now(), &mut rand::rng())) {
                Ok(answers) => match timeout(MAX_WAIT, answers).await {
                    Ok(Ok(answers)) => return answers,
                    _ => ClaimKeeper::unanswered(),
                },
                Err(refusal) => refusal,
            };
        vec![Err(refusal); count]
    }

    /// Counts the IDs that a client has `made`, and gives it a strip if it names a start.
    pub fn strip(&self, generator: &ServedGenerator, made: u32, from: Option<UnixMs>, age: Duration) -> Option<Strip> {
        generator.spec.strips()?;
        generator.issued.inc_by(made.into());
        self.with_engine(|engine| engine.strip(generator.index, from?, age, clock::now()))
    }

    pub async fn decode(&self, name: &[u8], id: &str) -> Result<Contents, Refusal> {
        let generator = self.generator(name).await?.index;
        self.retry_until(Instant::now() + MAX_WAIT, |engine| engine.decode(generator, id)).await.map(Contents::from)
    }

    #[inline]
    fn fill(&self, generator: GeneratorIndex, sink: &mut impl Sink, now: Now) -> Result<(), Stall> {
        self.with_engine(|engine| engine.fill(generator, sink, now, &mut rand::rng()))
    }

    async fn fill_slowly(
        &self,
        generator: &ServedGenerator,
        content: Content<'_>,
        sink: &mut impl Sink,
    ) -> Result<(), Refusal> {
        let (count, deadline) = (sink.missing(), Instant::now() + MAX_WAIT);
        check_content(generator, content, count)?;
        let _turn = match &generator.spec.kind {
            Kind::Check(_) => {
                let want = content.map_or(Want::Random(count), |digest| Want::Content(*digest));
                let codes = self.claim(generator, vec![want]).await.remove(0)?;
                codes.as_bytes().chunks(generator.max_length).for_each(|code| sink.push([&[], code]));
                return Ok(());
            }
            Kind::Span(_) if count > Ticker::SMALL_REQUEST => {
                Some(timeout_at(deadline, generator.turn.lock()).await.map_err(|_| Stall::outpaced())?)
            }
            Kind::Span(_) | Kind::Block(_) | Kind::Chance(_) => None,
        };
        let mut waiting = Waiting::begin(self, generator.index, count);
        self.retry_until(deadline, |engine| engine.fill(generator.index, sink, clock::now(), &mut rand::rng())).await?;
        waiting.is_served = true;
        Ok(())
    }

    async fn retry_until<T>(
        &self,
        deadline: Instant,
        mut attempt: impl FnMut(&mut Engine) -> Result<T, Stall>,
    ) -> Result<T, Refusal> {
        loop {
            let stall = match self.with_engine(&mut attempt) {
                Ok(done) => return Ok(done),
                Err(stall) => stall,
            };
            match stall.wait_within(deadline - Instant::now())? {
                Wait::For(wait) => sleep(wait).await,
                Wait::ForReply(longest) => drop(timeout(longest, self.replied.notified()).await),
            }
        }
    }
}

fn check_content(generator: &ServedGenerator, content: Content, count: u32) -> Result<(), Refusal> {
    let name = &generator.name;
    let problem = match (generator.spec.kind.takes_content(), content) {
        (true, None) => format!("{name} makes a code from content: POST it as the body, or send HASH {name} CONTENT"),
        (true, Some(_)) if count > 1 => format!("{name} gives one code for one content; leave out the count"),
        (false, Some(_)) => format!("{name} is not of kind hash and takes no content; ask for more IDs with ?count=N"),
        _ => return Ok(()),
    };
    Err(Code::BadRequest.because(problem))
}

/// Counts a request among those that the next block must cover, for as long as it waits.
struct Waiting<'a> {
    sidecar: &'a Sidecar,
    generator: GeneratorIndex,
    count: u32,
    is_served: bool,
}

impl<'a> Waiting<'a> {
    fn begin(sidecar: &'a Sidecar, generator: GeneratorIndex, count: u32) -> Self {
        sidecar.engine.borrow_mut().begin_wait(generator, count);
        Self { sidecar, generator, count, is_served: false }
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.sidecar.engine.borrow_mut().end_wait(self.generator, self.count, self.is_served);
    }
}
