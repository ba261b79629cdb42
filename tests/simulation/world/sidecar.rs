//! A sidecar: the production engine, with a check on each ID that takes nothing but the ID's text on trust.

use std::collections::BTreeMap;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::StdRng;
use sideflake::engine::{Engine, GeneratorIndex, Setup, Sink, Strip, Task};
use sideflake::id::code::Coder;
use sideflake::id::grid::MachineId;
use sideflake::id::wrapping::Wrapper;
use sideflake::pool::{GeneratorSpec, Kind, Name};
use sideflake::record::{Lane, PoolRecord};
use sideflake::reserve::Stall;
use sideflake::time::{Now, UnixMs};

use super::cluster::Cluster;
use super::ledger::{Id, Ledger};
use super::{CallNumber, Composing, Process};

pub struct Sidecar {
    process: Process,
    pub engine: Engine,
    rng: StdRng,
    /// The task behind each of its calls.
    pub(super) calls: BTreeMap<CallNumber, Task>,
    last_ids: BTreeMap<GeneratorIndex, Id>,
    pub used: Used,
}

#[derive(Clone, Copy, Default)]
pub struct Used {
    /// The end of the highest tick issued, or given in a strip.
    pub end: UnixMs,
    /// The same, with each strip counted at the time that the clock showed.
    pub by_clock: UnixMs,
}

/// The IDs of one request.
pub struct Asked {
    pub count: u32,
    /// Fewer than `count` for `TAKE`.
    pub needed: u32,
    pub after: Option<u64>,
    pub ids: Vec<Id>,
}

impl Asked {
    pub fn exactly(count: u32) -> Self {
        Self { count, needed: count, after: None, ids: Vec::new() }
    }
}

impl Sink for Asked {
    fn missing(&self) -> u32 {
        self.count - self.ids.len() as u32
    }

    fn needed(&self) -> u32 {
        self.needed.saturating_sub(self.ids.len() as u32)
    }

    fn after(&self) -> Option<u64> {
        self.after
    }

    fn push(&mut self, id: [&[u8]; 2]) {
        self.ids.push(Id::new(&id.concat()));
    }

    fn push_run(&mut self, first: u64, count: u32) {
        (first..first + u64::from(count)).for_each(|id| self.push([&[], id.to_string().as_bytes()]));
    }
}

impl Sidecar {
    pub fn new(process: Process, wanted: Option<&[&str]>, seed: u64) -> Self {
        let wanted = wanted.map(|names| names.iter().map(|name| name.parse().unwrap()).collect());
        // The worst case: every process drew the same two random bytes.
        let setup = Setup {
            pool: "default".parse().unwrap(),
            store: "the simulation".into(),
            holder: process.to_string(),
            wanted,
            has_pulse: true,
            process: 0,
            seed,
        };
        Self {
            process,
            engine: Engine::new(setup),
            rng: StdRng::seed_from_u64(seed),
            calls: BTreeMap::new(),
            last_ids: BTreeMap::new(),
            used: Used::default(),
        }
    }

    /// Adds what can be issued at `now`.
    pub fn fill(
        &mut self,
        generator: GeneratorIndex,
        request: &mut Asked,
        now: Now,
        ledger: &mut Ledger,
    ) -> Result<(), Stall> {
        let known = request.ids.len();
        let filled = self.engine.fill(generator, request, now, &mut self.rng);
        let (name, spec) = self.engine.generator(generator);
        let (book, grid) = (ledger.book(name), spec.kind.grid());
        for &id in &request.ids[known..] {
            book.enter(id, self.process);
            let decoded = self.engine.decode(generator, id.text()).expect("an issued ID decodes");
            if let Some(value) = decoded.counter {
                let highest = book.highest.entry(decoded.day).or_default();
                *highest = value.max(*highest);
            }
            if let Some((grid, start)) = grid.zip(decoded.time) {
                let end = grid.end(grid.tick_at(start));
                self.note_use(decoded.machine_id, start, end);
                self.used.by_clock = self.used.by_clock.max(end);
                assert!(start <= now.wall, "an ID ahead of the clock: {start} at {}", now.wall);
                let last = self.last_ids.insert(generator, id);
                assert!(last < Some(id), "an ID that does not rise: {id:?} after {last:?}");
                assert!(request.after.is_none_or(|after| after < id.number()), "an ID that does not rise: {id:?}");
            }
        }
        filled
    }

    pub fn strip(
        &mut self,
        generator: GeneratorIndex,
        from: UnixMs,
        age: Duration,
        now: Now,
        ledger: &mut Ledger,
    ) -> Option<Strip> {
        let strip = self.engine.strip(generator, from, age, now)?;
        ledger.book(self.engine.generator(generator).0).enter_strip(strip, self.process);
        for at in [0, strip.ticks - 1] {
            let (ids, start) = (strip.ids_in(at as u64), UnixMs(strip.start.0 + at * strip.tick_ms));
            for id in [ids.start, ids.end - 1] {
                let decoded = self.engine.decode(generator, &id.to_string()).expect("a composed ID decodes");
                assert_eq!(decoded.time, Some(start), "an ID with another time than the clock's: {id}");
                self.note_use(decoded.machine_id, start, UnixMs(start.0 + strip.tick_ms - 1));
            }
        }
        self.used.by_clock = self.used.by_clock.max(now.wall);
        Some(strip)
    }

    fn note_use(&mut self, machine: Option<MachineId>, start: UnixMs, end: UnixMs) {
        let span = self.engine.span();
        let is_inside =
            span.is_some_and(|span| Some(span.machine) == machine && span.floor < start && end <= span.ceiling);
        assert!(is_inside, "a tick outside the span: {start} to {end}, {span:?}");
        self.used.end = self.used.end.max(end);
    }
}

/// Writes counter values as IDs, for an operator's list.
pub struct Format {
    spec: GeneratorSpec,
    coder: Option<Coder>,
}

impl Format {
    pub fn new(name: &Name, record: &PoolRecord, cluster: &Cluster) -> Self {
        let spec = record.pool.generators[name].clone();
        let kind = &spec.kind;
        let key = kind.needs_key().then(|| record.check_key(cluster.key()).expect("the record pins the stored key"));
        Self { coder: key.and_then(|key| kind.coder(&key, name.as_str())), spec }
    }

    pub fn of_values(&self, lane: Lane, values: impl IntoIterator<Item = u64>, mut emit: impl FnMut(Id)) {
        let Kind::Block(kind) = &self.spec.kind else { unreachable!() };
        let mut wrapper = Wrapper::new(self.spec.wrapping.clone());
        kind.write(lane, values.into_iter(), self.coder.as_ref(), |core| emit(Id::new(wrapper.wrap(core))));
    }
}
