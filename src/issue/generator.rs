//! One running generator: where its values come from, and how they are written.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use prometheus::IntCounter;
use tokio::sync::{Mutex, Notify};

use super::batch::Batch;
use super::claims::Claims;
use crate::id::chance::Chance;
use crate::id::code::Coder;
use crate::id::denylist::Denylist;
use crate::id::{Decoded, Malformed};
use crate::metrics::Metrics;
use crate::pool::{Kind, Name};
use crate::record::{Lane, PoolRecord};
use crate::refusal::{Code, Refusal, quoted};
use crate::reserve::{Block, BlockKeeper, Run, SpanKeeper, Stall, Ticker};
use crate::time::Now;

pub struct Generator {
    pub name: Name,
    pub kind: Kind,
    pub(super) kind_name: String,
    pub(super) source: Source,
    pub(super) issued: IntCounter,
    /// Tells this generator's task to look at its store.
    pub(super) wake: Notify,
    /// With the pool file's words that it was built from.
    denylist: RefCell<Option<(Vec<String>, Denylist)>>,
    /// For `code`: there once the key has been read. Until then, why it could not be.
    pub(super) coder: RefCell<Result<Coder, Option<Refusal>>>,
}

pub(super) enum Source {
    Span {
        ticker: RefCell<Ticker>,
        /// Large requests that must wait for ticks take turns, or all would be half done at their deadline.
        turn: Mutex<()>,
        process: u16,
    },
    Blocks(Box<RefCell<BlockKeeper>>),
    Chance(RefCell<Chance>),
    Claims(Claims),
}

impl Generator {
    pub(super) fn new(name: &Name, record: &Rc<PoolRecord>, metrics: &Metrics) -> Self {
        let spec = &record.pool.generators[name];
        let source = match &spec.kind {
            Kind::Span(kind) => {
                Source::Span { ticker: Ticker::new(kind.grid()).into(), turn: Mutex::new(()), process: rand::random() }
            }
            Kind::Block(_) => {
                Source::Blocks(Box::new(BlockKeeper::new(name, record, rand::random()).expect("it has blocks").into()))
            }
            Kind::Chance(kind) => Source::Chance(kind.start().into()),
            Kind::Check(_) => Source::Claims(Claims::default()),
        };
        metrics.start_generator(name.as_str(), spec.kind.blocks().is_some());
        Self {
            name: name.clone(),
            kind: spec.kind.clone(),
            kind_name: spec.kind_name().to_owned(),
            source,
            issued: metrics.ids_issued.with_label_values(&[name.as_str()]),
            wake: Notify::new(),
            denylist: RefCell::new(None),
            coder: RefCell::new(Err(None)),
        }
    }

    /// Takes in a newly read pool record, and has the task look at the counter.
    pub(super) fn configure(&self, record: &Rc<PoolRecord>) {
        let kind = record.pool.generators.get(&self.name).map(|generator| &generator.kind);
        if let Some((shape, deny)) = kind.and_then(Kind::shape_and_deny) {
            let mut denylist = self.denylist.borrow_mut();
            if denylist.as_ref().is_none_or(|(words, _)| words != deny) {
                *denylist = Some((deny.to_vec(), Denylist::new(shape, deny)));
            }
        }
        if let Source::Blocks(keeper) = &self.source {
            keeper.borrow_mut().configure(record);
        }
        self.wake.notify_one();
    }

    /// Adds what can be issued at `now`. `Ok` means that the batch is whole.
    #[inline]
    pub(super) fn fill(&self, batch: &mut Batch, span: &mut SpanKeeper, now: Now) -> Result<(), Stall> {
        match &self.source {
            Source::Span { ticker, process, .. } => {
                let mut ticker = ticker.borrow_mut();
                while batch.missing > 0 {
                    self.write_run(span.take(&mut ticker, batch.missing, now)?, *process, batch);
                }
            }
            Source::Blocks(keeper) => {
                self.check_prerequisites(span, now)?;
                let mut keeper = keeper.borrow_mut();
                let filled = self.fill_from_blocks(&mut keeper, batch, now);
                if keeper.is_due(now) {
                    self.wake.notify_one();
                }
                filled?;
            }
            Source::Chance(chance) => {
                self.check_prerequisites(span, now)?;
                let (mut chance, mut rng) = (chance.borrow_mut(), rand::rng());
                (0..batch.missing).for_each(|_| chance.write(now.wall, &mut rng, |id| batch.push(id)));
            }
            Source::Claims(_) => unreachable!("claims are made in Redis, not from memory"),
        }
        Ok(())
    }

