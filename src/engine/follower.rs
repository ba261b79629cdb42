//! Follows the pool record: reads it each round, or sooner when asked, and notices when it is another pool's.

use std::rc::Rc;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::SmallRng;

use crate::record::{Address, Call, Outcome, PoolRecord, Record};
use crate::refusal::Code;
use crate::reserve::{Action, Backoff, CALL_TIMEOUT, Cause, RecordReading, Stall, StoreClock, Trouble};
use crate::time::{Now, UnixMs, Uptime};

const LONGEST_WAIT_FOR_A_FIRST_RECORD: Duration = Duration::from_secs(2);

/// Stands for a reading that begins after the ticket was given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

pub struct Follower {
    /// The pool and its store, in words.
    place: String,
    record: Option<Rc<PoolRecord>>,
    /// The first record, with every generator that any later one had.
    known: Option<PoolRecord>,
    is_replaced: bool,
    /// It outlasts other troubles, until a record is read that is no copy.
    copy: Option<Trouble>,
    /// The last doubt that was known when the reading in flight began, and when the one of `record` did.
    doubt_at_call: Option<UnixMs>,
    doubt_at_record: Option<UnixMs>,
    begun: Ticket,
    answered: Ticket,
    due: Uptime,
    timeout: Duration,
    backoff: Backoff,
    rng: SmallRng,
}

impl Follower {
    pub fn new(place: String, seed: u64) -> Self {
        Self {
            place,
            record: None,
            known: None,
            is_replaced: false,
            copy: None,
            doubt_at_call: None,
            doubt_at_record: None,
            begun: Ticket(0),
            answered: Ticket(0),
            due: Uptime::default(),
            timeout: CALL_TIMEOUT,
            backoff: Backoff::default(),
            rng: SmallRng::seed_from_u64(seed),
        }
    }

    /// The last one that could be used.
    #[inline]
    pub fn record(&self) -> Option<&Rc<PoolRecord>> {
        self.record.as_ref()
    }

    pub fn require_record(&self) -> Result<&Rc<PoolRecord>, Stall> {
        self.record.as_ref().ok_or_else(|| self.backoff.stall("the pool record"))
    }

    pub fn trouble(&self) -> Option<&Trouble> {
        self.backoff.trouble()
    }

    /// Why nothing may be claimed or reserved, if the record is a copy.
    pub fn copy(&self) -> Option<&Trouble> {
        self.copy.as_ref()
    }

    /// Whether the record may be from before the restore that this doubt stands for.
    pub fn predates(&self, doubt: Option<UnixMs>) -> bool {
        doubt.is_some() && doubt != self.doubt_at_record
    }

    pub fn is_replaced(&self) -> bool {
        self.is_replaced
    }

    /// Asks for a reading at once, which may take up to `timeout`.
    pub fn ask(&mut self, timeout: Duration) -> Ticket {
        self.due = Uptime::default();
        self.timeout = self.timeout.min(timeout);
        Ticket(self.begun.0 + 1)
    }

    pub fn has_answered(&self, ticket: Ticket) -> bool {
        self.answered >= ticket
    }

    pub fn poll(&mut self, doubt: Option<UnixMs>, now: Now) -> Action {
        if now.uptime < self.due {
            return Action::Rest(Some(self.due));
        }
        (self.begun, self.due, self.doubt_at_call) = (Ticket(self.begun.0 + 1), Uptime::NEVER, doubt);
        Action::Call(Call::Read(Address::Pool), std::mem::replace(&mut self.timeout, CALL_TIMEOUT))
    }

    pub fn handle(&mut self, outcome: Outcome, sent: Now, now: Now) -> RecordReading {
        self.answered = self.begun;
        let reading = self.judge(outcome, sent, now);
        match &reading {
            RecordReading::Found(record, ..) => {
                (self.record, self.copy, self.doubt_at_record) = (Some(Rc::clone(record)), None, self.doubt_at_call);
                self.backoff.succeed();
            }
            RecordReading::Lacking(cause, detail) => self.backoff.fail(*cause, Code::StoreUnavailable.because(detail)),
            RecordReading::Unanswered(detail) => {
                self.backoff.fail(Cause::Unavailable, Code::StoreUnavailable.because(detail));
            }
        }
        if let Some(trouble) = self.backoff.trouble().filter(|trouble| trouble.cause == Cause::Copy) {
            self.copy = Some(trouble.clone());
        }
        // The span keeper asks a little more often than this, so a sidecar with a machine ID reads once for both.
        let wait = match &self.record {
            Some(record) => record.pool.lease_duration / 10,
            None => self.backoff.wait(LONGEST_WAIT_FOR_A_FIRST_RECORD, &mut self.rng),
        };
        self.due = self.due.min(now.uptime + wait);
        reading
    }

    fn judge(&mut self, outcome: Outcome, sent: Now, now: Now) -> RecordReading {
        let reply = match outcome {
            Ok(reply) => reply,
            Err(error) if error.is_lasting() => return RecordReading::Lacking((&error).into(), error.to_string()),
            Err(error) => return RecordReading::Unanswered(error.to_string()),
        };
        let store_time = reply.time;
        if matches!(reply.found, Some((Record::Request(_), _))) {
            let detail = format!("{} waits for the export that answers its `sideflake import --request`", self.place);
            return RecordReading::Lacking(Cause::Missing, detail);
        }
        let Some((record, version)) = reply.pool().filter(|(record, _)| !record.is_pending()) else {
            let detail = format!(
                "there is no pool record for {}; `sideflake apply` or the Helm chart creates a new pool, and \
                 `sideflake recover` brings back a lost one",
                self.place
            );
            return RecordReading::Lacking(Cause::Missing, detail);
        };
        if version.is_copy(&record.incarnation) {
            let detail = "the pool record is a copy or was written by somebody else, as after a restore from a backup, and \
                its source may have issued more or may still run; once the source is gone and its sidecars have stopped, run `sideflake recover`";
            return RecordReading::Lacking(Cause::Copy, detail.into());
        }
        if record.is_retired() {
            let detail = "this cluster was retired, and its machine IDs are another's; ask there";
            return RecordReading::Lacking(Cause::Unusable, detail.into());
        }
        // An unchanged record stays the same `Rc`, which spares each generator a comparison.
        let known = self.record.clone().filter(|known| Rc::ptr_eq(known, &record) || *known == record);
        if known.is_none() && !self.continues(&record) {
            self.is_replaced = true;
            return RecordReading::Lacking(Cause::Unusable, "the pool was replaced by another".into());
        }
        let clock = StoreClock::new(store_time, sent.uptime, now, record.pool.max_clock_skew);
        RecordReading::Found(known.unwrap_or(record), clock, sent)
    }

    /// Whether `record` has the key that this sidecar knows, and redefines none of its generators.
    fn continues(&mut self, record: &PoolRecord) -> bool {
        let known = self.known.get_or_insert_with(|| record.clone());
        let continues = known.key_fingerprint == record.key_fingerprint
            && known.pool.unsafe_generator_changes(&record.pool).0.is_empty();
        if continues {
            known.pool.generators.extend(record.pool.generators.clone());
        }
        continues
    }
}
