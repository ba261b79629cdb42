//! What a generator that is unique by check keeps between calls to Redis, and how requests queue for the next one.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::Duration;

use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, timeout};

use crate::id::code::Shape;
use crate::record::Seen;
use crate::refusal::{Code, Refusal};
use crate::reserve::{MAX_WAIT, Stall};

/// The most codes that small requests take at once, and likewise large ones. So large ones cannot crowd out the others.
const CODES_AT_ONCE: u32 = 10_000;
const SMALL_REQUEST: u32 = 256;

/// What one command asks for.
#[derive(Clone, Copy)]
pub enum Want {
    Random(u32),
    /// The code of the content with this SHA-256.
    Content([u8; 32]),
}

impl Want {
    pub(super) fn count(self) -> u32 {
        if let Self::Random(count) = self { count } else { 1 }
    }
}

/// The codes for one `Want`, joined with nothing between them.
pub type Codes = Result<String, Refusal>;

/// One command, or a run of pipelined ones.
pub(super) struct Request {
    pub wants: Vec<Want>,
    pub reply: oneshot::Sender<Vec<Codes>>,
    arrived: Instant,
}

impl Request {
    fn refuse(self, refusal: &Refusal) {
        self.reply.send(vec![Err(refusal.clone()); self.wants.len()]).ok();
    }
}

#[derive(Default)]
pub(super) struct Registrations {
    /// Empty until Redis has answered. It outlasts trouble, so that a restored backup is still known to be short.
    pub seen: RefCell<Option<Seen>>,
    /// While there is trouble, requests are refused at once.
    trouble: RefCell<Option<Refusal>>,
    /// Tells the generator's task to look at Redis.
    pub look: Notify,
    /// Tells it that the queue has grown.
    pub arrival: Notify,
    queue: RefCell<VecDeque<Request>>,
    /// How long the last requests took once they had left the queue.
    pub last_turn: Cell<Duration>,
}

impl Registrations {
    pub fn check(&self) -> Result<(), Stall> {
        match (self.trouble.borrow().clone(), &*self.seen.borrow()) {
            (Some(trouble), _) => Err(Stall::Refused(trouble)),
            (None, None) => Err(Stall::Arriving(slow_redis())),
            (None, Some(_)) => Ok(()),
        }
    }

    pub fn used_ratio(&self, shape: &Shape) -> f64 {
        self.seen.borrow().as_ref().map_or(0, |seen| seen.total) as f64 / shape.codes() as f64
    }

    pub fn is_frozen(&self) -> bool {
        self.trouble.borrow().as_ref().is_some_and(|trouble| trouble.code == Code::CounterFrozen)
    }

    /// Gives the trouble before. A new one is the answer to all that wait.
    pub fn set_trouble(&self, trouble: Option<Refusal>) -> Option<Refusal> {
        if let Some(refusal) = &trouble {
            self.queue.take().into_iter().for_each(|request| request.refuse(refusal));
        }
        self.trouble.replace(trouble)
    }

    /// One answer for each want, in order.
    pub async fn ask(&self, wants: Vec<Want>) -> Vec<Codes> {
        let count = wants.len();
        if let Some(trouble) = self.trouble.borrow().clone() {
            return vec![Err(trouble); count];
        }
        let ((reply, replied), arrived) = (oneshot::channel(), Instant::now());
        self.queue.borrow_mut().push_back(Request { wants, reply, arrived });
        self.arrival.notify_one();
        timeout(MAX_WAIT, replied).await.ok().and_then(Result::ok).unwrap_or_else(|| vec![Err(slow_redis()); count])
    }

    pub fn is_idle(&self) -> bool {
        self.queue.borrow().is_empty()
    }

    /// The requests for the next turn. One that would give up before its codes came is refused, with nothing registered.
    pub fn take_requests(&self) -> Vec<Request> {
        let longest_wait = MAX_WAIT - (2 * self.last_turn.get()).clamp(MAX_WAIT / 4, MAX_WAIT * 3 / 4);
        let (mut taken, mut counts) = (Vec::new(), [0, 0]);
        for request in self.queue.take() {
            let count: u32 = request.wants.iter().map(|want| want.count()).sum();
            let share = &mut counts[usize::from(count > SMALL_REQUEST)];
            if request.arrived.elapsed() > longest_wait {
                request.refuse(&Code::Overloaded.because(
                    "more codes are asked for than Redis can register within a second; retry, or ask for fewer",
                ));
            } else if *share + count > CODES_AT_ONCE {
                self.queue.borrow_mut().push_back(request);
            } else {
                *share += count;
                taken.push(request);
            }
        }
        taken
    }
}

pub(super) fn slow_redis() -> Refusal {
    Code::StoreUnavailable.because("Redis has not answered in time; retry shortly")
}
