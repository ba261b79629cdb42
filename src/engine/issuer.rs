//! One running generator: where its values come from, and how they are written.

use std::rc::Rc;

use rand::CryptoRng;

use super::key_loader::KeyLoader;
use crate::id::chance::Chance;
use crate::id::code::{Coder, Shape};
use crate::id::denylist::Denylist;
use crate::id::{Decoded, Malformed};
use crate::pool::{BlockKind, GeneratorSpec, Kind, Name, SpanKind};
use crate::record::PoolRecord;
use crate::refusal::{Code, Refusal, quoted};
use crate::reserve::{BlockKeeper, SpanKeeper, Stall, Ticker};
use crate::time::Now;

/// Takes the IDs of one request.
pub trait Sink {
    /// How many more it needs.
    fn missing(&self) -> u32;
    fn push(&mut self, id: &[u8]);
}

pub struct Issuer {
    pub name: Name,
    pub spec: GeneratorSpec,
    pub supply: Supply,
    /// Whether its supply is kept ready: the pod has named it, has named none, or has asked for it.
    pub is_active: bool,
    denylist: Option<Denylist>,
    /// For kinds that need the key, from their first use after it has arrived.
    coder: Option<Coder>,
}

pub enum Supply {
    Span(SpanKind, Ticker),
    Block(BlockKind, Box<BlockKeeper>),
    Chance(Chance),
    /// The driver registers each code in Redis.
    Check,
}

impl Issuer {
    pub fn new(name: &Name, record: &Rc<PoolRecord>, seed: u64) -> Self {
        let spec = &record.pool.generators[name];
        let supply = match &spec.kind {
            Kind::Span(kind) => Supply::Span(*kind, Ticker::new(kind.grid())),
            Kind::Block(kind) => Supply::Block(kind.clone(), BlockKeeper::new(name, kind, record, seed).into()),
            Kind::Chance(kind) => Supply::Chance(kind.start()),
            Kind::Check(_) => Supply::Check,
        };
        Self {
            name: name.clone(),
            spec: spec.clone(),
            supply,
            is_active: false,
            denylist: denylist_of(&spec.kind),
            coder: None,
        }
    }

    /// Takes in a newly read pool record.
    pub fn configure(&mut self, record: &Rc<PoolRecord>, now: Now) {
        if let Some(spec) = record.pool.generators.get(&self.name).filter(|spec| spec.kind != self.spec.kind) {
            (self.spec, self.denylist) = (spec.clone(), denylist_of(&spec.kind));
        }
        if let Some(keeper) = self.blocks() {
            keeper.configure(record, now);
        }
    }

    #[inline]
    pub fn blocks(&mut self) -> Option<&mut BlockKeeper> {
        if let Supply::Block(_, keeper) = &mut self.supply { Some(keeper) } else { None }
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
        match &mut self.supply {
            Supply::Span(kind, ticker) => {
                let spans = spans.ok_or_else(no_span_keeper)?;
                while sink.missing() > 0 {
                    let run = spans.take(ticker, sink.missing(), now)?;
                    kind.write(run.slots(), process, |id| sink.push(id));
                }
            }
            Supply::Block(kind, keeper) => {
                // A denied code costs its value, so this may take several times.
                let mut tries = TryLimit::for_count(sink.missing());
                while sink.missing() > 0 {
                    tries.spend(sink.missing()).map_err(Stall::Refused)?;
                    keeper.take(sink.missing().into(), now, |lane, block| {
                        kind.write(lane, block.values(), self.coder.as_ref(), |id| {
                            if !self.denylist.as_ref().is_some_and(|denylist| denylist.denies(id)) {
                                sink.push(id);
                            }
                        });
                    })?;
                }
            }
            Supply::Chance(chance) => (0..sink.missing()).for_each(|_| chance.write(now.wall, rng, |id| sink.push(id))),
            Supply::Check => unreachable!("its codes come from Redis, not from memory"),
        }
        Ok(())
    }

    /// Whether `fill` could give one ID at `now`.
    pub fn check(&mut self, spans: Option<&SpanKeeper>, now: Now) -> Result<(), Stall> {
        match &mut self.supply {
            Supply::Span(_, ticker) => spans.ok_or_else(no_span_keeper)?.check(ticker, now),
            Supply::Block(_, keeper) => keeper.check(1, now).map(drop),
            Supply::Chance(_) | Supply::Check => Ok(()),
        }
    }

    pub fn denies(&self, code: &str) -> bool {
        self.denylist.as_ref().is_some_and(|denylist| denylist.denies(code.as_bytes()))
    }

    pub fn decode(&self, id: &str) -> Result<Decoded, Refusal> {
        let kind = &self.spec.kind;
        // The pool file's words may have come after the code was issued. The built-in ones cannot.
        let is_denied = |((shape, _), denylist): ((&Shape, _), &Denylist)| {
            denylist.denies_built_in(shape.alphabet.normalise(id).as_bytes())
        };
        let checked = kind.decode(id, self.coder.as_ref()).and_then(|decoded| match kind.blocks() {
            Some(blocks) if decoded.counter < Some(blocks.start) => {
                Err(Malformed(format!("its counter is below the start, {}", blocks.start)))
            }
            _ if kind.shape_and_deny().zip(self.denylist.as_ref()).is_some_and(is_denied) => {
                Err(Malformed("it spells a denied word".into()))
            }
            _ => Ok(decoded),
        });
        checked.map_err(|problem| {
            Code::BadRequest.because(format!("{} is not an ID of {}: {problem}", quoted(id), self.name))
        })
    }
}

fn denylist_of(kind: &Kind) -> Option<Denylist> {
    kind.shape_and_deny().map(|(shape, deny)| Denylist::new(shape, deny))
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
