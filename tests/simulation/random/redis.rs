//! One run of a pool whose generators live in Redis. Their spaces are tiny, so that a forgotten ID soon comes up again.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};
use sideflake::pool::{Name, PoolFile};
use sideflake::record::{Address, Mark, Record};
use sideflake::refusal::Code;
use sideflake::reserve::Want;

use super::schedule::pool_file;
use crate::world::{Claiming, Fate, Id, Keys, Millis, Order, Process, Replica, SECOND, World};

const STEPS: usize = 30;
const ROUND: Millis = SECOND;

/// The first two are unique by check.
static GENERATORS: LazyLock<Vec<(String, Value)>> = LazyLock::new(|| {
    let text = "
        a-link:  {kind: random, alphabet: QVWZ, length: 4, prefix: L-}
        a-page:  {kind: hash, alphabet: QVWZ, length: 4}
        b-code:  {kind: code, length: 5, block: 4, store: redis}
        b-order: {kind: dated, block: 3, store: redis}
        b-row:   {kind: counter, block: 3, store: redis}";
    PoolFile::parse(text).unwrap().0.into_iter().collect()
});

type Fault = fn(&mut Run) -> Option<()>;

/// None of these may freeze a generator.
pub const MISHAPS: [(&str, Fault); 13] = [
    ("Redis: restart", |run| {
        run.world.redis.down_until = run.world.now + run.world.pick(&[0, ROUND]);
        run.world.redis.restart();
        Some(())
    }),
    ("Redis: a replica attaches", |run| {
        let replicas = &mut run.world.redis.primary.replicas;
        (replicas.len() < 2).then(|| replicas.push(Replica::InStep))
    }),
    ("Redis: a replica leaves", |run| run.world.redis.primary.replicas.pop().map(drop)),
    ("Redis: a replica lags", |run| run.lag().map(drop)),
    ("Redis: the replicas catch up", |run| {
        run.world.redis.catch_up();
        Some(())
    }),
    ("Redis: failover", |run| {
        let replica = run.any_replica()?;
        run.fail_over(replica);
        Some(())
    }),
    ("Redis: failover that loses unconfirmed writes", |run| {
        let replica = run.lag()?;
        run.ask_everyone();
        run.pass(ROUND / 4);
        run.fail_over(replica);
        Some(())
    }),
    ("Redis: INFO is hidden, or shown again", |run| {
        run.world.redis.is_hidden ^= true;
        Some(())
    }),
    ("Redis: apply", |run| {
        (!run.is_unguarded).then(|| _ = run.command(Order::CheckedApply { file: run.file.clone(), is_durable: false }))
    }),
    ("Redis: a mark is deleted or replaced", |run| {
        run.spoil_mark();
        Some(())
    }),
    ("Redis: the pool's store is away", |run| {
        run.world.network.down_until = run.world.now + run.world.pick(&[ROUND, 3 * ROUND]);
        Some(())
    }),
    ("Redis: a sidecar is replaced", |run| {
        let old = run.sidecars.remove(0);
        if run.world.rng.random() {
            run.world.kill(old)
        } else {
            run.world.terminate(old, 1500)
        }
        run.sidecars.push(run.world.start_sidecar(0, 0));
        Some(())
    }),
    ("Redis: a sidecar pauses", |run| {
        let sidecar = run.world.pick(&run.sidecars);
        run.world[sidecar].paused_until = run.world.now + run.world.pick(&[ROUND / 10, 4 * ROUND]);
        Some(())
    }),
];

pub const LOSSES: [(&str, Fault); 4] = [
    ("Redis: restore", |run| run.lose(|run| run.world.redis.restore(&run.backup))),
    ("Redis: flush", |run| run.lose(|run| run.world.redis.primary.keys.clear())),
    ("Redis: restore, and a mark is lost", |run| {
        run.lose(|run| {
            run.world.redis.restore(&run.backup);
            run.spoil_mark();
        })
    }),
    ("Redis: mend", |run| run.needs_mending.then(|| run.mend())),
];

