//! The claim keeper's talk with the store: look, judge, and then claim for as long as the store stays as it was judged.

use std::time::Duration;

use rand::rngs::{SmallRng, StdRng};
use rand::{CryptoRng, SeedableRng};

use super::candidates::Candidates;
use super::queue::{Answers, Queue, Want};
use crate::id::code::Shape;
use crate::id::denylist::Denylist;
use crate::id::wrapping::{Wrapper, Wrapping};
use crate::pool::{CounterStore, Name};
use crate::record::{Address, Call, Claim, Claims, Counter, Frozen, Outcome, Record, Seen, StoreError, Version};
use crate::refusal::{Code, Refusal};
use crate::reserve::{Action, Backoff, CALL_TIMEOUT, Cause, Stall, Trouble};
use crate::time::{Now, Uptime};

const LONGEST_REST: Duration = Duration::from_millis(500);

pub struct ClaimKeeper {
    name: Name,
    shape: Shape,
    wrapper: Wrapper,
    queue: Queue,
    /// What the store has confirmed to this sidecar, and what the mark held. Both outlast any trouble.
    seen: Seen,
    marked: Seen,
    step: Step,
    /// Whether to call even though nobody waits.
    inspect: bool,
    has_worked: bool,
    /// While there is trouble, requests are refused at once.
    backoff: Backoff,
    jitter: SmallRng,
    /// Seeded by the first request, so that nobody can guess the codes.
    secret: Option<StdRng>,
}

enum Step {
    /// Not before this time.
    Look(Uptime),
    Claim(Counter, Version),
    Write(Counter, Version),
}

const LOOK_NOW: Step = Step::Look(Uptime(Duration::ZERO));

impl ClaimKeeper {
    pub fn new(name: &Name, shape: &Shape, wrapping: &Wrapping, seed: u64) -> Self {
        Self {
            name: name.clone(),
            shape: shape.clone(),
            wrapper: Wrapper::new(wrapping.clone()),
            queue: Queue::default(),
            seen: Seen::default(),
            marked: Seen::default(),
            step: LOOK_NOW,
            inspect: true,
            has_worked: false,
            backoff: Backoff::default(),
            jitter: SmallRng::seed_from_u64(seed),
            secret: None,
        }
    }

    pub fn ask(&mut self, wants: Vec<Want>, now: Now, rng: &mut impl CryptoRng) -> Result<Answers, Refusal> {
        if let Some(trouble) = self.trouble() {
            return Err(trouble.refusal.clone());
        }
        self.secret.get_or_insert_with(|| StdRng::from_rng(rng));
        Ok(self.queue.push(wants, now.uptime))
    }

    /// Whether a claim would work, as far as is known.
    pub fn check(&self) -> Result<(), Stall> {
        match self.trouble() {
            Some(trouble) => Err(Stall::Refused(trouble.refusal.clone())),
            None if self.has_worked => Ok(()),
            None => Err(Stall::Arriving(Self::unanswered())),
        }
    }

    pub fn unanswered() -> Refusal {
        Code::StoreUnavailable.because("Redis has not answered in time; retry shortly")
    }

    pub fn trouble(&self) -> Option<&Trouble> {
        self.backoff.trouble()
    }

    pub fn used_ratio(&self) -> f64 {
        self.seen.total as f64 / self.shape.codes() as f64
    }

    /// So that an idle sidecar, too, soon notices a loss or an outage.
    pub fn begin_round(&mut self) {
        self.inspect = true;
    }

    /// Every later reply must show at least this.
    pub fn hold_to(&mut self, marked: Seen) {
        self.marked.merge(marked);
    }

    pub fn refuse_all(&mut self, refusal: &Refusal) {
        self.queue.refuse(refusal);
    }

