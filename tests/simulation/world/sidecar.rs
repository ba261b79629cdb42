//! A sidecar: the production keepers, wired together as `src/issue` wires them, with a check on each ID.

use std::rc::Rc;

use sideflake::id::code::Coder;
use sideflake::id::grid::Slot;
use sideflake::pool::{Kind, Name};
use sideflake::record::{Lane, PoolRecord};
use sideflake::refusal::Code;
use sideflake::reserve::{BlockKeeper, Keeper, SpanKeeper, Stall, Ticker};
use sideflake::time::{Now, UnixMs};

use super::cluster::Cluster;
use super::ledger::{Id, Ledger};
use super::{Process, Task};

/// A block keeper's task is the index of its generator.
pub const SPAN_TASK: Task = Task::MAX;

pub struct Sidecar {
    process: Process,
    pub span: SpanKeeper,
    generators: Vec<Generator>,
    /// The end of the highest tick issued. It is counted here too, so as not to take the keeper's word for it.
    pub highest_used: UnixMs,
    pub is_stopping: bool,
}

struct Generator {
    name: Name,
    format: Format,
    source: Source,
}

enum Source {
    Span { ticker: Ticker, last: Option<Id> },
    Blocks(Box<BlockKeeper>),
}

impl Sidecar {
    pub fn new(process: Process, seed: u64) -> Self {
        let span = SpanKeeper::new(&process.to_string(), seed);
        Self { process, span, generators: Vec::new(), highest_used: UnixMs(0), is_stopping: false }
    }

    pub fn keeper(&mut self, task: Task) -> &mut dyn Keeper {
        if task == SPAN_TASK { &mut self.span } else { self.blocks(task).expect("only block keepers have tasks") }
    }

    pub fn task_of(&self, generator: &str) -> Option<Task> {
        self.generators.iter().position(|each| each.name.as_str() == generator)
    }

    pub fn blocks(&mut self, task: Task) -> Option<&mut BlockKeeper> {
        if let Source::Blocks(keeper) = &mut self.generators[task].source { Some(keeper) } else { None }
    }

    /// Takes in a newly read pool record, and names the tasks to wake.
    pub fn adopt(&mut self, record: &Rc<PoolRecord>, cluster: &Cluster, seed: u64, mut wake: impl FnMut(Task, bool)) {
        let known = self.generators.len();
        for (name, generator) in &record.pool.generators {
            if self.task_of(name.as_str()).is_none() {
                let source = match generator.kind.grid() {
                    Some(grid) => Source::Span { ticker: Ticker::new(grid), last: None },
                    None => Source::Blocks(BlockKeeper::new(name, record, seed).expect("a kind with blocks").into()),
                };
                self.generators.push(Generator {
                    name: name.clone(),
                    format: Format::new(name, record, cluster),
                    source,
                });
            }
        }
        for task in 0..self.generators.len() {
            if let Some(keeper) = self.blocks(task) {
                keeper.configure(record);
                wake(task, task >= known);
            }
        }
    }

    /// Adds what can be issued at `now`, until `ids` has `count`.
    pub fn fill(
        &mut self,
        task: Task,
        count: u32,
        now: Now,
        ids: &mut Vec<Id>,
        ledger: &mut Ledger,
    ) -> Result<(), Stall> {
        let Some(Generator { name, format, source }) = self.generators.get_mut(task) else {
            return Err(Stall::Arriving(Code::UnknownGenerator.because("it is not in the record as last read")));
        };
        let book = ledger.book(name);
        match source {
            Source::Span { ticker, last } => {
                while ids.len() < count as usize {
                    let run = self.span.take(ticker, count - ids.len() as u32, now)?;
                    let (start, end) = (ticker.grid().start(run.first.tick), ticker.grid().end(run.first.tick));
                    let is_inside = self.span.span().is_some_and(|span| {
                        span.machine == run.first.machine && span.floor < start && end <= span.ceiling
                    });
                    assert!(is_inside, "a tick outside the span: {start} to {end}, {:?}", self.span.span());
                    assert!(start <= now.wall, "an ID ahead of the clock: {start} at {}", now.wall);
                    self.highest_used = self.highest_used.max(end);
                    for id in run.slots().map(|slot| format.of_slot(slot)) {
                        book.enter(id, self.process);
                        assert!(*last < Some(id), "an ID that does not rise: {id:?} after {last:?}");
                        *last = Some(id);
                        ids.push(id);
                    }
                }
                Ok(())
            }
            Source::Blocks(keeper) => {
                if format.kind.calendar().is_some() {
                    self.span.check_clock(now)?;
                }
                keeper.take(count.into(), now, |lane, block| {
                    let highest = book.highest.entry(lane).or_default();
                    *highest = block.values().fold(*highest, u64::max);
                    format.of_values(lane, block.values(), |id| {
                        book.enter(id, self.process);
                        ids.push(id);
                    });
                })
            }
        }
    }
}

/// Writes a generator's IDs. Nothing is denied, since that only skips values.
pub struct Format {
    kind: Kind,
    coder: Option<Coder>,
}

impl Format {
    pub fn new(name: &Name, record: &PoolRecord, cluster: &Cluster) -> Self {
        let kind = record.pool.generators[name].kind.clone();
        let key = kind.needs_key().then(|| record.check_key(cluster.key()).expect("the record pins the stored key"));
        Self { coder: key.and_then(|key| kind.coder(&key, name.as_str())), kind }
    }

    fn of_slot(&self, slot: Slot) -> Id {
        let (Kind::Span(kind), mut id) = (&self.kind, Id::new(b"")) else { unreachable!() };
        // The worst case: every process drew the same two random bytes.
        kind.write([slot].into_iter(), 0, |text| id = Id::new(text));
        id
    }

    pub fn of_values(&self, lane: Lane, values: impl IntoIterator<Item = u64>, mut emit: impl FnMut(Id)) {
        let Kind::Block(kind) = &self.kind else { unreachable!() };
        kind.write(lane, values.into_iter(), self.coder.as_ref(), |text| emit(Id::new(text)));
    }
}
