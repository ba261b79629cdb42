//! The requests that wait for codes. They are served in turns, and those of one turn share their calls.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::sync::oneshot;

use super::candidates::{Candidates, MAX_CANDIDATES};
use crate::record::Order;
use crate::refusal::{Code, Refusal};
use crate::reserve::MAX_WAIT;
use crate::time::Uptime;

/// The most codes that small requests take in a turn, and likewise large ones. So large ones cannot crowd out the others.
const CODES_AT_ONCE: u32 = 10_000;
const SMALL_REQUEST: u32 = 256;
const RANDOM_ROUNDS: u32 = 4;

/// What one command asks for.
#[derive(Clone, Copy, Debug)]
pub enum Want {
    Random(u32),
    /// The code of the content with this SHA-256.
    Content([u8; 32]),
}

/// The IDs for one `Want`, joined with nothing between them.
pub type Codes = Result<String, Refusal>;
/// Will hold one answer for each want, in order. Dropping it withdraws the request.
pub type Answers = oneshot::Receiver<Vec<Codes>>;

/// One command, or a run of pipelined ones.
struct Request {
    wants: Vec<Want>,
    reply: oneshot::Sender<Vec<Codes>>,
    arrived: Uptime,
}

impl Request {
    fn refuse(self, refusal: &Refusal) {
        self.reply.send(vec![Err(refusal.clone()); self.wants.len()]).ok();
    }
}

/// A want that has no answer yet, by its place in the turn.
struct Attempt {
    request: usize,
    want: usize,
    round: u32,
}

#[derive(Default)]
pub struct Queue {
    waiting: VecDeque<Request>,
    turn: Vec<(Request, Vec<Codes>)>,
    unsent: VecDeque<Attempt>,
    /// Those of the last call, until its codes come.
    sent: Vec<Attempt>,
    turn_began: Uptime,
    last_turn: Duration,
}

impl Queue {
    pub fn push(&mut self, wants: Vec<Want>, now: Uptime) -> Answers {
        let (reply, answers) = oneshot::channel();
        self.waiting.push_back(Request { wants, reply, arrived: now });
        answers
    }

    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.turn.is_empty()
    }

    /// For the next call. They include those of the last one, unless it was settled.
    pub fn orders(&mut self, candidates: &mut Candidates, now: Uptime) -> Vec<Order> {
        self.sent.drain(..).rev().for_each(|attempt| self.unsent.push_front(attempt));
        let (mut orders, mut size) = (Vec::new(), 0);
        while size < MAX_CANDIDATES * candidates.shape.length {
            let Some(attempt) = self.unsent.pop_front() else {
                if orders.is_empty() && self.next_turn(now) { continue } else { break }
            };
            let (request, answers) = &mut self.turn[attempt.request];
            if request.reply.is_closed() {
                continue;
            }
            match candidates.order(request.wants[attempt.want], attempt.round) {
                Ok(order) => {
                    size += order.candidates.len();
                    orders.push(order);
                    self.sent.push(attempt);
                }
                Err(refusal) => answers[attempt.want] = Err(refusal),
            }
        }
        orders
    }

    /// Takes in the codes of the last orders. `answer` says what a caller gets for them.
    pub fn settle(&mut self, codes: Vec<String>, mut answer: impl FnMut(String) -> Codes) {
        for (attempt, codes) in self.sent.drain(..).zip(codes) {
            let (request, answers) = &mut self.turn[attempt.request];
            let is_random = matches!(request.wants[attempt.want], Want::Random(_));
            if codes.is_empty() && is_random && attempt.round + 1 < RANDOM_ROUNDS {
                self.unsent.push_back(Attempt { round: attempt.round + 1, ..attempt });
            } else {
                answers[attempt.want] = answer(codes);
            }
        }
    }

    /// Gives `refusal` for all that has no answer yet.
    pub fn refuse(&mut self, refusal: &Refusal) {
        for attempt in self.sent.drain(..).chain(self.unsent.drain(..)) {
            self.turn[attempt.request].1[attempt.want] = Err(refusal.clone());
        }
        self.end_turn();
        self.waiting.drain(..).for_each(|request| request.refuse(refusal));
    }

    fn end_turn(&mut self) {
        self.turn.drain(..).for_each(|(request, answers)| drop(request.reply.send(answers)));
    }

    /// Whether there is one. A request that would give up before its codes came is refused, with nothing claimed.
    fn next_turn(&mut self, now: Uptime) -> bool {
        if !self.turn.is_empty() {
            self.last_turn = now.since(self.turn_began);
        }
        self.end_turn();
        self.turn_began = now;
        let longest_wait = MAX_WAIT - (2 * self.last_turn).clamp(MAX_WAIT / 4, MAX_WAIT * 3 / 4);
        let mut counts = [0, 0];
        for _ in 0..self.waiting.len() {
            let Some(request) = self.waiting.pop_front() else { break };
            let count: u32 = request.wants.iter().map(|it| if let Want::Random(count) = it { *count } else { 1 }).sum();
            let share = &mut counts[usize::from(count > SMALL_REQUEST)];
            if now.since(request.arrived) > longest_wait {
                request.refuse(
                    &Code::Overloaded.because(
                        "more codes are asked for than Redis can claim within a second; retry, or ask for fewer",
                    ),
                );
            } else if *share + count > CODES_AT_ONCE {
                self.waiting.push_back(request);
            } else {
                *share += count;
                let (place, wants) = (self.turn.len(), request.wants.len());
                self.unsent.extend((0..wants).map(|want| Attempt { request: place, want, round: 0 }));
                self.turn.push((request, vec![Ok(String::new()); wants]));
            }
        }
        !self.turn.is_empty()
    }
}
