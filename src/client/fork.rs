//! Keeps a forked child away from its parent's state.
//!
//! `fork` runs the handler below, whichever language calls it. The child leaves the inherited value alone, since a
//! thread that the child lacks may hold its locks.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Once, OnceLock};

/// How many forks lie between the first process and this one.
static FORKS: AtomicU64 = AtomicU64::new(0);

unsafe extern "C" {
    safe fn pthread_atfork(prepare: Option<Handler>, parent: Option<Handler>, child: Option<Handler>) -> c_int;
}

type Handler = extern "C" fn();

extern "C" fn count_fork() {
    FORKS.fetch_add(1, Ordering::Relaxed);
}

#[inline]
pub fn forks() -> u64 {
    FORKS.load(Ordering::Relaxed)
}

pub struct PerProcess<T> {
    forks: u64,
    value: T,
    in_child: OnceLock<Box<Self>>,
}

impl<T: Default> Default for PerProcess<T> {
    fn default() -> Self {
        static HANDLER: Once = Once::new();
        HANDLER.call_once(|| assert_eq!(pthread_atfork(None, None, Some(count_fork)), 0, "out of memory"));
        Self { forks: forks(), value: T::default(), in_child: OnceLock::new() }
    }
}

impl<T: Default> PerProcess<T> {
    #[inline]
    pub fn get(&self) -> &T {
        let mut own = self;
        while own.forks != forks() {
            own = own.in_child.get_or_init(Box::default);
        }
        &own.value
    }
}