    pub fn poll(&mut self, denylist: Option<&Denylist>, now: Now) -> Action {
        // So that `apply` creates no new pool over these claims.
        if let Step::Claim(counter, version) = &self.step
            && !counter.used
            && !self.queue.is_idle()
        {
            self.step = Step::Write(Counter { used: true, ..counter.clone() }, version.clone());
        }
        let (address, used_ratio) = (self.address(), self.used_ratio());
        let call = match &self.step {
            Step::Look(at) if now.uptime < *at => return Action::Rest(Some(*at)),
            Step::Look(_) => Call::Claim(address, self.least()),
            Step::Write(counter, version) => {
                Call::Swap { address, expected: Some(version.clone()), record: Record::Counter(Some(counter.clone())) }
            }
            Step::Claim(_, version) => {
                let (shape, wrapper) = (&self.shape, &mut self.wrapper);
                let orders = self.secret.as_mut().map_or_else(Vec::new, |rng| {
                    self.queue.orders(&mut Candidates { shape, wrapper, denylist, used_ratio, rng }, now.uptime)
                });
                if orders.is_empty() && !self.inspect {
                    return Action::Rest(None);
                }
                Call::Claim(address, Claim { expected: Some(version.clone()), orders, ..self.least() })
            }
        };
        Action::Call(call, CALL_TIMEOUT)
    }

    pub fn handle(&mut self, mut outcome: Outcome, now: Now) {
        if let Step::Write(_, version) = &self.step {
            let address = self.address();
            outcome = outcome.map_err(|error| self.backoff.diagnose_swap(address, Some(version), error));
        }
        self.step = match outcome {
            Ok(mut reply) => match reply.claims.take() {
                Some(Claims { seen, codes: Some(codes), .. }) => return self.deliver(seen, codes),
                claims => self.judge(reply.counter(), claims, now),
            },
            Err(StoreError::Conflict) => LOOK_NOW,
            Err(error) => self.fail((&error).into(), Code::StoreUnavailable.because(error.to_string()), now),
        };
    }

    /// A claim with no orders, and with all that the store must have. A mend replaces what was known before it.
    fn least(&self) -> Claim {
        let mended = self.seen.mended.max(self.marked.mended);
        let known = [&self.seen, &self.marked].map(|seen| Some(seen).filter(|seen| seen.mended == mended));
        Claim {
            mended,
            total: known.iter().flatten().map(|seen| seen.total).max().unwrap_or(0),
            witnesses: known.map(|seen| seen?.newest.clone()),
            code_length: self.shape.length,
            ..Claim::default()
        }
    }

    fn judge(&mut self, found: Option<(Counter, Version)>, claims: Option<Claims>, now: Now) -> Step {
        let Some((counter, version)) = found.filter(|(counter, _)| counter.frozen.is_none()) else {
            let name = &self.name;
            let detail = format!(
                "Redis has lost codes that {name} claimed; restore them with `sideflake advance {name} --past-ids FILE`"
            );
            return self.fail(Cause::Frozen, Code::CounterFrozen.because(detail), now);
        };
        if let Some(Claims { seen, has_witnesses, .. }) = claims {
            let least = self.least();
            let lacks_codes = seen.total < least.total || !has_witnesses;
            if seen.mended < least.mended || seen.mended == least.mended && lacks_codes {
                return Step::Write(Counter { frozen: Some(Frozen::Lost), ..counter }, version);
            }
            // The total may count writes that no replica has.
            self.seen.merge(Seen { mended: seen.mended, ..Seen::default() });
        }
        Step::Claim(counter, version)
    }

    fn deliver(&mut self, seen: Seen, codes: Vec<String>) {
        self.seen.merge(seen);
        (self.inspect, self.has_worked) = (false, true);
        self.backoff.succeed();
        let percent = 100.0 * self.used_ratio();
        self.queue.settle(codes, |codes| match codes.is_empty() {
            true => Err(Code::Exhausted.because(format!(
                "too few free codes were found, with {percent:.1}% of them claimed; ask for fewer, or add a generator with longer codes"
            ))),
            false => {
                let mut ids = Vec::with_capacity(codes.len());
                codes.as_bytes().chunks(self.shape.length).for_each(|core| ids.extend(self.wrapper.wrap(core)));
                Ok(String::from_utf8(ids).expect("IDs are ASCII"))
            }
        });
    }

    fn fail(&mut self, cause: Cause, refusal: Refusal, now: Now) -> Step {
        self.queue.refuse(&refusal);
        self.backoff.fail(cause, refusal);
        self.inspect = true;
        Step::Look(now.uptime + self.backoff.wait(LONGEST_REST, &mut self.jitter))
    }

    fn address(&self) -> Address {
        Address::Counter(self.name.clone(), CounterStore::External)
    }
}
