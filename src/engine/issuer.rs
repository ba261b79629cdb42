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
use crate::pool::{GeneratorSpec, Kind, Name, SpanKind};
use crate::record::PoolRecord;
use crate::refusal::{Code, Refusal};
use crate::reserve::{BlockKeeper, SpanKeeper, Stall, Ticker};
use crate::time::Now;

pub struct Issuer {
    pub name: Name,
    pub spec: GeneratorSpec,
    pub supply: Supply,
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
    /// The driver registers each code in Redis.
    Check,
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
            Kind::Check(_) => Supply::Check,
        };
        Self {
            name: name.clone(),
            spec: spec.clone(),
            supply,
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
                let consecutive = kind.integers().filter(|snowflake| self.is_integer && !snowflake.layout.machine_last);
                while sink.missing() > 0 {
                    let run = spans.take(ticker, sink.missing(), now)?;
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
            Supply::Check => unreachable!("its codes come from Redis, not from memory"),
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
            Supply::Chance(_) | Supply::Check => Ok(()),
        }
    }

    pub fn denies(&mut self, core: &str) -> bool {
        matches!(&self.screen, Some(Screen::Codes(list)) if list.denies(self.wrapper.wrap(core.as_bytes())))
    }

    pub fn decode(&self, id: &str) -> Result<Decoded, Refusal> {
        self.spec.decode(&self.name, id, self.coder.as_ref())
    }
}

fn no_span_keeper() -> Stall {
    Stall::Arriving(Code::NoLease.because("no machine ID is held yet; retry shortly"))
}

/// Bounds the codes that one request may try, in case the denylist leaves hardly any.
pub struct TryLimit(u32);

impl TryLimit {
    pub fn for_count(count: u32) -> Self {
        Self(10_000 + 50 * count)
    }

    pub fn spend(&mut self, tries: u32) -> Result<(), Refusal> {
        let refusal = || Code::Exhausted.because("nearly every code is denied; remove short words from `deny`");
        self.0 = self.0.checked_sub(tries).ok_or_else(refusal)?;
        Ok(())
    }
}
