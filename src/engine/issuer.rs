//! One running generator: where its values come from, and how they are written.

use std::rc::Rc;

use rand::CryptoRng;

use super::key_loader::KeyLoader;
use super::sink::Sink;
use crate::id::Decoded;
use crate::id::chance::Chance;
use crate::id::code::Coder;
use crate::id::count::Sieve;
use crate::id::denylist::Denylist;
use crate::id::wrapping::Wrapper;
use crate::pool::{CounterStore, GeneratorSpec, Kind, Name, SpanKind};
use crate::record::{Outcome, PoolRecord};
use crate::refusal::{Code, Refusal};
use crate::reserve::{
    Action, BlockKeeper, ClaimKeeper, Clearance, MarkKeeper, Screened, SpanKeeper, Stall, Ticker, Trouble, TryLimit,
};
use crate::time::Now;

pub struct Issuer {
    pub name: Name,
    pub spec: GeneratorSpec,
    pub supply: Supply,
    /// If it lives in the external store.
    pub marks: Option<Box<MarkKeeper>>,
    /// Whether its supply is kept ready: the pod has named it, has named none, or has asked for it.
    pub is_active: bool,
    /// It keeps its state meanwhile, so that it repeats no slot if it is brought back.
    pub is_retired: bool,
    record: Rc<PoolRecord>,
    is_integer: bool,
    wrapper: Wrapper,
    screen: Option<Screen>,
    /// For kinds that need the key, from their first use after it has arrived.
    coder: Option<Coder>,
}

pub enum Supply {
    Span(SpanKind, Ticker),
    Block(Box<BlockKeeper>),
    Chance(Chance),
    Check(Box<ClaimKeeper>),
}

/// What keeps denied IDs back.
enum Screen {
    Codes(Box<Denylist>),
    Values(Box<Sieve>),
}

impl Screen {
    fn of(spec: &GeneratorSpec) -> Option<Self> {
        let denylist = spec.denylist()?;
        Some(match spec.kind.count() {
            Some(count) => Self::Values(Sieve::new(count.encoding, &spec.wrapping, denylist).into()),
            None => Self::Codes(denylist.into()),
        })
    }
}

impl Issuer {
    pub fn new(name: &Name, record: &Rc<PoolRecord>, seed: u64) -> Self {
        let spec = &record.pool.generators[name];
        let supply = match &spec.kind {
            Kind::Span(kind) => Supply::Span(*kind, Ticker::new(kind.grid(), spec.first_tick())),
            Kind::Block(kind) => Supply::Block(BlockKeeper::new(name, kind, record, seed).into()),
            Kind::Chance(kind) => Supply::Chance(kind.start()),
            Kind::Check(kind) => Supply::Check(ClaimKeeper::new(name, &kind.shape, &spec.wrapping, seed).into()),
        };
        let is_external = spec.kind.counter_store() == Some(CounterStore::External);
        Self {
            name: name.clone(),
            spec: spec.clone(),
            supply,
            marks: is_external.then(|| MarkKeeper::new(name).into()),
            is_active: false,
            is_retired: false,
            record: Rc::clone(record),
            is_integer: spec.is_integer(),
            wrapper: Wrapper::new(spec.wrapping.clone()),
            screen: Screen::of(spec),
            coder: None,
        }
    }

    /// Takes in a newly read pool record.
    pub fn configure(&mut self, record: &Rc<PoolRecord>, now: Now) {
        let is_new = !Rc::ptr_eq(&std::mem::replace(&mut self.record, Rc::clone(record)), record);
        if let Some(spec) = record.pool.generators.get(&self.name).filter(|_| is_new) {
            let is_own = spec.is_defined_as(&self.spec);
            self.is_retired = spec.is_retired || !is_own;
            if is_own && *spec != self.spec {
                (self.spec, self.screen) = (spec.clone(), Screen::of(spec));
            }
        }
        if let (Kind::Block(kind), Supply::Block(keeper)) = (&self.spec.kind, &mut self.supply) {
            keeper.configure(kind, record, now);
        }
    }

    #[inline]
    pub fn blocks(&mut self) -> Option<&mut BlockKeeper> {
        if let Supply::Block(keeper) = &mut self.supply { Some(keeper) } else { None }
    }

    pub fn claims(&mut self) -> Option<&mut ClaimKeeper> {
        if let Supply::Check(keeper) = &mut self.supply { Some(keeper) } else { None }
    }

    /// Why it cannot reserve or claim.
    pub fn trouble(&self) -> Option<&Trouble> {
        match &self.supply {
            Supply::Block(keeper) => keeper.trouble(),
            Supply::Check(keeper) => keeper.trouble(),
            Supply::Span(..) | Supply::Chance(_) => None,
        }
    }

    /// The next step of its keeper of blocks or claims, or of the mark that stands before that.
    pub fn poll(&mut self, clearance: &Clearance, now: Now) -> Action {
        let denylist = if let Some(Screen::Codes(list)) = &self.screen { Some(&**list) } else { None };
        let mut poll = || match &mut self.supply {
            Supply::Block(keeper) => keeper.poll(now, clearance),
            Supply::Check(keeper) => keeper.poll(denylist, now),
            Supply::Span(..) | Supply::Chance(_) => Action::Rest(None),
        };
        if let Some(marks) = &mut self.marks { marks.guard(poll) } else { poll() }
    }

