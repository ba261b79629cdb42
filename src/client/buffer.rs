//! A generator's IDs in one process, and their refills.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::batch::{Batch, Id};
use super::connection::{Ahead, Call, Connection, Turn};
use super::error::Error;
use super::fork::forks;
use super::protocol::encode_numbers;
use super::shelf::Shelf;
use super::stock::Stock;
use super::strip::Strip;
use super::wall::{self, Micros};

#[derive(Default)]
pub struct Buffer {
    pub connection: Connection,
    shelf: Shelf,
    stock: Mutex<Stock>,
    /// How many IDs the calls under way asked for.
    wanted: AtomicUsize,
    /// Whom to tell of the last composed IDs: the socket and the generator, and the process that may do so.
    recipient: OnceLock<(PathBuf, String, u64)>,
}

impl Buffer {
    #[inline]
    pub fn pop<T: Id>(&self) -> Option<Result<T, Error>> {
        let coarse = wall::coarse();
        match self.shelf.take(coarse) {
            Some(integer) => Some(Ok(T::from_integer(integer))),
            None => self.stock().pop(&self.shelf, coarse),
        }
    }

    /// Up to `count` IDs that need no waiting.
    pub fn at_hand<T: Id>(&self, count: usize) -> Result<Vec<T>, Error> {
        let mut taken = Vec::new();
        self.stock().fill(&mut taken, count, Micros::MAX)?;
        Ok(taken)
    }

    /// Adds to `taken` until it has `count`.
    pub async fn take<T: Id>(
        &self,
        call: Call<'_>,
        name: &str,
        is_buffered: bool,
        mut taken: Vec<T>,
        count: usize,
    ) -> Result<Vec<T>, Error> {
        let (began, had) = (wall::now(), taken.len());
        let _wanted = Wanted::add(&self.wanted, count - had);
        let mut turn = self.connection.turn(&call).await?;
        let command = |[used, micros]: [u64; 2], so_far: usize| {
            let waiting = self.wanted.load(Ordering::Relaxed) + had - so_far;
            // Without a buffer, IDs fetched for other callers could go to waste.
            let (used, waiting) = if is_buffered { (used, waiting) } else { (0, count - so_far) };
            encode_numbers("TAKE", name, [used, micros, waiting as u64].into_iter().chain(self.stock().after()))
        };
        self.stock().move_ids(&mut taken, count, began)?;
        while taken.len() < count {
            let (asked, mut batch) = if let Some(early) = early_batch(&mut turn, began).await {
                early
            } else {
                self.stock().awaits_batch = false;
                self.renew_strip(&mut turn, &call, name).await?;
                let Some(consumption) = self.stock().fill_or_await_batch(&mut taken, count, began)? else { break };
                let take = command(consumption, taken.len())?;
                let Some(answer) = turn.try_to_ask(&take, Batch::read).await? else { continue };
                answer
            };
            // This caller comes first, or busier threads could starve it.
            batch.move_ids(&mut taken, count)?;
            if !is_buffered {
                continue;
            }
            let (asks_ahead, has_integers) = (batch.asks_ahead, batch.highest > 0);
            let consumption = self.stock().refill(batch, asked);
            if asks_ahead {
                turn.ask_ahead(Ahead::Batch, &command(consumption, taken.len())?);
            } else if has_integers && !turn.expects(Ahead::Strip) && !self.stock().has_strip() {
                self.ask_for_strip(&mut turn, name)?;
            }
        }
        Ok(taken)
    }

    /// Once a strip has ended, takes up the next, and asks for the one after that.
    async fn renew_strip(&self, turn: &mut Turn<'_>, call: &Call<'_>, name: &str) -> Result<(), Error> {
        if !self.stock().has_strip()
            && let Some(strip) = turn.early_reply(Ahead::Strip).await.and_then(|(_, reply)| Strip::read(&reply))
        {
            self.recipient.get_or_init(|| (call.socket(), name.into(), forks()));
            self.stock().adopt(strip);
            if self.stock().has_strip() {
                self.ask_for_strip(turn, name)?;
            }
        }
        Ok(())
    }

    fn ask_for_strip(&self, turn: &mut Turn, name: &str) -> Result<(), Error> {
        let Some(numbers) = self.stock().ask_for_strip() else { return Ok(()) };
        turn.ask_ahead(Ahead::Strip, &encode_numbers("STRIP", name, numbers)?);
        Ok(())
    }

    #[inline]
    fn stock(&self) -> MutexGuard<'_, Stock> {
        let mut stock = self.stock.lock().unwrap_or_else(PoisonError::into_inner);
        stock.put_back(self.shelf.clear());
        stock
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some((socket, name, _)) = self.recipient.get().filter(|(.., owner)| *owner == forks())
            && let made @ 1.. = { self.stock().report() }
            && let Ok(command) = encode_numbers("STRIP", name, [made])
        {
            self.connection.close_with(socket, &command).ok();
        }
    }
}

/// The batch that was asked for ahead, and when, if a call that `began` then may use it.
async fn early_batch(turn: &mut Turn<'_>, began: Micros) -> Option<(Micros, Batch)> {
    let (asked, reply) = turn.early_reply(Ahead::Batch).await?;
    let batch = Batch::read(&reply).ok()?;
    (asked <= wall::now() && began < asked + batch.lifetime).then_some((asked, batch))
}

/// One call's share of the wanted IDs, which ends even if the call is cancelled.
struct Wanted<'a>(&'a AtomicUsize, usize);

impl<'a> Wanted<'a> {
    fn add(total: &'a AtomicUsize, count: usize) -> Self {
        total.fetch_add(count, Ordering::Relaxed);
        Self(total, count)
    }
}

impl Drop for Wanted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}
