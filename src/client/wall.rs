//! The wall clock, which batches expire by and strips are read with.

use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

/// Microseconds since 1970.
pub type Micros = u64;
pub const MILLISECOND: Micros = 1000;

#[allow(clippy::disallowed_methods, reason = "the client is built without the sidecar's clock")]
pub fn now() -> Micros {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |it| it.as_secs() * 1_000_000 + u64::from(it.subsec_micros()))
}

/// The wall clock as of the kernel's last tick. Reading it costs a fraction of `now`, and while it has not changed, less
/// than `Coarse::lasts` has passed.
#[derive(Clone, Copy, PartialEq)]
pub struct Coarse(libc::time_t, libc::c_long);

#[cfg(target_os = "linux")]
const CLOCK: libc::clockid_t = libc::CLOCK_REALTIME_COARSE;
#[cfg(not(target_os = "linux"))]
const CLOCK: libc::clockid_t = libc::CLOCK_REALTIME;

impl Coarse {
    #[inline]
    pub fn now() -> Self {
        Self::read(libc::clock_gettime)
    }

    /// A tick may come a little late.
    pub fn lasts() -> Micros {
        static TICK: LazyLock<Coarse> = LazyLock::new(|| Coarse::read(libc::clock_getres));
        TICK.1 as Micros / 1000 + MILLISECOND
    }

    #[inline]
    fn read(call: unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> libc::c_int) -> Self {
        let mut time = libc::timespec::default();
        // SAFETY: both calls only write to `time`.
        assert_eq!(unsafe { call(CLOCK, &raw mut time) }, 0, "the kernel has no wall clock");
        Self(time.tv_sec, time.tv_nsec)
    }
}
