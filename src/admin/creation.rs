//! When `apply` may create a pool. From inside a cluster, a first install and a reinstall after a wipe look the same.
//! So the operator must say which it is, in a way that expires by itself if it is left in Git.

use std::time::Duration;

use jiff::civil::Date;
use jiff::tz::Offset;

use super::{AdminError, Result};
use crate::pool::{CounterStore, Pool};
use crate::time::UnixMs;

const MOST_DAYS_AHEAD: i32 = 31;
/// How far the last time zone is behind UTC.
const LAST_ZONE: Duration = Duration::from_secs(12 * 3600);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Creation {
    /// Only a local pool, or one with no counter of its own.
    #[default]
    Unstated,
    Always,
    /// As `Until`, with the store's date.
    Today,
    /// Until this day has ended in every time zone.
    Until(Date),
    Forbidden,
}

impl Creation {
    /// The date for the record to store. One that is distant, or later than the stored one, is refused even while the
    /// pool exists: it would still hold on the day of a wipe.
    pub(super) fn date(self, needs_leave: bool, stored: Option<Date>, store_time: UnixMs) -> Result<Option<Date>> {
        let today = day_at(store_time);
        let date = match self {
            Self::Today => today,
            Self::Until(date) => date,
            Self::Unstated | Self::Always | Self::Forbidden => return Ok(stored),
        };
        match stored.filter(|_| needs_leave) {
            Some(created) if date > created => Err(AdminError::Unsafe(format!(
                "this pool was created with --create {created}. A later date, such as {date}, would let a lost pool \
                 start over and repeat its IDs, so nothing was written. Do not compute the date, but write it down:\n\
                 --create {created}\n\
                 or, with Helm:  --set apply.create={created}"
            ))),
            _ if (date - today).get_days() > MOST_DAYS_AHEAD => Err(AdminError::Unsafe(format!(
                "--create {date} is more than {MOST_DAYS_AHEAD} days ahead, and until then a lost pool would start \
                 over and repeat its IDs; give the day of the first install, such as today's, {today}"
            ))),
            _ => Ok(stored.or(needs_leave.then_some(date))),
        }
    }

    pub(super) fn check(self, needs_leave: bool, store_time: UnixMs) -> Result<()> {
        let cause = match self {
            Self::Forbidden => {
                return Err(AdminError::Unsafe(
                    "there is no pool record, and --no-create is set: a new pool could repeat the IDs of the lost one; \
                     if this is the right place, run `sideflake recover`"
                        .into(),
                ));
            }
            _ if !needs_leave => return Ok(()),
            Self::Always | Self::Today => return Ok(()),
            Self::Until(date) if day_at(store_time - LAST_ZONE) <= date => return Ok(()),
            Self::Until(date) => format!("--create {date} has expired"),
            Self::Unstated => "--create is not set".into(),
        };
        let today = day_at(store_time);
        Err(AdminError::Unsafe(format!(
            "there is no pool record, and {cause}. Nothing was written, because a new pool in place of a lost one \
             would repeat its IDs.\n\
             If this is the first install, run it again with:  --create {today}\n\
             or, with Helm:  --set apply.create={today}\n\
             or, if sideflake is a dependency of your chart:  --set sideflake.apply.create={today}\n\
             If this pool has issued IDs before, run `sideflake recover` instead, with an export if you have one"
        )))
    }
}

/// Only a counter in the pool's own store starts over with it.
pub(super) fn needs_leave(pool: &Pool, is_local: bool) -> bool {
    !is_local && pool.counters_in(CounterStore::Pool).next().is_some()
}

fn day_at(time: UnixMs) -> Date {
    Offset::UTC.to_datetime(time.timestamp()).date()
}
