//! Carries out one connection's commands.

use std::io;
use std::rc::Rc;

use tokio::net::UnixStream;
use tokio::time::Instant;

use super::order::Order;
use super::outbox::Outbox;
use super::parser::{Command, parse};
use super::reply::{REPLY_ROOM, write_bulk, write_error, write_header, write_line, write_refusal};
use super::transaction::Transaction;
use super::verb::Verb;
use super::{checked_run, handshake, lookup, strip};
use crate::clock;
use crate::pool::Kind;
use crate::refusal::Refusal;
use crate::runtime::ServedGenerator;
use crate::serve::batch::{Batch, Framing, reply_size};
use crate::serve::budget::Charge;
use crate::serve::limits;
use crate::serve::server::Server;
use crate::time::{Now, Uptime};

const MAX_RUN: usize = 256;

pub struct Session<'a> {
    server: &'a Server,
    pub outbox: Outbox,
    pub is_over: bool,
    opened: Uptime,
    protocol: u8,
    transaction: Option<Transaction>,
    /// Pipelined commands share one reading of the clock, until one of them has to wait.
    now: Now,
    /// Requests for IDs since `timed_from` whose duration is not yet counted.
    untimed: u32,
    timed_from: Uptime,
    last_generator: Option<Rc<ServedGenerator>>,
}

impl<'a> Session<'a> {
    pub fn new(server: &'a Server) -> Self {
        Self {
            server,
            outbox: Outbox::new(Charge::new(&server.budget)),
            is_over: false,
            opened: clock::uptime(),
            protocol: 2,
            transaction: None,
            now: Now::default(),
            untimed: 0,
            timed_from: Uptime::default(),
            last_generator: None,
        }
    }

    /// When an open transaction must be over.
    pub fn deadline(&self) -> Option<Instant> {
        self.transaction.as_ref()?.deadline
    }

    /// Carries out every whole command in `input`, and returns how many bytes they took.
    pub async fn execute_all(&mut self, input: &[u8], socket: &UnixStream) -> io::Result<usize> {
        self.restart_timing();
        let mut used = 0;
        while !self.is_over {
            let parsed = parse(&input[used..]);
            if !self.outbox.has_room(REPLY_ROOM) && parsed != Ok(None) {
                // A long pipeline or transaction lets other clients in each time that it fills the outbox.
                tokio::task::yield_now().await;
                self.make_room(REPLY_ROOM, socket).await?.ok();
            }
            match parsed {
                Ok(Some(command)) => {
                    let answered = self.answer_run(&command, &input[used..]);
                    if answered > 0 {
                        used += command.raw.len() * answered;
                    } else if self.is_at_checked_generator()
                        && let bytes @ 1.. = Box::pin(self.answer_checked_run(&input[used..], socket)).await?
                    {
                        used += bytes;
                    } else {
                        used += command.raw.len();
                        self.execute(&command, socket).await?;
                    }
                }
                Ok(None) => break,
                Err(error) => {
                    self.error(&format!("Protocol error: {error}"));
                    self.is_over = true;
                }
            }
        }
        self.count_durations();
        Ok(used)
    }

    /// A pipeline mostly repeats one `NEXT generator`. This answers such a run at the start of `input` as one batch, as
    /// far as nothing has to wait, and returns the number of commands.
    #[inline]
    fn answer_run(&mut self, command: &Command, input: &[u8]) -> usize {
        let is_plain_next = command.count == 2 && self.transaction.is_none() && Verb::of(command) == Ok(Verb::Next);
        let Some(generator) =
            self.last_generator.as_ref().filter(|last| is_plain_next && last.answers_to(command.words[1]))
        else {
            return 0;
        };
        let out = &mut self.outbox.bytes;
        let room = ((out.capacity() - out.len()) / reply_size(generator, 1)).min(MAX_RUN);
        let run = input.chunks_exact(command.raw.len()).take(room).take_while(|next| *next == command.raw).count();
        let answered =
            self.server.sidecar.issue_ready(generator, &mut Batch::new(out, Framing::Bulk, run as u32), self.now);
        self.untimed += answered;
        answered as usize
    }