    pub fn handle(&mut self, outcome: Outcome, now: Now) {
        let screened =
            if let Some(marks) = &mut self.marks { marks.screen(outcome) } else { Screened::Outcome(outcome) };
        match (screened, &mut self.supply) {
            (Screened::Outcome(outcome), Supply::Block(keeper)) => keeper.handle(outcome, now),
            (Screened::Outcome(outcome), Supply::Check(keeper)) => keeper.handle(outcome, now),
            (Screened::Mark(mark), Supply::Block(keeper)) => keeper.hold_to(mark),
            (Screened::Mark(mark), Supply::Check(keeper)) => keeper.hold_to(mark.seen),
            (Screened::Nothing, _) | (_, Supply::Span(..) | Supply::Chance(_)) => {}
        }
    }

    #[inline]
    pub fn require_key(&mut self, keys: &KeyLoader) -> Result<(), Stall> {
        if self.coder.is_none() && self.spec.kind.needs_key() {
            self.coder = self.spec.kind.coder(keys.key()?, self.name.as_str());
        }
        Ok(())
    }

    /// Adds what can be issued at `now`. A range is granted first, and only then written.
    #[inline]
    pub fn fill(
        &mut self,
        sink: &mut impl Sink,
        spans: Option<&mut SpanKeeper>,
        process: u16,
        now: Now,
        rng: &mut impl CryptoRng,
    ) -> Result<(), Stall> {
        let wrapper = &mut self.wrapper;
        match &mut self.supply {
            Supply::Span(kind, ticker) => {
                let spans = spans.ok_or_else(no_span_keeper)?;
                let consecutive = self.spec.consecutive();
                let after = sink.after().and_then(|id| Some(self.spec.strips()?.unpack(id)));
                while sink.missing() > 0 {
                    let run = spans.take(ticker, sink.missing(), after, now)?;
                    match consecutive {
                        Some(snowflake) => sink.push_run(snowflake.pack(run.first), run.count),
                        None => kind.write(run.slots(), process, |core| sink.push(wrapper.parts(core))),
                    }
                }
            }
            Supply::Block(_) => self.fill_from_blocks(sink, now)?,
            Supply::Chance(chance) => {
                (0..sink.missing()).for_each(|_| chance.write(now.wall, rng, |core| sink.push(wrapper.parts(core))));
            }
            // None of its codes is ever at hand.
            Supply::Check(_) => return Err(Stall::Arriving(ClaimKeeper::unanswered())),
        }
        Ok(())
    }

    #[inline]
    fn fill_from_blocks(&mut self, sink: &mut impl Sink, now: Now) -> Result<(), Stall> {
        let (Kind::Block(kind), Supply::Block(keeper)) = (&self.spec.kind, &mut self.supply) else { return Ok(()) };
        // A denied code costs its value, so this may take several times.
        let mut tries = TryLimit::for_count(sink.missing());
        while sink.missing() > 0 {
            let count = match (sink.needed(), sink.missing()) {
                (needed, missing) if needed == missing => missing,
                (needed, missing) => keeper.buffered(now.wall).clamp(needed.max(1).into(), missing.into()) as u32,
            };
            tries.spend(count).map_err(Stall::Refused)?;
            let mut last = 0;
            keeper.take(count.into(), now, |lane, block| {
                last = block.last();
                let (coder, wrapper) = (self.coder.as_ref(), &mut self.wrapper);
                match &mut self.screen {
                    None if self.is_integer && block.stride == 1 => sink.push_run(block.first, block.count as u32),
                    Some(Screen::Codes(list)) => kind.write(lane, block.values(), coder, |core| {
                        let id = wrapper.wrap(core);
                        if !list.denies(id) {
                            sink.push([&[], id]);
                        }
                    }),
                    screen => {
                        let mut sieve = if let Some(Screen::Values(sieve)) = screen { Some(sieve) } else { None };
                        let values = block.values().filter(|value| sieve.as_mut().is_none_or(|it| it.passes(*value)));
                        kind.write(lane, values, coder, |core| sink.push(wrapper.parts(core)));
                    }
                }
            })?;
            if sink.missing() > 0 && kind.count().is_some() {
                keeper.drop_below(kind.past_gap(last));
            }
        }
        Ok(())
    }

    /// Whether `fill` could give one ID at `now`.
    pub fn check(&mut self, spans: Option<&SpanKeeper>, now: Now) -> Result<(), Stall> {
        match &mut self.supply {
            Supply::Span(_, ticker) => spans.ok_or_else(no_span_keeper)?.check(ticker, now),
            Supply::Block(keeper) => keeper.check(1, now).map(drop),
            Supply::Check(keeper) => keeper.check(),
            Supply::Chance(_) => Ok(()),
        }
    }

    pub fn decode(&self, id: &str) -> Result<Decoded, Refusal> {
        self.spec.decode(&self.name, id, self.coder.as_ref())
    }
}

fn no_span_keeper() -> Stall {
    Stall::Arriving(Code::NoLease.because("no machine ID is held yet; retry shortly"))
}