    /// Whether one ID could be issued at `now`.
    pub(super) fn check(&self, span: &mut SpanKeeper, now: Now) -> Result<(), Stall> {
        self.check_prerequisites(span, now)?;
        match &self.source {
            Source::Span { ticker, .. } => span.check(&ticker.borrow(), now),
            Source::Blocks(keeper) => keeper.borrow_mut().check(1, now).map(drop),
            Source::Chance(_) => Ok(()),
            Source::Claims(claims) => claims.check(),
        }
    }

    #[inline]
    fn check_prerequisites(&self, span: &mut SpanKeeper, now: Now) -> Result<(), Stall> {
        self.check_key()?;
        if self.kind.bears_time() { span.check_clock(now) } else { Ok(()) }
    }

    pub(super) fn check_key(&self) -> Result<(), Stall> {
        match &*self.coder.borrow() {
            Err(Some(trouble)) => Err(Stall::Refused(trouble.clone())),
            Err(None) if self.kind.needs_key() => {
                Err(Stall::Arriving(Code::StoreUnavailable.because("the pool's key has not arrived; retry shortly")))
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn write_run(&self, run: Run, process: u16, batch: &mut Batch) {
        if let Kind::Span(kind) = &self.kind {
            kind.write(run.slots(), process, |id| batch.push(id));
        }
    }

    /// A denied code costs its value, so this may take several times.
    fn fill_from_blocks(&self, keeper: &mut BlockKeeper, batch: &mut Batch, now: Now) -> Result<(), Stall> {
        let patience = Patience::for_count(batch.missing);
        while batch.missing > 0 {
            patience.spend(batch.missing).map_err(Stall::Refused)?;
            keeper.take(batch.missing.into(), now, |lane, block| self.write_block(lane, block, batch))?;
        }
        Ok(())
    }

    #[inline]
    fn write_block(&self, lane: Lane, block: Block, batch: &mut Batch) {
        let denylist = self.denylist.borrow();
        if let Kind::Block(kind) = &self.kind {
            kind.write(lane, block.values(), self.coder.borrow().as_ref().ok(), |id| {
                if !denylist.as_ref().is_some_and(|(_, denylist)| denylist.denies(id)) {
                    batch.push(id);
                }
            });
        }
    }

    pub(super) fn denies(&self, code: &str) -> bool {
        self.denylist.borrow().as_ref().is_some_and(|(_, denylist)| denylist.denies(code.as_bytes()))
    }

    pub(super) fn decode(&self, id: &str) -> Result<Decoded, Refusal> {
        let decoded = self.kind.decode(id, self.coder.borrow().as_ref().ok());
        let checked = decoded.and_then(|decoded| match (self.kind.shape_and_deny(), self.kind.blocks()) {
            (_, Some(blocks)) if decoded.counter < Some(blocks.start) => {
                Err(Malformed(format!("its counter is below the start, {}", blocks.start)))
            }
            // The pool file's words may have come after the code was issued. The built-in ones cannot.
            (Some((shape, _)), _)
                if self.denies(&shape.alphabet.normalise(id))
                    && Denylist::is_built_in(&shape.alphabet.normalise(id)) =>
            {
                Err(Malformed("it spells a denied word".into()))
            }
            _ => Ok(decoded),
        });
        checked.map_err(|problem| {
            Code::BadRequest.because(format!("{} is not an ID of {}: {problem}", quoted(id), self.name))
        })
    }
}

/// Bounds the codes that one request may try, in case the denylist leaves hardly any.
pub(super) struct Patience(Cell<u32>);

impl Patience {
    pub fn for_count(count: u32) -> Self {
        Self(Cell::new(10_000 + 50 * count))
    }

    pub fn spend(&self, tries: u32) -> Result<(), Refusal> {
        let refusal = || Code::Exhausted.because("nearly every code is denied; remove short words from `deny`");
        self.0.set(self.0.get().checked_sub(tries).ok_or_else(refusal)?);
        Ok(())
    }
}