    #[inline]
    fn is_at_checked_generator(&self) -> bool {
        self.transaction.is_none()
            && self.last_generator.as_ref().is_some_and(|last| matches!(last.spec.kind, Kind::Check(_)))
    }

    /// Answers the single requests to the last generator at the start of `input`, and returns how many bytes they took.
    async fn answer_checked_run(&mut self, input: &[u8], socket: &UnixStream) -> io::Result<usize> {
        let Some(generator) = self.last_generator.clone() else { return Ok(0) };
        let (wants, bytes) = checked_run::find(&generator, input, MAX_RUN);
        if wants.is_empty() {
            return Ok(0);
        }
        for answer in self.server.sidecar.issue_checked(&generator, wants).await {
            if !self.outbox.has_room(REPLY_ROOM) {
                self.make_room(REPLY_ROOM, socket).await?.ok();
            }
            self.untimed += 1;
            match answer {
                Ok(code) => self.bulk(code.as_bytes()),
                Err(refusal) => {
                    self.server.sidecar.metrics.count_refusal(generator.name.as_str(), refusal.code);
                    write_refusal(&mut self.outbox.bytes, &refusal);
                }
            }
        }
        self.now = clock::now();
        Ok(bytes)
    }

    #[inline]
    async fn execute(&mut self, command: &Command<'_>, socket: &UnixStream) -> io::Result<()> {
        if command.count == 0 {
            return Ok(());
        }
        match (Verb::of(command), &mut self.transaction) {
            (
                Ok(verb @ (Verb::Next | Verb::Take | Verb::Incr | Verb::IncrBy | Verb::Hash | Verb::HashDigest)),
                None,
            ) => self.ids(verb, command, socket).await?,
            (Ok(verb @ (Verb::Decode | Verb::Bound | Verb::Strip)), None) => {
                Box::pin(self.answer_in_words(verb, command)).await
            }
            (Ok(Verb::Exec), Some(_)) => Box::pin(self.commit(socket)).await?,
            (Ok(Verb::Multi), Some(_)) => self.error("MULTI calls can not be nested"),
            (Ok(verb @ (Verb::Discard | Verb::Quit)), Some(_)) => {
                (self.transaction, self.is_over) = (None, verb == Verb::Quit);
                self.say("+OK");
            }
            (Ok(_), Some(transaction)) => match transaction.queue(command) {
                Ok(()) => self.say("+QUEUED"),
                Err(refusal) => write_refusal(&mut self.outbox.bytes, &refusal),
            },
            (Ok(verb), None) => Box::pin(self.housekeep(verb, command, socket)).await?,
            (Err(problem), transaction) => {
                transaction.iter_mut().for_each(|transaction| transaction.is_aborted = true);
                self.error(&problem);
            }
        }
        Ok(())
    }

    #[inline]
    async fn ids(&mut self, verb: Verb, command: &Command<'_>, socket: &UnixStream) -> io::Result<()> {
        let (sidecar, name) = (&self.server.sidecar, command.words[1]);
        let found = match self.last_generator.take().filter(|last| last.answers_to(name)) {
            Some(generator) => Ok(generator),
            None => sidecar.generator(name).await,
        };
        let issued = match &found {
            Ok(generator) => self.issue(verb, command, generator, socket).await?,
            Err(refusal) => Err(refusal.clone()),
        };
        self.untimed += 1;
        if let Err(refusal) = issued {
            sidecar.metrics.count_refusal(found.as_ref().map_or("", |generator| generator.name.as_str()), refusal.code);
            write_refusal(&mut self.outbox.bytes, &refusal);
        }
        self.last_generator = found.ok();
        Ok(())
    }