pub struct Run {
    world: World,
    file: PoolFile,
    generators: [&'static str; 2],
    sidecars: Vec<Process>,
    waiting: Vec<Claiming>,
    /// The app's tables.
    issued: BTreeMap<Name, Vec<Id>>,
    contents: u8,
    backup: Keys,
    needs_mending: bool,
    /// A mark is gone while a loss is not mended. The operator then mends before the next `apply`, as the refusal says.
    is_unguarded: bool,
}

/// Panics if a check fails.
pub fn run(mut world: World) -> World {
    let chosen = [0..2, 2..GENERATORS.len()].map(|range| &GENERATORS[world.rng.random_range(range)]);
    let generators = Value::Object(chosen.into_iter().cloned().collect());
    let file =
        pool_file(json!({"machine_ids": 0, "lease_duration": "10s", "restores": "ignore", "generators": generators}));
    world.redis.primary.replicas = (0..world.pick(&[0, 1, 1, 2])).map(|_| Replica::InStep).collect();
    let mut run = Run {
        world,
        file,
        generators: chosen.map(|(name, _)| name.as_str()),
        sidecars: Vec::new(),
        waiting: Vec::new(),
        issued: BTreeMap::new(),
        contents: 0,
        backup: Keys::new(),
        needs_mending: false,
        is_unguarded: false,
    };
    run.apply();
    run.start_sidecars();
    let world = &mut run.world;
    (world.network.loss, world.network.latency) = (world.pick(&[0.0, 0.05, 0.2]), world.pick(&[3, 30]));
    let mut faults: Vec<_> = MISHAPS.iter().filter(|_| world.rng.random_bool(0.4)).collect();
    faults.extend(LOSSES.iter().filter(|_| world.rng.random_bool(0.5)));
    for step in 0..STEPS {
        if step == 0 || run.world.rng.random_bool(0.1) {
            run.backup = run.world.redis.primary.keys.clone();
        }
        let time = run.world.pick(&[5, 50, ROUND / 2]);
        run.pass(time);
        run.ask_everyone();
        if let Some((name, fault)) = faults.choose(&mut run.world.rng).filter(|_| step % 2 == 1)
            && fault(&mut run).is_some()
        {
            run.world.tally.fault(name);
            run.world.note(|| format!("that was the fault: {name}"));
        }
    }
    run.demand_progress();
    run.world
}

impl Run {
    fn start_sidecars(&mut self) {
        self.sidecars = (0..self.world.rng.random_range(2..=3)).map(|_| self.world.start_sidecar(0, 0)).collect();
    }

    fn command(&mut self, order: Order) -> bool {
        let command = self.world.start_command(0, order);
        self.world[command].link.fate = Some(Fate::Answered);
        self.world.finish(command).is_ok()
    }

    fn apply(&mut self) {
        assert!(
            self.command(Order::CheckedApply { file: self.file.clone(), is_durable: false }),
            "a stall: apply fails"
        );
    }

    fn pass(&mut self, time: Millis) {
        self.world.run(time);
        for mut request in std::mem::take(&mut self.waiting) {
            match self.world.end_claim(&mut request) {
                Some(answer) => _ = self.keep(request.generator.as_str(), answer),
                None => self.waiting.push(request),
            }
        }
    }

    fn keep(&mut self, generator: &str, answer: Result<Vec<Id>, Code>) -> Result<(), Code> {
        let has_lost = self.needs_mending || self.world.redis.was_deposed_frozen;
        assert!(has_lost || answer != Err(Code::CounterFrozen), "a freeze with no loss: {generator}");
        answer.map(|ids| self.issued.entry(generator.parse().unwrap()).or_default().extend(ids))
    }

    fn want(&mut self, is_new: bool) -> Want {
        if self.generators[0] == "a-link" {
            return Want::Random(self.world.pick(&[1, 1, 2]));
        }
        self.contents = self.contents.wrapping_add(is_new.into());
        Want::Content([if is_new { self.contents } else { self.world.rng.random_range(0..=self.contents) }; 32])
    }

    fn ask_everyone(&mut self) {
        let [claimed, counted] = self.generators;
        for sidecar in self.sidecars.clone() {
            if self.world[sidecar].paused_until > self.world.now {
                continue;
            }
            let answer = if self.world.rng.random_bool(0.6) {
                let is_new = self.world.rng.random_bool(0.7);
                let want = self.want(is_new);
                let request = self.world.begin_claim(sidecar, claimed, want);
                (claimed, request.map(|request| self.waiting.push(request)).map(|()| Vec::new()))
            } else {
                let (count, wait) = (self.world.pick(&[1, 2, 5]), self.world.pick(&[0, 100]));
                (counted, self.world.ask_within(sidecar, counted, count, wait))
            };
            _ = self.keep(answer.0, answer.1);
        }
    }