    #[inline]
    async fn issue(
        &mut self,
        verb: Verb,
        command: &Command<'_>,
        generator: &ServedGenerator,
        socket: &UnixStream,
    ) -> io::Result<Result<(), Refusal>> {
        let order = match Order::of(verb, command, generator) {
            Ok(order) => order,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let size = order.size(generator);
        if !self.outbox.has_room(size)
            && let Err(refusal) = self.make_room(size, socket).await?
        {
            return Ok(Err(refusal));
        }
        let (start, out) = (self.outbox.bytes.len(), &mut self.outbox.bytes);
        let mut batch = order.begin_reply(generator, out);
        let issued = self.server.sidecar.issue(generator, order.content(), &mut batch, &mut self.now).await;
        let issued = issued.and_then(|()| order.end_reply(generator, out, start));
        if issued.is_err() {
            out.truncate(start);
        }
        if size > limits::SMALL_REPLY_BYTES {
            // Or a client that pipelines large batches would hold up all others.
            self.outbox.send_some(socket)?;
            tokio::task::yield_now().await;
            self.now = clock::now();
        }
        Ok(issued)
    }

    async fn answer_in_words(&mut self, verb: Verb, command: &Command<'_>) {
        let sidecar = &self.server.sidecar;
        let found = match verb {
            Verb::Strip => strip::grant(sidecar, command, self.now.uptime.since(self.opened)).await,
            Verb::Decode => lookup::decode(sidecar, command).await,
            _ => lookup::bound(sidecar, command).await,
        };
        match found {
            Ok(words) => self.bulk(words.as_bytes()),
            Err(refusal) => write_refusal(&mut self.outbox.bytes, &refusal),
        }
        self.now = clock::now();
    }

    async fn make_room(&mut self, size: usize, socket: &UnixStream) -> io::Result<Result<(), Refusal>> {
        // Waiting for the client to read is not part of any request's duration.
        self.count_durations();
        let made = Box::pin(self.outbox.make_room(size, socket)).await;
        self.restart_timing();
        made
    }

    /// The commands run as a pipeline would. Nothing here needs them to be atomic.
    async fn commit(&mut self, socket: &UnixStream) -> io::Result<()> {
        match self.transaction.take() {
            Some(transaction) if !transaction.is_aborted => {
                write_header(&mut self.outbox.bytes, b'*', transaction.count);
                self.count_durations();
                self.execute_all(&transaction.commands, socket).await?;
            }
            _ => write_error(&mut self.outbox.bytes, "EXECABORT", "Transaction discarded because of previous errors."),
        }
        Ok(())
    }

    /// What stock clients send by themselves.
    async fn housekeep(&mut self, verb: Verb, command: &Command<'_>, socket: &UnixStream) -> io::Result<()> {
        let argument = command.words[1];
        match verb {
            Verb::Ping if command.count == 1 => self.say("+PONG"),
            Verb::Ping | Verb::Echo => match self.make_room(argument.len() + 16, socket).await? {
                Ok(()) => self.bulk(argument),
                Err(refusal) => write_refusal(&mut self.outbox.bytes, &refusal),
            },
            Verb::Hello => handshake::hello(&mut self.outbox.bytes, &mut self.protocol, argument),
            Verb::Info => handshake::info(&mut self.outbox.bytes),
            Verb::Client => handshake::client(&mut self.outbox.bytes, argument),
            Verb::Select if argument != b"0" => self.error("DB index is out of range"),
            Verb::Exec => self.error("EXEC without MULTI"),
            Verb::Discard => self.error("DISCARD without MULTI"),
            _ => {
                let charge = Charge::new(&self.server.budget);
                self.transaction = (verb == Verb::Multi).then(|| Transaction::new(charge));
                self.is_over = verb == Verb::Quit;
                self.say("+OK");
            }
        }
        Ok(())
    }

    fn restart_timing(&mut self) {
        self.now = clock::now();
        self.timed_from = self.now.uptime;
    }

    /// Pipelined requests are answered together, so each took as long as all of them.
    fn count_durations(&mut self) {
        if self.untimed > 0 {
            let seconds = clock::uptime().since(self.timed_from).as_secs_f64();
            let histogram = &self.server.sidecar.metrics.request_duration;
            (0..std::mem::take(&mut self.untimed)).for_each(|_| histogram.observe(seconds));
        }
    }

    fn say(&mut self, line: &str) {
        write_line(&mut self.outbox.bytes, line);
    }

    fn bulk(&mut self, bytes: &[u8]) {
        write_bulk(&mut self.outbox.bytes, bytes);
    }

    fn error(&mut self, text: &str) {
        write_error(&mut self.outbox.bytes, "ERR", text);
    }
}