    /// Asks each generator for what takes a write.
    fn ask_for_more(&mut self, sidecar: Process) -> Result<(), Code> {
        let [claimed, counted] = self.generators;
        let want = self.want(true);
        let answer = self.world.claim(sidecar, claimed, want);
        self.keep(claimed, answer)?;
        // Last, since each such request makes the next block larger.
        let answer = self.world.use_up(sidecar, counted, 1);
        self.keep(counted, answer)
    }

    fn any_replica(&mut self) -> Option<usize> {
        let count = self.world.redis.primary.replicas.len();
        (count > 0).then(|| self.world.rng.random_range(0..count))
    }

    fn lag(&mut self) -> Option<usize> {
        let replica = self.any_replica()?;
        let primary = &mut self.world.redis.primary;
        if let Replica::InStep = primary.replicas[replica] {
            primary.replicas[replica] = Replica::Lagging(primary.keys.clone());
        }
        Some(replica)
    }

    fn fail_over(&mut self, replica: usize) {
        let stragglers = self.sidecars.iter().copied().filter(|_| self.world.rng.random()).collect();
        self.world.redis.fail_over(replica, stragglers);
    }

    fn spoil_mark(&mut self) {
        let address = Address::Mark(self.world.pick(&self.generators).parse().unwrap());
        match self.world.rng.random() {
            true => drop(self.world.clusters[0].delete(&address)),
            false => self.world.clusters[0].put_foreign(&address, Record::Mark(Mark::default())),
        }
        self.is_unguarded |= self.needs_mending;
    }

    /// The assumption is that a mark has one of the lost writes. So a sidecar writes, and has the time to note that.
    fn lose(&mut self, loss: fn(&mut Self)) -> Option<()> {
        if self.needs_mending {
            return None;
        }
        self.mend_servers();
        let last = self.world.start_sidecar(0, 0);
        self.world[last].link.fate = Some(Fate::Answered);
        self.pass(ROUND / 4);
        let has_written = self.ask_for_more(last).is_ok();
        if self.world.rng.random() {
            self.world.terminate(last, 1500)
        } else {
            self.pass(ROUND)
        }
        self.pass(ROUND / 2);
        self.world.kill(last);
        // What the others have seen would show the loss too.
        if self.world.rng.random() {
            self.world.stop_all_sidecars(0);
            self.start_sidecars();
        }
        has_written.then(|| {
            self.needs_mending = true;
            self.world.tally.outcomes.insert("schedule with a disaster", 1);
            loss(self);
        })
    }

    fn mend_servers(&mut self) {
        let redis = &mut self.world.redis;
        (redis.deposed, redis.is_hidden, redis.down_until, self.world.network.down_until) = (None, false, 0, 0);
        redis.catch_up();
    }

    fn mend(&mut self) {
        self.world.stop_all_sidecars(0);
        self.pass(0);
        self.waiting.clear();
        self.mend_servers();
        self.apply();
        for name in self.generators.map(|name| name.parse::<Name>().unwrap()) {
            let ids = self.issued.get(&name).cloned().unwrap_or_default();
            // A stopped sidecar's freeze may land meanwhile, and the command then says to run it again.
            let order = Order::AdvancePast(name, ids);
            assert!(self.command(order.clone()) || self.command(order), "a stall: advance fails");
        }
        (self.needs_mending, self.is_unguarded) = (false, false);
        self.world.tally.outcome("Redis mended");
        self.start_sidecars();
    }

    fn demand_progress(&mut self) {
        self.world.note(|| "the faults end".into());
        self.world.network.loss = 0.0;
        self.mend_servers();
        if self.needs_mending {
            self.mend()
        } else {
            self.apply()
        }
        let deadline = self.world.now + 20 * SECOND;
        for sidecar in self.sidecars.clone() {
            while let Err(code) = self.ask_for_more(sidecar) {
                assert!(self.world.now < deadline, "a stall: {sidecar} still answers {}", code.as_str());
                self.pass(ROUND / 2);
            }
        }
    }
}
